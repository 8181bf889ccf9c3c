"""What several APIs share: the pieces of a chat-completions request, and rules for them."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any

from any2a.testing.apis.base import Json
from any2a.testing.request import ModelRequest


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def file_part(media_type: str, url: str) -> Json:
    if media_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"file_data": url}}


def tool_call(call_id: str, name: str, arguments: object) -> Json:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def tool_result(call_id: str, parts: Sequence[Json]) -> Json:
    return message("tool", parts) | {"tool_call_id": call_id}


def message(role: str, parts: Sequence[Json], calls: Sequence[Json] = ()) -> Json:
    content: str | list[Json] = list(parts)
    # The model's own text may come back in the chunks that it was streamed in.
    if {part["type"] for part in parts} == {"text"} and (len(parts) == 1 or role == "assistant"):
        content = "".join(part["text"] for part in parts)
    made = {"role": role, "content": None if content == [] else content}
    return made | {"tool_calls": list(calls)} if calls else made


def tool(name: str, description: str | None, schema: Json | None) -> Json:
    function = {"name": name, "description": description or "", "parameters": schema or {}}
    return {"type": "function", "function": function}


def chat_body(
    messages: list[Json], tools: list[Json], *, must_call: str | bool, schema: Json | None
) -> Json:
    """`must_call` is the tool that the model has to call, or true if it has to call any."""
    body: Json = {"messages": messages, "tools": tools}
    if must_call:
        named = {"type": "function", "function": {"name": must_call}}
        body["tool_choice"] = "required" if must_call is True else named
    if schema:
        body["response_format"] = {"type": "json_schema", "json_schema": {"schema": schema}}
    return body


def digest(value: object) -> bytes:
    return sha256(json.dumps(value, sort_keys=True).encode()).digest()[:12]


def check_unique(what: str, values: Iterable[str]) -> None:
    seen = set()
    for value in values:
        if value in seen:
            raise ValueError(f"Two {what} {value!r}.")
        seen.add(value)


def calls_of(request: ModelRequest) -> list[Json]:
    return [call for message in request.messages for call in message.get("tool_calls") or ()]


def check_tool_names(request: ModelRequest, pattern: str) -> None:
    offered = [tool["function"]["name"] for tool in request.chat_body.get("tools") or ()]
    for name in offered + [call["function"]["name"] for call in calls_of(request)]:
        if not re.fullmatch(pattern, name):
            raise ValueError(f"The tool name {name!r} does not match {pattern}.")
    check_unique("tools are named", offered)


def check_schemas(schemas: Mapping[str, Mapping[str, Any]]) -> None:
    for name, schema in schemas.items():
        if fault := _fault_in(json.dumps(schema)):
            raise ValueError(f"The tool {name!r}: JSON schema is invalid. {fault}")


@lru_cache(maxsize=256)
def _fault_in(schema: str) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError  # Slow to import.

    try:
        Draft202012Validator.check_schema(json.loads(schema))
    except SchemaError as error:
        return f"At {error.json_path}: {error.message}"
    return None


def check_calls_are_answered(request: ModelRequest) -> None:
    """The results of a message's calls come straight after it."""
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
