"""A conversation as it is stored, and as BeeAI's messages."""

from typing import Any

from beeai_framework.backend import (
    AnyMessage,
    AssistantMessage,
    MessageFileContent,
    MessageImageContent,
    MessageTextContent,
    MessageToolCallContent,
    MessageToolResultContent,
    ToolMessage,
    UserMessage,
)
from pydantic import Field

from any2a.adapter import ChatHistory, Turn


class Conversation(ChatHistory):
    errors: dict[str, str] = Field(default_factory=dict)
    """Why calls since the last input failed, by round and place. Requirements look at that."""

    def add_input(self, turn: Turn) -> None:
        self.errors = {}
        super().add_input(turn)


def as_message(stored: dict[str, Any]) -> AnyMessage:
    content = stored["content"]
    if stored["role"] == "user":
        return UserMessage(content if isinstance(content, str) else list(map(_part, content)))
    if stored["role"] == "tool":
        call = {"tool_name": stored["name"], "tool_call_id": stored["tool_call_id"]}
        return ToolMessage(MessageToolResultContent(result=content, **call))
    parts: list[Any] = [MessageTextContent(text=content)] if content else []
    for call in stored.get("tool_calls", ()):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        parts.append(MessageToolCallContent(id=call["id"], tool_name=name, args=arguments))
    return AssistantMessage(parts, dict(stored.get("meta", {})))


def _part(part: dict[str, Any]) -> Any:
    if part["type"] == "file":
        return MessageFileContent(**part["file"])
    return (MessageTextContent if part["type"] == "text" else MessageImageContent)(**part)
