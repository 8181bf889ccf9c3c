"""An agent's events, folded into pieces to show as they come and one reply at the end."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, TypeAlias

from a2a.types import Artifact, Message, Part, Role, StreamResponse, Task, TaskState, TaskStatus
from google.protobuf.struct_pb2 import Struct

from any2a.adapter import Delta, Progress, Question, Usage
from any2a.client.messages import dialects
from any2a.client.messages.content import (
    BETWEEN_ARTIFACTS,
    Content,
    fill,
    is_for_the_caller,
    read,
    text_of,
)
from any2a.client.messages.dialects import adk, langgraph
from any2a.client.messages.dialects.repairs import Oddities
from any2a.client.messages.usage import stated_usage
from any2a.client.reply import ENDED_BADLY, WAITING, Reply, State
from any2a.wire import AGENTS_KEY, REASON_KEY, TOOL_KEY, TRUNCATED_KEY
from any2a.wire.parts import read_struct
from any2a.wire.pauses import describe

STOPS = {
    TaskState.Value(f"TASK_STATE_{state.name}"): state for state in State if state != State.WORKING
}

Show: TypeAlias = Callable[[Delta | Progress], None]


class Transcript:
    """`resumed` is the pause that the task was last seen in."""

    def __init__(self, url: str, show: Show, resumed: Reply | None = None) -> None:
        self.task_id = ""
        self.context_id = ""
        self.url = url
        self.oddities = Oddities()
        self._show = show
        self._status = TaskStatus()
        self._last_words: Message | None = None
        paused = dialects.unpack(resumed._pause) if resumed else None
        self._artifacts = {each.artifact_id: each for each in _artifacts(paused)}
        self._shown: set[str] = set()
        self._writing: str | None = None
        self._calls_shown: set[tuple[str, str]] = set()
        self._resumed = resumed
        self._usage: Usage | None = None
        self._usage_by_event: dict[str, Usage] = {}

    @property
    def state(self) -> State | None:
        """Where the task stopped, or `None` while it works."""
        return STOPS.get(self._status.state)

    @property
    def has_answer(self) -> bool:
        """Whether there is more than a status, which may be a mere note on the answer."""
        if any(each.text or each.data or each.files for each in self._results()):
            return True
        return self._last_words is not None and self._has_stock_note

    @property
    def _has_stock_note(self) -> bool:
        return text_of(self._status.message.parts) == langgraph.STOCK_NOTE

    @property
    def usage(self) -> Usage | None:
        earlier = self._resumed.usage if self._resumed else None
        if self._usage or not self._usage_by_event:
            return self._usage or earlier
        return sum(self._usage_by_event.values(), earlier or Usage())

    def add(self, event: StreamResponse) -> None:
        match event.WhichOneof("payload"):
            case "task":
                self.add_task(event.task)
            case "message":
                self._identify(event.message.task_id, event.message.context_id)
                self._status = TaskStatus(
                    state=TaskState.TASK_STATE_COMPLETED, message=event.message
                )
            case "status_update":
                change = event.status_update
                self._identify(change.task_id, change.context_id)
                self._note(change.metadata, change.status.message.metadata)
                self._set_status(change.status, by_model=bool(adk.mark(change.metadata, "author")))
            case "artifact_update":
                update = event.artifact_update
                self._identify(update.task_id, update.context_id)
                self._note(update.metadata, update.artifact.metadata)
                self._write(update.artifact, append=update.append)

    def add_task(self, task: Task) -> None:
        self._identify(task.id, task.context_id)
        self._usage = stated_usage(task.metadata) or self._usage
        # A resumed task still holds the events that were counted before its pause.
        if not self._resumed:
            self._note(task.metadata, *(each.metadata for each in task.history))
            self._note(*(each.metadata for each in task.artifacts))
        self._set_status(task.status, by_model=False)
        artifacts = _artifacts(task)
        for artifact in artifacts:
            self._write(artifact, append=False)
        if artifacts:
            self._artifacts = {a.artifact_id: self._artifacts[a.artifact_id] for a in artifacts}
        this_turn = takewhile(lambda said: said.role != Role.ROLE_USER, reversed(task.history))
        self._last_words = next(filter(_could_be_answer, this_turn), self._last_words)

    def reply(self) -> Reply:
        """The task as it stands."""
        message = self._status.message
        metadata = read_struct(message.metadata)
        reason = metadata.pop(REASON_KEY, None)
        reply = Reply(
            state=self.state or State.WORKING,
            task_id=self.task_id,
            context_id=self.context_id,
            usage=self.usage,
            metadata=metadata if self.state else {},
            reason=reason if isinstance(reason, str) else None,
            _url=self.url,
            _dialect=self.oddities.dialect,
        )
        if reply.state is State.COMPLETED:
            return self._answer(reply)
        if reply.state in WAITING:
            return self._pause(reply)
        return replace(reply, text=read(message.parts, "\n").text) if self.state else reply

    def _answer(self, reply: Reply) -> Reply:
        spare = [read(self._status.message.parts, "\n")]
        if self._last_words and not self._artifacts:
            spare.insert(0 if self._has_stock_note else 1, read(self._last_words.parts, "\n"))
        marks = (_field(each.metadata, TRUNCATED_KEY) for each in self._artifacts.values())
        return fill(replace(reply, truncated=True in marks), self._results(), otherwise=spare)

    def _pause(self, reply: Reply) -> Reply:
        said = read(self._status.message.parts, "\n")
        task = Task(id=self.task_id, status=self._status, artifacts=self._artifacts.values())
        dialect = dialects.of_pause(task)
        # An any2a server starts its artifact anew after a pause. Others add to theirs.
        if dialect is dialects.ANY2A:
            task.ClearField("artifacts")
        reply = replace(reply, _pause=dialects.pack(task), _dialect=dialect.name or reply._dialect)
        if reply.state is State.AUTH_REQUIRED:
            return fill(reply, [said])
        if requests := dialect.requests(task):
            text = said.text if said.text and dialect.takes_words else describe(requests)
            files = tuple(file for result in self._results() for file in result.files)
            return replace(reply, text=text, files=files, requests=tuple(requests))
        # An agent that asks in words alone may be asking about a draft that it has sent.
        question = Question(said.text or "The agent needs more input.", id=self.task_id)
        reply = fill(reply, [*self._results(), replace(said, text=question.text)])
        return replace(reply, requests=(question,))

    def _identify(self, task_id: str, context_id: str) -> None:
        self.task_id = self.task_id or task_id
        self.context_id = self.context_id or context_id

    def _note(self, *metadata: Struct) -> None:
        for each in metadata:
            if each.fields:
                self.oddities.dialect = adk.marked_by(each) or self.oddities.dialect
                self._usage = stated_usage(each) or self._usage
                # ADK reports a request with each part that it made, and again on the task.
                if usage := adk.usage_in(each):
                    self._usage_by_event[str(adk.mark(each, "event_id") or usage)] = usage

    def _set_status(self, status: TaskStatus, *, by_model: bool) -> None:
        is_news = status.message != self._status.message
        has_changed = status.state != self._status.state
        self._status = status
        if has_changed and self.state not in WAITING:
            kept = (a for a in self._artifacts.values() if not langgraph.holds_interrupts(a))
            self._artifacts = {artifact.artifact_id: artifact for artifact in kept}
        if self.state or not is_news or status.message.role == Role.ROLE_USER:
            return
        message = status.message
        self._show_tools(message.parts, message.message_id)
        if _could_be_answer(message):
            self._last_words = message
        # These servers word their answer as a status, and repeat it as an artifact.
        if by_model or self.oddities.dialect == langgraph.AgentServer.name:
            return
        if text := read(message.parts, "\n").text:
            self._show(_progress(text, read_struct(message.metadata)))

    def _show_tools(self, parts: Iterable[Part], place: str) -> None:
        for call in adk.function_calls(filter(adk.is_tool_traffic, parts), waiting=False):
            if (key := (call.id or place, call.name)) not in self._calls_shown:
                self._calls_shown.add(key)
                self._show(Progress.using(call.name))

    def _write(self, artifact: Artifact, *, append: bool) -> None:
        id = artifact.artifact_id
        kept = self._artifacts.setdefault(id, Artifact())
        new_text = text_of(artifact.parts)
        self._show_tools(artifact.parts, id)
        self.oddities.unread |= not all(part.WhichOneof("content") for part in artifact.parts)
        if not append:
            old_text = text_of(kept.parts)
            if new_text.startswith(old_text):
                new_text = new_text.removeprefix(old_text)
            elif id in self._shown:
                new_text = ""  # What was shown cannot be taken back. The reply has the final text.
            # A new one, as protobuf frees nothing of a message that is cleared.
            kept = self._artifacts[id] = Artifact()
        kept.MergeFrom(artifact)
        if new_text and self.state not in (*WAITING, *ENDED_BADLY):
            gap = "" if self._writing in (None, id) else BETWEEN_ARTIFACTS
            self._writing = id
            self._shown.add(id)
            self._show(Delta(gap + new_text))

    def _results(self) -> list[Content]:
        # Text beside a tool call is the model's aside, not its answer.
        return [
            replace(read(each.parts), text="")
            if any(map(adk.is_tool_traffic, each.parts))
            else read(each.parts)
            for each in self._artifacts.values()
        ]


def _artifacts(task: Task | None) -> Sequence[Artifact]:
    """Artifacts must have ids. Those that do not are told apart by their place."""
    return [
        artifact
        if artifact.artifact_id
        else Artifact(artifact_id=f"#{place}", parts=artifact.parts)
        for place, artifact in enumerate(task.artifacts if task else ())
    ]


def _field(metadata: Struct, key: str) -> Any:
    return read_struct(metadata).get(key)


def _progress(text: str, metadata: dict[str, Any]) -> Progress:
    tool, agents = metadata.get(TOOL_KEY), metadata.get(AGENTS_KEY)
    return Progress(
        text,
        tool=tool if isinstance(tool, str) else None,
        agents=tuple(map(str, agents)) if isinstance(agents, list) else (),
    )


def _could_be_answer(message: Message) -> bool:
    is_progress = TOOL_KEY in message.metadata.fields or AGENTS_KEY in message.metadata.fields
    return not is_progress and any(map(is_for_the_caller, message.parts))
