"""A conversation: the messages and state of each agent that keeps them between turns."""

import json
from copy import deepcopy
from typing import Any, Self

from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python
from strands.types.session import decode_bytes_values, encode_bytes_values

from any2a.adapter import INTERRUPTED, ToolCall, Turn, encode_state
from any2a_strands.content import blocks_of

ROOT = ""

NO_PAUSE = {"interrupt_state": {"interrupts": {}, "context": {}, "activated": False}}
"""For an agent or a team whose session manager brings back a pause that the caller has left."""

_BYTES = next(iter(encode_bytes_values(b""))).encode()
"""The key with which Strands marks bytes in JSON."""


class Thread(BaseModel):
    """One agent's."""

    messages: list[Any] = []
    results: dict[str, Any] = {}
    """By call id, the results that the last message's calls have so far."""
    started: list[str] = []
    """Those of its calls that must not start again after a crash."""
    snapshot: dict[str, Any] = {}
    """The other fields of its `Snapshot`."""

    def calls(self) -> list[Any]:
        last = self.messages[-1]["content"] if self.messages else ()
        return [block["toolUse"] for block in last if "toolUse" in block]

    def add_result(self, call_id: str, text: str) -> None:
        result = {"toolUseId": call_id, "status": "error", "content": [{"text": text}]}
        self.results.setdefault(call_id, result)

    def close(self, note: str) -> None:
        """End the round and any pause, with `note` as the result of each call that has none."""
        if call_ids := [call["toolUseId"] for call in self.calls()]:
            for call_id in call_ids:
                self.add_result(call_id, note)
            blocks = [{"toolResult": self.results[call_id]} for call_id in call_ids]
            self.messages.append({"role": "user", "content": blocks})
        self.results, self.started = {}, []
        self.snapshot.pop("interrupt_state", None)

    def recover(self) -> None:
        """Make a round that a crash cut short a pause, as Strands resumes one with no repeats."""
        for call_id in self.started:
            self.add_result(call_id, INTERRUPTED)
        if self.calls():
            pause = self.snapshot["interrupt_state"]
            answered = {k: v for k, v in pause["interrupts"].items() if v["response"] is not None}
            pending = {
                "assistant_message": self.messages[-1],
                "completed_tool_results": list(self.results.values()),
            }
            pause.update(activated=True, interrupts=answered, pending_tool_execution=pending)


class Conversation(BaseModel, extra="forbid"):
    threads: dict[str, Thread]
    """By the tool names that lead to the agent. A team's own has its tasks and answers."""
    paused_teams: dict[str, Any] = {}
    has_input: bool = Field(default=False, exclude=True)

    @classmethod
    def opening_with(cls, messages: list[Any]) -> Self:
        return cls(threads={ROOT: Thread(messages=deepcopy(messages))})

    @classmethod
    def decode(cls, state: bytes) -> Self:
        fields = json.loads(state)
        return cls.model_validate(decode_bytes_values(fields) if _BYTES in state else fields)

    def encode(self) -> bytes:
        threads = {path: vars(thread) for path, thread in self.threads.items()}
        fields = {"threads": threads, "paused_teams": self.paused_teams}
        try:
            return encode_state(fields)
        except TypeError:  # A file is bytes, and an interrupt's reason can be any object.
            return encode_state(to_jsonable_python(encode_bytes_values(fields), fallback=str))

    @property
    def root(self) -> Thread:
        return self.threads[ROOT]

    def open_calls(self) -> list[ToolCall]:
        calls = [ToolCall(call["toolUseId"], call["name"]) for call in self.root.calls()]
        return [call for call in calls if call.id not in self.root.results]

    def add_result(self, call: ToolCall, text: str) -> None:
        self.root.add_result(call.id, text)

    def add_input(self, turn: Turn) -> None:
        for thread in self.threads.values():
            thread.close(turn.closing_note)
        self.root.messages.append({"role": "user", "content": blocks_of(turn)})
        self.paused_teams, self.has_input = {}, True

    def drop_unanswered_input(self) -> None:
        last = self.root.messages[-1:]
        if self.has_input and last and last[0]["role"] == "user" and not _results(last[0]):
            self.root.messages.pop()

    def replace_unread_results(self, text: str) -> None:
        for message in reversed(self.root.messages):
            if message["role"] == "assistant":
                break
            for result in _results(message):
                result["content"] = [{"text": text}]


def _results(message: Any) -> list[Any]:
    return [block["toolResult"] for block in message["content"] if "toolResult" in block]
