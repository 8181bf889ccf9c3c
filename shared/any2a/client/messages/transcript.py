"""An agent's events, folded into pieces to show as they come and one reply at the end."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import takewhile

from a2a.types import (
    Artifact,
    Message,
    Part,
    Role,
    StreamResponse,
    Task,
    TaskState,
    TaskStatus,
    TaskStatusUpdateEvent,
)

from any2a.adapter import Delta, Progress, Question
from any2a.client.messages import dialects
from any2a.client.reply import ENDED_BADLY, WAITING, Reply, State
from any2a.wire import TOOL_KEY
from any2a.wire.parts import Content, read_parts
from any2a.wire.pauses import describe

STOPS = {TaskState.Value(f"TASK_STATE_{state.name}"): state for state in State}
_BETWEEN_ARTIFACTS = "\n\n"


class Transcript:
    def __init__(
        self, url: str, show: Callable[[Delta | Progress], None], resumed: Task | None = None
    ) -> None:
        self.task_id = ""
        self.context_id = ""
        self.url = url
        self._show = show
        self._status = TaskStatus()
        self._last_words: Message | None = None
        self._artifacts = {each.artifact_id: list(each.parts) for each in _artifacts(resumed)}
        self._shown: set[str] = set()
        self._writing: str | None = None

    @property
    def state(self) -> State | None:
        """Where the task stopped, or `None` while it works."""
        return STOPS.get(self._status.state)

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
                self._identify(event.status_update.task_id, event.status_update.context_id)
                self._set_status(event.status_update.status, _from_adk(event.status_update))
            case "artifact_update":
                update = event.artifact_update
                self._identify(update.task_id, update.context_id)
                self._write(update.artifact, append=update.append)

    def add_task(self, task: Task) -> None:
        self._identify(task.id, task.context_id)
        self._set_status(task.status, from_adk=False)
        for artifact in _artifacts(task):
            self._write(artifact, append=False)
        if task.artifacts:
            ids = [artifact.artifact_id for artifact in _artifacts(task)]
            self._artifacts = {id: self._artifacts[id] for id in ids}
        this_turn = takewhile(lambda said: said.role != Role.ROLE_USER, reversed(task.history))
        self._last_words = next(filter(_could_be_answer, this_turn), self._last_words)

    def reply(self) -> Reply:
        state = self.state
        assert state is not None
        said = _read(self._status.message.parts, "\n")
        reply = Reply(state=state, task_id=self.task_id, context_id=self.context_id, _url=self.url)
        if state is State.COMPLETED:
            last_words = self._last_words.parts if self._last_words and not self._artifacts else ()
            return _fill(reply, self._results(), otherwise=[said, _read(last_words, "\n")])
        if state in ENDED_BADLY:
            return replace(reply, text=said.text)
        return self._pause(reply, said)

    def _pause(self, reply: Reply, said: Content) -> Reply:
        task = Task(id=self.task_id, status=self._status)
        # An any2a server starts its artifact anew after a pause. Others add to theirs.
        if not dialects.own_requests(task):
            for id, parts in self._artifacts.items():
                task.artifacts.add(artifact_id=id, parts=parts)
        reply = replace(reply, _task=task)
        if reply.state is State.AUTH_REQUIRED:
            return _fill(reply, [said])
        if requests := dialects.stated_requests(task):
            text = said.text if said.text and not dialects.speaks_adk(task) else describe(requests)
            files = tuple(file for result in self._results() for file in result.files)
            return replace(reply, text=text, files=files, requests=tuple(requests))
        # An agent that asks in words alone may be asking about a draft that it has sent.
        question = Question(said.text or "The agent needs more input.", id=self.task_id)
        reply = _fill(reply, [*self._results(), replace(said, text=question.text)])
        return replace(reply, requests=(question,))

    def _identify(self, task_id: str, context_id: str) -> None:
        self.task_id = self.task_id or task_id
        self.context_id = self.context_id or context_id

    def _set_status(self, status: TaskStatus, from_adk: bool) -> None:
        is_news = status.message != self._status.message
        self._status = status
        if self.state or not is_news or status.message.role == Role.ROLE_USER:
            return
        message = status.message
        self._show_tools(message.parts)
        if _could_be_answer(message):
            self._last_words = message
        # ADK's default executor words its answer as a status, and repeats it as an artifact.
        if not from_adk and (text := _read(message.parts, "\n").text):
            tool = message.metadata.fields.get(TOOL_KEY)
            self._show(Progress(text, tool=tool.string_value if tool else None))

    def _show_tools(self, parts: Iterable[Part]) -> None:
        for _, name, _ in dialects.adk_calls(parts, waiting=False):
            self._show(Progress.using(name))

    def _write(self, artifact: Artifact, *, append: bool) -> None:
        id = artifact.artifact_id
        parts = self._artifacts.setdefault(id, [])
        new_text = _text(artifact.parts)
        self._show_tools(part for part in artifact.parts if _is_new_traffic(part, parts))
        if not append:
            old_text = _text(parts)
            if new_text.startswith(old_text):
                new_text = new_text.removeprefix(old_text)
            elif id in self._shown:
                new_text = ""  # What was shown cannot be taken back. The reply has the final text.
            parts.clear()
        parts.extend(artifact.parts)
        if new_text and self.state not in (*WAITING, *ENDED_BADLY):
            gap = "" if self._writing in (None, id) else _BETWEEN_ARTIFACTS
            self._writing = id
            self._shown.add(id)
            self._show(Delta(gap + new_text))

    def _results(self) -> list[Content]:
        # Text beside a tool call is the model's aside, not its answer.
        return [
            replace(_read(parts), text="")
            if any(map(dialects.is_tool_traffic, parts))
            else _read(parts)
            for parts in self._artifacts.values()
        ]


def _artifacts(task: Task | None) -> list[Artifact]:
    """Artifacts must have ids. Those that do not are told apart by their place."""
    return [
        artifact
        if artifact.artifact_id
        else Artifact(artifact_id=f"#{place}", parts=artifact.parts)
        for place, artifact in enumerate(task.artifacts if task else ())
    ]


def _is_new_traffic(part: Part, known: list[Part]) -> bool:
    return dialects.is_tool_traffic(part) and part not in known


def _from_adk(update: TaskStatusUpdateEvent) -> bool:
    return "adk_author" in update.metadata.fields


def _could_be_answer(message: Message) -> bool:
    shown = any(map(dialects.is_for_the_caller, message.parts))
    return shown and TOOL_KEY not in message.metadata.fields


def _text(parts: Iterable[Part]) -> str:
    return "".join(part.text for part in parts if dialects.is_for_the_caller(part))


def _read(parts: Iterable[Part], separator: str = "") -> Content:
    return read_parts(filter(dialects.is_for_the_caller, parts), separator=separator)


def _fill(reply: Reply, contents: list[Content], otherwise: Iterable[Content] = ()) -> Reply:
    """Put `contents` in the reply. `otherwise` supplies text, data or files that they lack."""
    text = _BETWEEN_ARTIFACTS.join(content.text for content in contents if content.text)
    data = [value for content in contents for value in content.data]
    files = tuple(file for content in contents for file in content.files)
    spare = next((each for each in otherwise if each.text or each.data or each.files), None)
    if spare:
        text, data, files = text or spare.text, data or list(spare.data), files or spare.files
    return replace(reply, text=text, data=data[0] if len(data) == 1 else data or None, files=files)
