"""A chat-completions request: what is in it, and whether a real provider would take it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_PART_TYPES = ("text", "image_url", "input_audio", "file", "refusal")


@dataclass(frozen=True)
class ModelRequest:
    """What an agent sent to its model. `body` is the whole JSON."""

    body: Mapping[str, Any]

    @property
    def messages(self) -> Sequence[Mapping[str, Any]]:
        return list(self.body["messages"])

    @property
    def tools(self) -> Mapping[str, Mapping[str, Any]]:
        """The JSON schema of each offered tool's arguments, by the name that the model sees."""
        functions = (tool["function"] for tool in self.body.get("tools") or ())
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


def check(request: ModelRequest) -> None:
    """Raise `ValueError` for what providers refuse, so that a test fails where production would."""
    if not request.messages:
        raise ValueError("The request has no messages.")
    _check_tools(request)
    _check_calls_are_answered(request)
    for message in request.messages:
        for part in message["content"] if isinstance(message.get("content"), list) else ():
            if part["type"] not in _PART_TYPES:
                raise ValueError(f"Content of type {part['type']!r} is not one of {_PART_TYPES}.")


def _check_tools(request: ModelRequest) -> None:
    offered = [tool["function"]["name"] for tool in request.body.get("tools") or ()]
    called = [
        call["function"]["name"]
        for message in request.messages
        for call in message.get("tool_calls") or ()
    ]
    for name in offered + called:
        if not _TOOL_NAME.fullmatch(name):
            raise ValueError(f"The tool name {name!r} does not match {_TOOL_NAME.pattern}.")
        if offered.count(name) > 1:
            raise ValueError(f"Two tools are named {name!r}.")


def _check_calls_are_answered(request: ModelRequest) -> None:
    open_calls: list[str] = []
    for message in request.messages:
        if message["role"] == "tool":
            if (call_id := message["tool_call_id"]) not in open_calls:
                raise ValueError(f"The tool result {call_id!r} answers no open tool call.")
            open_calls.remove(call_id)
        elif open_calls:
            break
        else:
            open_calls = [call["id"] for call in message.get("tool_calls") or ()]
    if open_calls:
        raise ValueError(f"These tool calls are not followed by their results: {open_calls}.")
