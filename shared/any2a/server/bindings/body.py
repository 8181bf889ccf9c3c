"""Reading a request's body, and refusing one that would be costly to parse."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

from a2a.utils.errors import InvalidParamsError
from pydantic import ValidationError
from pydantic_core import from_json
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from any2a._limits import Limits
from any2a.server.bindings.outbox import SMALL_BYTES
from any2a.server.errors import NotJson, Refusal
from any2a.server.messages.intake import MOST_PARTS, too_deep, too_many_values
from any2a.wire.parts import encodable

SILENCE_SECONDS = 30.0
_SLOWEST_BYTES_PER_SECOND = 16 * 1024

# What a request may have around its data. The exact limits are checked once it is parsed.
_ENVELOPE_VALUES = 10 * MOST_PARTS
_ENVELOPE_DEPTH = 6

# An empty list or object is one token, and the only one that has a group.
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\]},]|[\[{](\s*+[\]}])?', re.DOTALL)


class Body(NamedTuple):
    raw: bytes
    json: Any


class Uploads:
    """Counts one agent's large bodies, from their first byte until their requests are answered."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._held = 0

    def hold(self, size: int, held: ExitStack, counted: int = 0) -> int:
        """Count a body that has grown to `size` until `held` closes. Gives what is counted now."""
        if size <= SMALL_BYTES:
            return 0
        more = size - counted
        if self._held > counted and self._held + more > self._limits.pending_bytes:
            # Not closed, or a caller that is still sending would never see this.
            raise Refusal.for_now(
                "The agent holds too many large messages (Limits.pending_bytes).", close=False
            )
        self._held += more
        held.callback(self._release, more)
        return size

    def _release(self, size: int) -> None:
        self._held -= size

    async def read(self, headers: Mapping[str, str], receive: Receive, held: ExitStack) -> Body:
        limits = self._limits
        declared = headers.get("content-length", "")
        if declared.isdecimal() and int(declared) > limits.body_bytes:
            raise _too_large(limits)
        raw = await self._receive(receive, held)
        _check_shape(raw, limits)
        try:
            # Stricter than Python's parser, which lets in half characters that cannot be sent back.
            return Body(raw, from_json(raw) if raw and not raw.isspace() else None)
        except ValueError as error:
            raise NotJson(str(error)) from error

    async def _receive(self, receive: Receive, held: ExitStack) -> bytes:
        clock = asyncio.get_running_loop().time
        body, counted, due, more = bytearray(), 0, clock() + SILENCE_SECONDS, True
        try:
            async with asyncio.timeout_at(due) as patience:
                while more:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise ClientDisconnect
                    body += message.get("body", b"")
                    more = message.get("more_body", False)
                    if len(body) > self._limits.body_bytes:
                        raise _too_large(self._limits)
                    if len(body) - counted > SMALL_BYTES:
                        counted = self.hold(len(body), held, counted)
                        earned = due + len(body) / _SLOWEST_BYTES_PER_SECOND
                        patience.reschedule(min(earned, clock() + SILENCE_SECONDS))
            return bytes(body)
        except TimeoutError:
            why = "The request's body came too slowly. Send a large file as a URL."
            raise Refusal(408, why, {"Connection": "close"}) from None
        finally:
            body.clear()  # A refusal's traceback would keep it.


def unreadable(error: Exception) -> InvalidParamsError:
    """For a request that its parser has refused. The parser's words name the field."""
    why = str(error)
    if isinstance(error, ValidationError):
        problems = error.errors(include_url=False, include_input=False)[:3]
        why = " ".join(f"{'.'.join(map(str, p['loc']))}: {p['msg']}." for p in problems)
    return InvalidParamsError(f"The request cannot be read. {encodable(why[:500])}")


def check_part_count(params: Any) -> None:
    """Before parts are parsed, which in 0.3 takes a thousand times as long as counting them."""
    message = params.get("message") or params.get("request") if isinstance(params, dict) else None
    if isinstance(message, dict):
        for parts in (message.get("parts"), message.get("content")):
            check_parts(len(parts) if isinstance(parts, list) else 0)


def check_parts(count: int) -> None:
    if count > MOST_PARTS:
        raise InvalidParamsError(f"message.parts must hold from 1 to {MOST_PARTS} parts.")


def most_values(limits: Limits) -> int:
    return limits.data_values + _ENVELOPE_VALUES


def _too_large(limits: Limits) -> Refusal:
    return Refusal(
        413,
        f"The request is over {limits.body_bytes:,} bytes (Limits.body_bytes). "
        "Send a large file as a URL.",
    )


def _check_shape(body: bytes, limits: Limits) -> None:
    """Count values without building them, and stop at the limit."""
    most, deepest = most_values(limits), limits.data_depth + _ENVELOPE_DEPTH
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
