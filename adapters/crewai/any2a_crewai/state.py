"""What is stored between turns. Messages have CrewAI's form, which is that of chat completions."""

import json
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self, TypeAlias

from pydantic import BaseModel, Field, PrivateAttr

from any2a.adapter import File, GateState, ToolCall, Turn, encode_state

Message: TypeAlias = dict[str, Any]


class Conversation(BaseModel):
    """One agent's messages: with the caller, on a task, or on work that was delegated to it."""

    messages: list[Message] = []
    gate: GateState = Field(default_factory=GateState)
    draft: str | None = None
    """An answer that waits for a person's review."""

    @classmethod
    def load(cls, state: bytes | None) -> Self:
        return cls.model_validate_json(state or "{}")

    def encode(self) -> bytes:
        return encode_state(self.model_dump(mode="json"))

    def say(self, role: str, content: object) -> None:
        self.messages.append({"role": role, "content": content})

    def open_calls(self) -> Sequence[ToolCall]:
        """A call goes by its place in its round, since some providers repeat ids."""
        calls = self.messages[-1].get("tool_calls", ()) if self.messages else ()
        return [_call(place, **call["function"]) for place, call in enumerate(calls)]

    def add_result(self, call: ToolCall, text: str) -> None:
        """`text` stands in for the result of a call that the gate did not see finish."""
        finished = self.gate.result_of(call)
        asked = next(m for m in reversed(self.messages) if "tool_calls" in m)["tool_calls"]
        self.say("tool", text if finished is None else finished)
        self.messages[-1] |= {"tool_call_id": asked[int(call.id)]["id"], "name": call.name}

    def replace_unread_results(self, text: str) -> None:
        for message in reversed(self.messages):
            if message["role"] == "assistant":
                break
            if message["role"] == "tool":
                message["content"] = text


class Session(Conversation):
    """The conversation with the caller, and how far a crew or a flow has got with its input."""

    inputs: dict[str, Any] = {}
    outputs: dict[int, Any] = {}
    """Those of a crew's finished tasks, by their places."""
    tasks: dict[int, Conversation] = {}
    shape: str = ""
    """Tells whether a paused crew is still the same one."""
    flow_state: dict[str, Any] = {}
    feedback: dict[str, Any] | None = None
    """What a flow waits for."""
    _has_new_input: bool = PrivateAttr(default=False)

    def add_input(self, turn: Turn) -> None:
        self.inputs, self.outputs, self.tasks, self.feedback = {}, {}, {}, None
        text = [{"type": "text", "text": turn.prompt}] if turn.prompt else []
        self.say("user", [*text, *map(_part, turn.media)] if turn.media else turn.prompt)
        self._has_new_input = True

    def drop_unanswered_input(self) -> None:
        if self._has_new_input and self.messages[-1]["role"] == "user":
            self._has_new_input = False
            self.messages.pop()

    def last_input(self) -> int:
        return max(place for place, each in enumerate(self.messages) if each["role"] == "user")


def text_of(message: Message) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def _call(place: int, name: str, arguments: str) -> ToolCall:
    with suppress(ValueError, TypeError):
        return ToolCall(str(place), name, dict(json.loads(arguments)))
    return ToolCall(str(place), name)


def _part(file: File) -> dict[str, Any]:
    url = file.url or f"data:{file.media_type};base64,{b64encode(file.content or b'').decode()}"
    if file.media_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"filename": file.name, "file_data": url}}
