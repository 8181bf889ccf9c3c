"""A `History` in the form of chat completions. This is a stored format."""

import json
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr
from pydantic_core import PydanticSerializationError

from any2a.adapter.files import File
from any2a.adapter.kit.gate_state import GateState
from any2a.adapter.kit.parsed import ParsedMessages
from any2a.adapter.kit.values import ToolCall, encode_state
from any2a.adapter.turn import Turn

M = TypeVar("M")

_parsed = defaultdict[object, ParsedMessages[Any]](ParsedMessages)
"""By the function that parsed them."""


class ChatHistory(BaseModel):
    """Messages as chat completions has them, and a gate's state. Subclass it to store more.

    A round's results are added together. Until then, the gate has those that have finished.
    """

    # As null, a NaN in a call's arguments would make it another call than the approved one.
    model_config = ConfigDict(ser_json_inf_nan="constants")

    messages: list[dict[str, Any]] = []
    gate: GateState = Field(default_factory=GateState)
    _input_at: int | None = PrivateAttr(default=None)
    _size: int = PrivateAttr(default=0)

    @classmethod
    def load(cls, state: bytes | None) -> Self:
        self = cls.model_validate_json(state or "{}")
        self._size = len(state or b"")
        return self

    def encode(self) -> bytes:
        try:
            return self.model_dump_json().encode()
        except PydanticSerializationError:  # The quicker way refuses lone surrogates.
            return encode_state(self.model_dump(mode="json"))

    def parse(self, as_message: Callable[[dict[str, Any]], M], end: int) -> list[M]:
        """The messages before `end` in a framework's form. A long history's are made only once.

        So a run that changes one must put a new dict in its place in `messages`, and `as_message`
        must be the same function in each turn.
        """
        stored, parsed = self.messages[:end], _parsed[as_message]
        messages = parsed.take(stored)
        messages += map(as_message, stored[len(messages) :])
        parsed.keep(stored, messages, self._size)
        return messages

    def say(self, role: str, content: object, **fields: object) -> None:
        self.messages.append({"role": role, "content": content, **fields})

    def add_calls(self, text: str | None, calls: Iterable[tuple[str, str, str]]) -> None:
        """Add a response that calls tools. Each call is its id, name and arguments as JSON."""
        stored = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id, name, arguments in calls
        ]
        self.say("assistant", text, tool_calls=stored)

    def add_input(self, turn: Turn) -> None:
        text = [{"type": "text", "text": turn.prompt}] if turn.prompt else []
        self.say("user", [*text, *map(_part, turn.media)] if turn.media else turn.prompt)
        self._input_at = len(self.messages) - 1

    def last_input(self) -> int:
        """The place of the user's last message."""
        return max(place for place, each in enumerate(self.messages) if each["role"] == "user")

    def drop_unanswered_input(self) -> None:
        start = self._input_at
        if start is not None and all(each["role"] == "user" for each in self.messages[start:]):
            self._input_at = None
            del self.messages[start:]

    def open_calls(self) -> Sequence[ToolCall]:
        """A call's id is its place in its round, since some providers repeat their own."""
        calls = self.messages[-1].get("tool_calls", ()) if self.messages else ()
        return [_call(place, **call["function"]) for place, call in enumerate(calls)]

    def add_result(self, call: ToolCall, text: str) -> None:
        """`text` stands in for the result of a call that the gate did not see finish."""
        finished = self.gate.result_of(call)
        asked = next(each for each in reversed(self.messages) if "tool_calls" in each)
        id = asked["tool_calls"][int(call.id)]["id"]
        self.say("tool", text if finished is None else finished, tool_call_id=id, name=call.name)

    def replace_unread_results(self, text: str) -> None:
        for place in reversed(range(len(self.messages))):
            if (message := self.messages[place])["role"] == "assistant":
                break
            if message["role"] == "tool":
                # A new dict, since `parse` knows its messages by the old one.
                self.messages[place] = message | {"content": text}


def _call(place: int, name: str, arguments: str) -> ToolCall:
    with suppress(ValueError, TypeError):
        return ToolCall(str(place), name, dict(json.loads(arguments)))
    return ToolCall(str(place), name)


def _part(file: File) -> dict[str, Any]:
    url = file.url or f"data:{file.media_type};base64,{b64encode(file.content or b'').decode()}"
    if file.media_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"filename": file.name, "file_data": url}}
