"""What an agent sent to its model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal, TypeAlias

ApiName: TypeAlias = Literal["chat", "responses", "anthropic", "gemini"]


@dataclass(frozen=True)
class ModelRequest:
    """What an agent sent to its model. All but `body` reads the same on every API."""

    body: Mapping[str, Any]
    """The whole JSON, as it was sent."""
    api: ApiName = "chat"
    chat_body: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The messages, tools and output format as chat completions carry them, without reasoning."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "chat_body", self.chat_body or self.body)

    @property
    def messages(self) -> Sequence[Mapping[str, Any]]:
        return list(self.chat_body["messages"])

    @property
    def tools(self) -> Mapping[str, Mapping[str, Any]]:
        """The JSON schema of each offered tool's arguments, by the name that the model sees."""
        functions = (tool["function"] for tool in self.chat_body.get("tools") or ())
        return {function["name"]: function.get("parameters") or {} for function in functions}

    @property
    def prompt(self) -> str:
        """The text of the last user message."""
        return ["", *self.texts("user")][-1]

    @property
    def results(self) -> Sequence[str]:
        """The tool results that the request ends with. Empty if it ends with anything else."""
        last = takewhile(lambda message: message["role"] == "tool", reversed(self.messages))
        return [_text_of(message) for message in last][::-1]

    @property
    def transcript(self) -> str:
        """The text of every message, one after another."""
        return "\n".join(_text_of(message) for message in self.messages)

    def texts(self, role: str) -> Sequence[str]:
        """The text of each message of one role: `system`, `user`, `assistant` or `tool`."""
        return [_text_of(message) for message in self.messages if message["role"] == role]


def _text_of(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "text")
