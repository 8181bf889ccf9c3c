"""How a turn ends, in A2A's terms."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from a2a.types import Part, Task, TaskState
from a2a.types.a2a_pb2 import (
    TASK_STATE_AUTH_REQUIRED,
    TASK_STATE_CANCELED,
    TASK_STATE_COMPLETED,
    TASK_STATE_FAILED,
    TASK_STATE_INPUT_REQUIRED,
    TASK_STATE_REJECTED,
)

from any2a._limits import DEEPEST_DATA
from any2a.adapter import Answer, AuthRequired, Failed, File, Paused, Refused, Rejected
from any2a.adapter.errors import CredentialsLost, Outgrown, UnreadableState
from any2a.adapter.files import matches
from any2a.server.errors import hide
from any2a.server.messages.answers import open_requests
from any2a.server.messages.intake import find_excess
from any2a.store import OpenRequest
from any2a.wire import OUTGROWN, REASON_KEY
from any2a.wire.data import as_data, part_of
from any2a.wire.parts import data_part, file_part, text_part, to_json


class Outcome(NamedTuple):
    state: TaskState
    says: str | Sequence[Part] = ()
    answer: Sequence[Part] = ()
    requests: Sequence[OpenRequest] = ()
    metadata: dict[str, Any] | None = None
    """For the status message."""
    truncated: bool = False
    error: BaseException | None = None
    """Why it failed."""
    preface: str = ""
    """After a sign-in: what the agent reads before the message that resumes the task."""
    lost_credentials: bool = False
    """Whether the sign-in is needed only because another process began the turn."""


STOPPED = Outcome(TASK_STATE_CANCELED, "The turn was stopped.")
"""For a turn whose task has ended without it, or goes on elsewhere."""


def failed(error: BaseException) -> Outcome:
    """For an error whose text is written for the caller."""
    metadata = {REASON_KEY: OUTGROWN} if isinstance(error, Outgrown) else None
    says = str(error) or "The agent failed."
    return Outcome(TASK_STATE_FAILED, says, metadata=metadata, error=error)


def too_large(most_bytes: int) -> Outcome:
    says = (
        f"This conversation is full: it may hold {most_bytes:,} bytes "
        "(Limits.conversation_bytes). Start a new conversation."
    )
    return Outcome(TASK_STATE_FAILED, says, metadata={REASON_KEY: OUTGROWN})


def outcome_of(
    result: Answer | Paused, attached: Sequence[File], accepts: Sequence[str]
) -> Outcome:
    metadata = _metadata(result.metadata) if result.metadata else None
    if isinstance(result, Paused):
        requests, says = open_requests(result.requests)
        files = _file_parts(attached, accepts)
        return Outcome(TASK_STATE_INPUT_REQUIRED, _shallow(says), files, requests, metadata)

    text, parts = result.text, _file_parts([*attached, *result.files], accepts)
    if result.data is not None:
        data = as_data(result.data)
        values = [each.value for each in data]
        text = text or json.dumps(values[0] if len(data) == 1 else values, ensure_ascii=False)
        parts[:0] = _shallow([part_of(each) for each in data if matches(each.media_type, accepts)])
    if text or not parts:
        parts.insert(0, text_part(text))
    return Outcome(
        TASK_STATE_COMPLETED,
        answer=parts,
        metadata=metadata,
        truncated=result.truncated,
    )


def _metadata(given: Mapping[str, Any]) -> dict[str, Any]:
    metadata: dict[str, Any] = to_json(dict(given))
    _shallow([data_part(metadata)])
    return metadata


def _file_parts(files: Sequence[File], accepts: Sequence[str]) -> list[Part]:
    return [
        file_part(file)
        if matches(file.media_type, accepts)
        else text_part(f"\n[{file.name} is left out: {file.media_type} is not an accepted mode.]")
        for file in files
    ]


def _shallow(parts: list[Part]) -> list[Part]:
    """Data that is too deep could be stored, but never read again."""
    data = [part.data for part in parts if part.HasField("data")]
    labeled = (part for part in parts if part.HasField("metadata"))
    data += [value for part in labeled for value in part.metadata.fields.values()]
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
            kind = {REASON_KEY: cause.kind} if isinstance(cause, Refused) else None
            says = str(cause) or "The agent declined."
            return Outcome(TASK_STATE_REJECTED, says, metadata=kind)
        if isinstance(cause, AuthRequired):
            says, files = str(cause) or "Sign-in is needed.", _file_parts(attached, accepts)
            lost = isinstance(cause, CredentialsLost)
            return Outcome(TASK_STATE_AUTH_REQUIRED, says, files, lost_credentials=lost)

    # Logged first, as even an error that is written for the caller has a cause that is not.
    reference = hide(error, debug=debug, task_id=task.id, context_id=task.context_id)
    cause = next((c for c in causes if isinstance(c, UnreadableState | Failed)), causes[0])
    if isinstance(cause, Failed):
        return failed(cause)
    says = (
        "This conversation's stored state cannot be read, and is left as it is. Start a new "
        "conversation, or ask the agent's owner."
        if isinstance(cause, UnreadableState)
        else "The agent failed; its log has the cause."
    )
    return Outcome(TASK_STATE_FAILED, f"{says} {reference}", error=cause)


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from _leaves(inner)
    else:
        yield error
