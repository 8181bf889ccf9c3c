"""A conversation with a runnable. This is a stored format: only add fields, each with a default."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from uuid import uuid4

from langchain_core.agents import AgentAction, AgentActionMessageLog
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ToolMessage,
    message_chunk_to_message,
    message_to_dict,
    messages_from_dict,
    messages_to_dict,
)
from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python

from any2a.adapter import GateState, ToolCall, Turn, encode_state

_Messages = list[dict[str, Any]]

_FEWEST_CACHED = 40
_LONGEST_CACHED = 2048  # In bytes.


class Step(BaseModel):
    """An executor's action, and its result once it has one."""

    tool: str
    tool_input: str | dict[str, Any]
    log: str
    tool_call_id: str | None = None
    message_log: _Messages = []
    result: str | None = None

    @classmethod
    def of(cls, action: AgentAction, result: str | None = None) -> "Step":
        said = map(message_chunk_to_message, getattr(action, "message_log", ()))
        return cls(
            tool=action.tool,
            tool_input=action.tool_input,
            log=action.log,
            tool_call_id=getattr(action, "tool_call_id", None),
            message_log=messages_to_dict(list(said)),
            result=result,
        )

    def call(self) -> ToolCall:
        given = self.tool_input
        arguments = given if isinstance(given, dict) else {"input": given}
        return ToolCall(self.tool_call_id or "", self.tool, arguments)

    def action(self) -> AgentAction:
        from langchain_classic.agents.output_parsers.tools import ToolAgentAction

        fields = self.model_dump(include={"tool", "tool_input", "log"})
        if not self.message_log:
            return AgentAction(**fields)
        fields["message_log"] = messages_from_dict(self.message_log)
        if self.tool_call_id is None:
            return AgentActionMessageLog(**fields)
        return ToolAgentAction(**fields, tool_call_id=self.tool_call_id)


class Conversation(BaseModel):
    """The earlier tasks as messages, and the open one as its input and its rounds of steps.

    Each earlier message is a line of JSON, so that a turn encodes only those that it adds.
    """

    lines: list[bytes] = Field(default=[], exclude=True)
    id: str
    said: _Messages = []
    given: Any = None
    """The runnable's input, but for the history."""
    rounds: list[list[Step]] = []
    asked: bool = False
    """Whether `to_answer` has paused, so that the answers are the next input."""
    gate: GateState = Field(default_factory=GateState)

    def messages(self) -> list[BaseMessage]:
        if len(self.lines) < _FEWEST_CACHED:
            return list(map(_parse, self.lines))
        return [
            _parse(line) if len(line) > _LONGEST_CACHED else _parse_once(self.id, line)
            for line in self.lines
        ]

    def open_steps(self) -> list[Step]:
        return [step for steps in self.rounds[-1:] for step in steps if step.result is None]

    def open_calls(self) -> Sequence[ToolCall]:
        return [step.call() for step in self.open_steps()]

    def add_result(self, call: ToolCall, text: str) -> None:
        step = next(step for step in self.open_steps() if step.call() == call)
        finished = self.gate.result_of(call)
        step.result = text if finished is None else finished

    def add_input(self, turn: Turn) -> None:
        """The adapter words the input, with `begin`, as that may need the owner's async code."""
        self.end("")

    def begin(self, said: Sequence[BaseMessage], given: Any) -> None:
        self.said, self.given, self.asked = messages_to_dict(said), given, False

    def end(self, answer: str) -> None:
        """Move the open task into the messages. Only a tool-calling model's steps are messages."""
        new = list(self.said)
        for steps in self.rounds:
            calls = [step for step in steps if step.tool_call_id]
            new += calls[0].message_log if calls else []
            results = (ToolMessage(s.result or "", tool_call_id=s.tool_call_id) for s in calls)
            new += map(message_to_dict, results)
        new += [message_to_dict(AIMessage(answer))] if answer.strip() else []
        self.lines += map(encode_state, new)
        self.said, self.given, self.rounds = [], None, []

    def drop_unanswered_input(self) -> None:
        if not self.rounds:
            self.said, self.given = [], None

    def replace_unread_results(self, text: str) -> None:
        for step in self.rounds[-1] if self.rounds else ():
            step.result = text
        for place in () if self.rounds else reversed(range(len(self.lines))):
            message = json.loads(self.lines[place])
            if message["type"] == "ai":
                break
            if message["type"] == "tool":
                message["data"]["content"] = text
                self.lines[place] = encode_state(message)

    def encode(self) -> bytes:
        given = to_jsonable_python(self.given, fallback=str, bytes_mode="base64")
        rest = encode_state({**self.model_dump(exclude={"given"}), "given": given})
        return b"\n".join([*self.lines, rest])

    @classmethod
    def decode(cls, state: bytes | None) -> "Conversation":
        if not state:
            return cls(id=uuid4().hex)
        *lines, rest = state.split(b"\n")
        return cls.model_validate({**json.loads(rest), "lines": lines})


def _parse(line: bytes) -> BaseMessage:
    return messages_from_dict([json.loads(line)])[0]


@lru_cache(maxsize=8192)
def _parse_once(conversation: str, line: bytes) -> BaseMessage:
    """Parsing a long history costs more than running the chain on it.

    A chain may change its messages, so no two conversations share one.
    """
    return _parse(line)
