"""What a caller gives, as the request to send."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias
from uuid import uuid4

from a2a.types import Message, Part, Role, SendMessageRequest
from google.protobuf.message import DecodeError

from any2a.adapter import Approval, File
from any2a.adapter.turn import running_workspace
from any2a.client.errors import RemoteAgentError
from any2a.client.messages import dialects
from any2a.client.reply import WAITING, Reply
from any2a.wire import HOPS_KEY
from any2a.wire.data import data_parts
from any2a.wire.parts import file_part, text_part, to_json

MAX_HOPS = 10

_NO_ANSWER = "There is no answer yet. Ask again if you still need one."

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
    message_metadata: Mapping[str, Any] | None = None,
    extensions: Iterable[str] = (),
) -> SendMessageRequest:
    if not isinstance(after, Reply | None):
        raise TypeError(f"after= takes an earlier Reply, not {type(after).__name__}.")
    waiting = after if after and after.state in WAITING else None
    paused = dialects.unpack(waiting._pause) if waiting else None
    parts = _content(text, files, data)
    if answers is not None:
        if parts:
            raise ValueError("answers= must be sent alone. Send text, files or data afterwards.")
        if not waiting:
            raise ValueError("answers= needs after=, with the reply that asked for them.")
        parts = dialects.answer_parts(paused, answers)
    elif not parts:
        raise ValueError("There is nothing to send. Give text, files=, data= or answers=.")
    elif paused and not dialects.of_pause(paused).takes_words:
        read = dialects.read_words(paused, text) if text and len(parts) == 1 else None
        if read is None:
            waiting = None  # Such an agent takes new input only as a new task.
        else:
            parts = dialects.answer_parts(paused, read)
    message = Message(
        message_id=str(uuid4()),
        role=Role.ROLE_USER,
        parts=parts,
        context_id=after.context_id if after else "",
        task_id=waiting.task_id if waiting else "",
        metadata=to_json(dict(message_metadata)) if message_metadata else None,
        extensions=_checked_uris(extensions),
    )
    return SendMessageRequest(message=message, metadata=_with_hops(metadata or {}) or None)


def answering(paused: Reply, given: Mapping[str, Any]) -> SendMessageRequest:
    """A pause must be answered whole: an approval left out is denied, and a question put off."""
    answers = {
        request.id: given.get(request.id) is True
        if isinstance(request, Approval)
        else _NO_ANSWER
        if given.get(request.id) is None
        else given[request.id]
        for request in paused.requests
    }
    return compose(after=paused, answers=answers)


def _content(text: str, files: Iterable[Attachment], data: Any) -> list[Part]:
    if not isinstance(text, str):
        raise TypeError(
            f"The text must be a string, not {type(text).__name__}. Use data= for that."
        )
    if isinstance(files, str | os.PathLike | File):
        raise TypeError("files= takes a list. Write files=[path].")
    return [
        *([text_part(text)] if text else []),
        *([] if data is None else data_parts(data)),
        *(file_part(_read(file)) for file in files),
    ]


def _checked_uris(extensions: Iterable[str]) -> list[str]:
    """They also go in a header, with commas between them."""
    if isinstance(extensions, str):
        raise TypeError("extensions= takes a list. Write extensions=[uri].")
    uris = list(extensions)
    if not all(isinstance(uri, str) and re.fullmatch(r"[!-+\--~]+", uri) for uri in uris):
        raise ValueError("extensions= takes URIs, in ASCII and with no space or comma.")
    return uris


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
