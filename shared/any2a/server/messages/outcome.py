"""How a turn ends, in A2A's terms."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from a2a.types import Part, Task, TaskState

from any2a._limits import DEEPEST_DATA
from any2a.adapter import Answer, AuthRequired, File, Paused, Rejected
from any2a.adapter.errors import UnreadableState
from any2a.adapter.files import matches
from any2a.server.errors import hide
from any2a.server.messages.answers import open_requests
from any2a.server.messages.intake import find_excess
from any2a.wire.parts import data_part, file_part, text_part, to_json


@dataclass(frozen=True)
class Outcome:
    state: TaskState
    says: str | Sequence[Part] = ()
    answer: Sequence[Part] = ()
    requests: list[dict[str, Any]] = field(default_factory=list)
    keeps_state: bool = False
    """Whether the conversation's stored state must stay as it is."""
    preface: str = ""
    """After a sign-in: what the agent reads before the message that resumes the task."""


def failed(reason: str) -> Outcome:
    return Outcome(TaskState.TASK_STATE_FAILED, reason)


def outcome_of(
    result: Answer | Paused, attached: Sequence[File], accepts: Sequence[str]
) -> Outcome:
    if isinstance(result, Paused):
        requests, says = open_requests(result.requests)
        files = _file_parts(attached, accepts)
        return Outcome(TaskState.TASK_STATE_INPUT_REQUIRED, _shallow(says), files, requests)

    text, parts = result.text, _file_parts([*attached, *result.files], accepts)
    if result.data is not None:
        data = to_json(result.data)  # Once, as it may hold an iterator.
        text = text or json.dumps(data, ensure_ascii=False)
        if matches("application/json", accepts):
            parts.insert(0, data_part(data))
    if text or not parts:
        parts.insert(0, text_part(text))
    return Outcome(TaskState.TASK_STATE_COMPLETED, answer=_shallow(parts))


def _file_parts(files: Sequence[File], accepts: Sequence[str]) -> list[Part]:
    return [
        file_part(file)
        if matches(file.media_type, accepts)
        else text_part(f"\n[{file.name} is left out: {file.media_type} is not an accepted mode.]")
        for file in files
    ]


def _shallow(parts: list[Part]) -> list[Part]:
    """Data that is too deep could be stored, but never read again."""
    data = (part.data for part in parts if part.HasField("data"))
    if find_excess(data, most=math.inf, deepest=DEEPEST_DATA):
        raise ValueError(f"The agent's data is nested more than {DEEPEST_DATA} deep.")
    return parts


def outcome_of_error(
    error: BaseException,
    task: Task,
    attached: Sequence[File] = (),
    accepts: Sequence[str] = (),
    *,
    debug: bool,
) -> Outcome:
    causes = list(_leaves(error))
    for cause in causes:
        if isinstance(cause, Rejected):
            return Outcome(TaskState.TASK_STATE_REJECTED, str(cause) or "The agent declined.")
        if isinstance(cause, AuthRequired):
            says, files = str(cause) or "Sign-in is needed.", _file_parts(attached, accepts)
            return Outcome(TaskState.TASK_STATE_AUTH_REQUIRED, says, files)

    unreadable = any(isinstance(cause, UnreadableState) for cause in causes)
    says = (
        "This conversation's stored state cannot be read, and is left as it is. Start a new "
        "conversation, or ask the agent's owner."
        if unreadable
        else "The agent failed; its log has the cause."
    )
    reference = hide(error, debug=debug, task_id=task.id, context_id=task.context_id)
    return Outcome(TaskState.TASK_STATE_FAILED, f"{says} {reference}", keeps_state=unreadable)


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from _leaves(inner)
    else:
        yield error
