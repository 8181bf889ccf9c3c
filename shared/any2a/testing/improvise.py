"""What the model says when it has no script."""

import json
from collections.abc import Mapping
from typing import Any

from any2a.testing.request import ModelRequest
from any2a.testing.script import Call, Response

_SAMPLES = {"string": "text", "integer": 1, "number": 1.5, "boolean": True, "array": []}


def improvise(request: ModelRequest) -> Response:
    """Echo the last message, or fill in the schema if the request allows nothing else."""
    if schema := response_schema(request):
        return json.dumps(_sample(schema, schema))
    match request.chat_body.get("tool_choice"):
        case "required":
            # Frameworks that take structured output through a tool offer that tool last.
            name = list(request.tools)[-1]
        case {"function": {"name": name}}:
            pass
        case _:
            return " ".join(request.results) or f"You said: {request.prompt}"
    return Call(name, **_sample(request.tools[name], request.tools[name]) or {})


def response_schema(request: ModelRequest) -> Mapping[str, Any] | None:
    match request.chat_body.get("response_format"):
        case {"json_schema": {"schema": dict(schema)}}:
            return schema
    return None


def _sample(schema: Mapping[str, Any], root: Mapping[str, Any]) -> Any:
    match schema:
        case {"$ref": str(reference)}:
            return _sample(root["$defs"][reference.rpartition("/")[2]], root)
        case {"const": value} | {"enum": [value, *_]}:
            return value
        case {"anyOf": [*_, last]}:
            return _sample(last, root)
        case {"type": "object"}:
            fields = schema.get("properties", {})
            return {name: _sample(fields[name], root) for name in schema.get("required", ())}
    return _SAMPLES.get(str(schema.get("type")))
