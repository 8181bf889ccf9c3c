"""The form that a reply takes, for clients that would misread the usual one.

Usually a stream has progress and pieces of text, then the whole answer in place of the pieces, and
the answer is only in the artifact. Every form leaves a client that follows the specification with
the same state and answer, but for `raises`, which only a client that names itself gets.
"""

import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from a2a.types import (
    Artifact,
    GetTaskRequest,
    Message,
    Role,
    SendMessageRequest,
    Task,
    TaskArtifactUpdateEvent,
    TaskState,
    TaskStatus,
)
from a2a.utils.constants import PROTOCOL_VERSION_0_3
from a2a.utils.errors import InternalError

from any2a.server.bindings.context import RequestInfo
from any2a.server.messages.tasks import FINAL, SETTLED, Update, copy_of, name_of
from any2a.wire.parts import data_part, text_part

_COMPLETED = TaskState.TASK_STATE_COMPLETED
_FAILURES = FINAL - {_COMPLETED}
_CHAT_ROLE = re.compile(r"(?:system|developer|user|assistant|tool): ")


class Pieces(Enum):
    REPLACED = auto()
    """The last update holds the whole answer."""
    APPENDED = auto()
    """The last update holds what the others have not."""
    NONE = auto()


class Closing(Enum):
    """The message of a completed task's status. Usually there is none, or one for its metadata."""

    USUAL = auto()
    NONE = auto()
    NOT_BLANK = auto()
    """If there is one, its text is the answer."""
    DATA = auto()
    """There always is one, with the answer as data."""


@dataclass(frozen=True, kw_only=True)
class Form:
    pieces: Pieces = Pieces.REPLACED
    progress: bool = True
    closing: Closing = Closing.USUAL
    raises: bool = False
    """Whether a task that cannot give an answer is reported as the request's error."""

    def task(self, task: Task) -> Task:
        state, says = task.status.state, task.status.HasField("message")
        self._raise_for(task.id, task.status)
        # Some clients look for an ending only in the history.
        in_history = state in (SETTLED if self.closing is Closing.DATA else _FAILURES)
        if not (in_history or (state == _COMPLETED and says and self.closing is not Closing.USUAL)):
            return task
        task = copy_of(task)
        if state == _COMPLETED:
            self._close(task.status, task.id, task.context_id, "".join(map(_text, task.artifacts)))
        if in_history and task.status.HasField("message"):
            task.history.append(task.status.message)
        return task

    def events(self, events: AsyncGenerator[Task | Update]) -> AsyncGenerator[Task | Update]:
        return events if self is USUAL else self._reshaped(events)

    async def _reshaped(
        self, events: AsyncGenerator[Task | Update]
    ) -> AsyncGenerator[Task | Update]:
        written: list[str] = []
        """The artifact's text, as the client holds it."""
        async with aclosing(events):
            async for event in events:
                if isinstance(event, Task):
                    written = [_text(artifact) for artifact in event.artifacts]
                    yield event
                elif isinstance(event, TaskArtifactUpdateEvent):
                    if event.last_chunk:
                        yield self._last_chunk(event, "".join(written))
                    elif self.pieces is not Pieces.NONE:
                        yield event
                    if not event.append:
                        written.clear()
                    written.append(_text(event.artifact))
                elif event.status.state == _COMPLETED:
                    event = type(event).FromString(event.SerializeToString())  # Readers share it.
                    self._close(event.status, event.task_id, event.context_id, "".join(written))
                    yield event
                elif self.progress or event.status.state in SETTLED:
                    self._raise_for(event.task_id, event.status)
                    yield event

    def _last_chunk(self, whole: TaskArtifactUpdateEvent, written: str) -> TaskArtifactUpdateEvent:
        """An answer that does not begin with what was streamed must replace it all the same."""
        appends = self.pieces is Pieces.APPENDED and written
        if not (appends and (text := whole.artifact.parts[0].text).startswith(written)):
            return whole
        rest = TaskArtifactUpdateEvent(append=True)
        rest.MergeFrom(whole)
        rest.artifact.parts[0].text = text.removeprefix(written)
        return rest

    def _close(self, status: TaskStatus, task_id: str, context_id: str, answer: str) -> None:
        if self.closing is Closing.NONE:
            status.ClearField("message")
        elif self.closing is Closing.NOT_BLANK and status.HasField("message"):
            status.message.parts[0].CopyFrom(text_part(answer))
        elif self.closing is Closing.DATA:
            message = status.message
            message.message_id, message.role = f"{task_id}-answer", Role.ROLE_AGENT
            message.task_id, message.context_id = task_id, context_id
            del message.parts[:]
            message.parts.append(data_part({"answer": answer}))

    def _raise_for(self, task_id: str, status: TaskStatus) -> None:
        if self.raises and status.state in (*_FAILURES, TaskState.TASK_STATE_AUTH_REQUIRED):
            raise InternalError(
                f"Task {task_id} is {name_of(status.state)}. {_text(status.message)}"
            )


def _text(holder: Artifact | Message) -> str:
    return "".join(part.text for part in holder.parts)


class _Send(NamedTuple):
    user_agent: str
    is_0_3: bool
    params: SendMessageRequest


USUAL = Form()
_IN_MESSAGES = Form(pieces=Pieces.NONE, progress=False, closing=Closing.DATA)

# The first row that fits is taken.
_TABLE: list[tuple[Callable[[_Send], object], Form]] = [
    # LiteLLM's a2a/ provider joins every text that it meets, and reads no state. Its gateway has
    # the same user agent, but passes a client's message on without a chat role before it.
    (
        lambda send: (
            send.user_agent.startswith("litellm/")
            and _CHAT_ROLE.match(send.params.message.parts[0].text)
        ),
        Form(pieces=Pieces.APPENDED, progress=False, closing=Closing.NONE, raises=True),
    ),
    # Agent Framework's users print each update, and its responses have no state.
    (
        lambda send: "agent-framework-python/" in send.user_agent,
        Form(pieces=Pieces.APPENDED, raises=True),
    ),
    # CrewAI accepts only JSON. It shows its model only messages, and takes every text of the
    # stream, joined with spaces, for the result.
    (
        lambda send: (
            send.is_0_3 and send.params.configuration.accepted_output_modes == ["application/json"]
        ),
        _IN_MESSAGES,
    ),
    # A client that was written by hand joins the updates. a2a-sdk's always sends a configuration.
    (
        lambda send: send.is_0_3 and not send.params.HasField("configuration"),
        Form(pieces=Pieces.APPENDED),
    ),
    # Strands takes the last status's text for the answer, even a blank one.
    (lambda send: send.is_0_3, Form(closing=Closing.NOT_BLANK)),
]


def form_of_send(request: RequestInfo, params: SendMessageRequest) -> Form:
    is_0_3 = request.protocol == PROTOCOL_VERSION_0_3
    send = _Send(request.headers.get("user-agent", ""), is_0_3, params)
    return next((form for fits, form in _TABLE if fits(send)), USUAL)


def form_of_get(request: RequestInfo, params: GetTaskRequest) -> Form:
    """When CrewAI polls, all that shows is that it asks for a history."""
    asks_for_history = request.protocol == PROTOCOL_VERSION_0_3 and params.history_length
    return _IN_MESSAGES if asks_for_history else USUAL
