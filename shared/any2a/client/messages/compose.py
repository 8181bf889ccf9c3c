"""What a caller gives, as the request to send."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias
from uuid import uuid4

from a2a.types import Message, Part, Role, SendMessageRequest
from google.protobuf.message import DecodeError

from any2a.adapter import File
from any2a.adapter.turn import running_workspace
from any2a.client.errors import RemoteAgentError
from any2a.client.messages import dialects
from any2a.client.reply import WAITING, Reply
from any2a.wire import HOPS_KEY
from any2a.wire.parts import data_part, file_part, text_part, to_json

MAX_HOPS = 10

Attachment: TypeAlias = File | str | os.PathLike[str]


@contextmanager
def _explaining_depth() -> Iterator[None]:
    try:
        yield
    except DecodeError as error:
        raise ValueError("The data is nested too deeply for A2A. Send it as a file.") from error


@_explaining_depth()
def compose(
    text: str = "",
    *,
    after: Reply | None = None,
    files: Iterable[Attachment] = (),
    data: Any = None,
    metadata: Mapping[str, Any] | None = None,
    answers: Mapping[str, Any] | None = None,
) -> SendMessageRequest:
    if not isinstance(after, Reply | None):
        raise TypeError(f"after= takes an earlier Reply, not {type(after).__name__}.")
    waiting = after if after and after.state in WAITING else None
    parts = _content(text, files, data)
    if answers is not None:
        if parts:
            raise ValueError("answers= must be sent alone. Send text, files or data afterwards.")
        if not waiting:
            raise ValueError("answers= needs after=, with the reply that asked for them.")
        parts = dialects.answer_parts(waiting._task, answers)
    elif not parts:
        raise ValueError("There is nothing to send. Give text, files=, data= or answers=.")
    elif waiting and waiting._task and dialects.speaks_adk(waiting._task):
        read = dialects.adk_answers(waiting._task, text) if text and len(parts) == 1 else None
        if read is None:
            waiting = None  # ADK takes new input only as a new task.
        else:
            parts = dialects.answer_parts(waiting._task, read)
    message = Message(
        message_id=str(uuid4()),
        role=Role.ROLE_USER,
        parts=parts,
        context_id=after.context_id if after else "",
        task_id=waiting.task_id if waiting else "",
    )
    return SendMessageRequest(message=message, metadata=_with_hops(metadata or {}) or None)


def _content(text: str, files: Iterable[Attachment], data: Any) -> list[Part]:
    if not isinstance(text, str):
        raise TypeError(
            f"The text must be a string, not {type(text).__name__}. Use data= for that."
        )
    if isinstance(files, str | os.PathLike | File):
        raise TypeError("files= takes a list. Write files=[path].")
    return [
        *([text_part(text)] if text else []),
        *([] if data is None else [data_part(data)]),
        *(file_part(_read(file)) for file in files),
    ]


def _read(file: Attachment) -> File:
    return file if isinstance(file, File) else File(Path(file).name, Path(file).read_bytes())


def _with_hops(metadata: Mapping[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = to_json(dict(metadata))
    if workspace := running_workspace():
        if workspace.hops >= MAX_HOPS:
            raise RemoteAgentError(
                f"This request has been passed on {MAX_HOPS} times, which is the limit. "
                "Look for agents that call each other in a loop."
            )
        fields[HOPS_KEY] = workspace.hops + 1
    return fields
