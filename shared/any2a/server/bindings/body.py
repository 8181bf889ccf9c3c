"""Reading a request's body, and refusing one that would be costly to parse."""

import re
from typing import Any

from pydantic_core import from_json
from starlette.requests import Request

from any2a._limits import Limits
from any2a.server.errors import NotJson, Refusal
from any2a.server.messages.intake import MOST_PARTS, too_deep, too_many_values

# What a request may have around its data. The exact limits are checked once it is parsed.
_ENVELOPE_VALUES = 10 * MOST_PARTS
_ENVELOPE_DEPTH = 6

# An empty list or object is one token, and the only one that has a group.
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\]},]|[\[{](\s*+[\]}])?', re.DOTALL)


async def read_body(request: Request, limits: Limits) -> tuple[bytes, Any]:
    """The body, and the JSON in it."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limits.body_bytes:
        raise _too_large(limits)
    chunks, size = [], 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limits.body_bytes:
            raise _too_large(limits)
        chunks.append(chunk)
    body = b"".join(chunks)
    chunks.clear()
    _check_shape(body, limits)
    try:
        # Stricter than a2a-sdk's parser, which lets in half characters that it cannot send back.
        return body, from_json(body.strip() or b"null")
    except ValueError as error:
        raise NotJson(str(error)) from error


def _too_large(limits: Limits) -> Refusal:
    return Refusal(
        413,
        f"The request is over {limits.body_bytes:,} bytes (Limits.body_bytes). "
        "Send a large file as a URL.",
    )


def _check_shape(body: bytes, limits: Limits) -> None:
    """Count values without building them, and stop at the limit."""
    most, deepest = limits.data_values + _ENVELOPE_VALUES, limits.data_depth + _ENVELOPE_DEPTH
    if len(body) < most and body.count(b"[") + body.count(b"{") <= deepest:
        return
    values = depth = 0
    for tokens, token in enumerate(_TOKEN.finditer(body)):
        first = body[token.start()]
        if first in b"[{":
            if depth >= deepest:
                raise Refusal(413, too_deep(limits.data_depth))
            if not token.lastindex:
                depth += 1
                values += 1  # Its first value has no comma before it.
        elif first in b"]}":
            depth -= 1
        elif first in b",":
            values += 1
        # In valid JSON no value takes more than four tokens.
        if values > most or tokens > 4 * most:
            raise Refusal(413, too_many_values(limits.data_values))
