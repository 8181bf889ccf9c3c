"""A conversation, as the SDK's input items."""

import json
from base64 import b64encode
from collections.abc import Iterable
from itertools import groupby
from typing import Any, TypeAlias

from pydantic import BaseModel, Field

from any2a.adapter import File, GateState, ToolCall, Turn, encode_state, file_name

Item: TypeAlias = dict[str, Any]

_RESULT = "function_call_output"


class PausedRun(BaseModel):
    """A run that waits for the SDK's own approvals."""

    first_agent: str
    state: dict[str, Any]
    stand_ins: set[str]
    """The calls whose results in `state` only stand in for a question or a remote approval."""


class Conversation(BaseModel, extra="forbid"):
    items: list[Item] = []
    agent: str = ""
    """The one that has the conversation, after any handoffs."""
    gate: GateState = Field(default_factory=GateState)
    paused: PausedRun | None = None
    earlier: int | None = Field(default=None, exclude=True)
    """How many items came before this turn's input."""

    def open_calls(self) -> list[ToolCall]:
        return [as_call(item) for item in self._open() if item["type"] == "function_call"]

    def add_result(self, call: ToolCall, text: str) -> None:
        self.add_output({"call_id": call.id, "output": text, "type": _RESULT})

    def add_output(self, output: Item) -> None:
        """Add a result, if its call is open."""
        if any(item.get("call_id") == output["call_id"] for item in self._open()):
            self.items = _in_call_order([*self.items, output])

    def add_input(self, turn: Turn) -> None:
        # Text cannot be the result of a shell command or the like, so an open one is left out.
        if unanswerable := self._open():
            self.items = sendable(item for item in self.items if item not in unanswerable)
        self.paused, self.earlier = None, len(self.items)
        text = [{"type": "input_text", "text": turn.prompt}] if turn.prompt else []
        content = [*text, *map(_as_part, turn.media)] if turn.media else turn.prompt
        self.items.append({"content": content, "role": "user"})

    def drop_unanswered_input(self) -> None:
        if self.earlier == len(self.items) - 1 and self.items[-1].get("role") == "user":
            self.items.pop()

    def replace_unread_results(self, text: str) -> None:
        for place, item in reversed(list(enumerate(self.items))):
            if not _is_result(item):
                break
            if item["type"] == _RESULT:
                self.items[place] = item | {"output": text}

    def encode(self) -> bytes:
        return encode_state({"items": self.items} | self.model_dump(mode="json", exclude={"items"}))

    def with_own_results(self, items: Iterable[Any], call_ids: set[str]) -> list[Any]:
        """The SDK's items, with what this history has for those calls: a result, or none yet."""

        def is_meant(item: Item) -> bool:
            return item.get("type") == _RESULT and item["call_id"] in call_ids

        own = {item["call_id"]: item for item in self.items if is_meant(item)}
        mended = (own.get(item["call_id"]) if is_meant(item) else item for item in items)
        return _in_call_order([item for item in mended if item is not None])

    def _open(self) -> list[Item]:
        waiting: dict[str, Item] = {}
        for item in self.items:
            key = item.get("call_id") or item.get("approval_request_id") or item.get("id", "")
            if _is_call(item):
                waiting[key] = item
            else:
                waiting.pop(key, None)
        return list(waiting.values())


def as_call(item: Item) -> ToolCall:
    return ToolCall(item["call_id"], item["name"], parse_arguments(item["arguments"]))


def parse_arguments(text: str | None) -> dict[str, Any]:
    """A call's arguments. What is not a JSON object is kept whole, as `input`."""
    try:
        arguments = json.loads(text or "{}")
    except ValueError:
        return {"input": text}
    return arguments if isinstance(arguments, dict) else {"input": text}


def sendable(items: Iterable[Any]) -> list[Item]:
    """Without empty messages and reasoning that led to nothing, which providers refuse."""
    kept = [item for item in items if not _is_empty(item)]
    while kept and kept[-1].get("type") == "reasoning":
        kept.pop()
    return kept


def _is_empty(item: Item) -> bool:
    if item.get("role") != "assistant" or isinstance(parts := item.get("content"), str):
        return False
    return not any(part.get("text") for part in parts or ())


def _is_call(item: Item) -> bool:
    """Whether this is a call that the provider wants an answer to."""
    kind = item.get("type", "")
    return kind == "mcp_approval_request" or (kind.endswith("_call") and bool(item.get("call_id")))


def _is_result(item: Item) -> bool:
    return str(item.get("type")).endswith("_call_output")


def _in_call_order(items: list[Item]) -> list[Item]:
    """Results come in the order in which they finished, and a pause must not change a round."""
    ordered: list[Item] = []
    places: dict[str, int] = {}
    for are_results, group in groupby(items, _is_result):
        if are_results:
            ordered += sorted(group, key=lambda item: places.get(item["call_id"], 0))
        else:
            ordered += (said := list(group))
            places = {item.get("call_id", ""): place for place, item in enumerate(said)}
    return ordered


def _as_part(file: File) -> Item:
    url = file.url or f"data:{file.media_type};base64,{b64encode(file.content or b'').decode()}"
    if file.media_type.startswith("image/"):
        return {"type": "input_image", "image_url": url, "detail": "auto"}
    name = file_name(file.name or "file", file.media_type)
    return {"type": "input_file", "file_data": url, "filename": name}
