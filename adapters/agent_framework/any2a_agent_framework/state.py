"""One agent's conversation, as it is stored between turns."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, Self

from agent_framework import AgentSession, Content, Message

from any2a.adapter import File, GateState, ToolCall, Turn
from any2a_agent_framework.lines import HistoryLines


@dataclass
class Conversation:
    """A session, and the messages that its history provider has not stored yet.

    A provider stores a run only if it succeeds. So what a paused, failed or canceled run did
    stays in `pending`, and is the start of the next run's input.
    """

    session: AgentSession
    pending: list[Message] = field(default_factory=list)
    gate: GateState = field(default_factory=GateState)
    _unanswered: int = 0
    """How many messages at the end of `pending` are this turn's input."""
    _lines: HistoryLines = field(default_factory=HistoryLines)

    @classmethod
    def load(cls, state: bytes | None) -> Self:
        if not state:
            return cls(AgentSession())
        lines = HistoryLines()
        return replace(cls._of(*lines.read(state)), _lines=lines)

    def encode(self) -> bytes:
        return self._lines.write(self.session, self._beside_session())

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        return cls._of(AgentSession.from_dict(fields["session"]), fields)

    def fields(self) -> dict[str, Any]:
        return {"session": self.session.to_dict(), **self._beside_session()}

    @classmethod
    def _of(cls, session: AgentSession, fields: dict[str, Any]) -> Self:
        pending = [Message.from_dict(message) for message in fields["pending"]]
        return cls(session, pending, GateState(**fields["gate"]))

    def _beside_session(self) -> dict[str, Any]:
        pending = [message.to_dict() for message in self.pending]
        return {"pending": pending, "gate": self.gate.model_dump()}

    def add_input(self, turn: Turn) -> None:
        self.add_messages([user_message(turn)])

    def add_messages(self, messages: Sequence[Message]) -> None:
        self.pending += messages
        self._unanswered = len(messages)

    def add_response(self, messages: Iterable[Message]) -> None:
        for message in map(copy, messages):  # The framework goes on to write to its own.
            message.contents = list(message.contents)
            self.pending.append(message)
        self._unanswered = 0

    def stored(self) -> None:
        self.pending, self._unanswered = [], 0

    def drop_unanswered_input(self) -> None:
        del self.pending[len(self.pending) - self._unanswered :]
        self._unanswered = 0

    def open_response(self) -> list[Message]:
        """The model's last messages, if their calls have no results."""
        start = len(self.pending)
        while start and self.pending[start - 1].role == "assistant":
            start -= 1
        last = self.pending[start:]
        return last if last and calls_in(last) else []

    def open_calls(self) -> Sequence[ToolCall]:
        """A call goes by the framework's id for it, since some providers repeat their own."""
        return [
            ToolCall(call.id or "", call.name or "", call.parse_arguments() or {})
            for call in calls_in(self.open_response())
        ]

    def add_result(self, call: ToolCall, text: str) -> None:
        """`text` stands in for the result of a call that the gate did not see finish."""
        content = next(each for each in calls_in(self.pending) if each.id == call.id)
        finished = self.gate.result_of(call)
        result = Content.from_function_result(
            content.call_id or "", id=call.id, result=text if finished is None else finished
        )
        self.pending.append(Message("tool", [result]))

    def replace_unread_results(self, text: str) -> None:
        for message in takewhile(lambda m: m.role != "assistant", reversed(self.pending)):
            if message.role == "tool":
                message.contents = [
                    Content.from_function_result(each.call_id or "", id=each.id, result=text)
                    for each in message.contents
                ]


def calls_in(messages: Iterable[Message]) -> list[Content]:
    """Those for the agent to run, and not the ones that a provider ran itself."""
    return [
        content
        for message in messages
        for content in message.contents
        if content.type == "function_call" and not (content.informational_only or content.hosted)
    ]


def user_message(turn: Turn) -> Message:
    text = [Content.from_text(turn.prompt)] if turn.prompt else []
    return Message("user", [*map(_content, turn.media), *text])


def _content(file: File) -> Content:
    if file.url:
        return Content.from_uri(file.url, media_type=file.media_type)
    named = {"filename": file.name}
    return Content.from_data(file.content or b"", file.media_type, additional_properties=named)
