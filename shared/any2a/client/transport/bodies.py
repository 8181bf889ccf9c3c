"""Response bodies, checked before a2a-sdk parses them."""

import asyncio
import re
from collections.abc import AsyncIterator

import httpx

from any2a.client.errors import RemoteAgentError
from any2a.client.messages.dialects.repairs import repaired

MAX_VALUES = 200_000
"""JSON values in one event or response. Protobuf takes seconds to parse many more."""

RPC_METHOD = "any2a.method"
"""The httpx request extension that marks a call of the client's: its JSON-RPC method, or ""."""

_EVENT_END = re.compile(rb"\n\n|\r\n\r\n|\r\r")
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_BYTES_BETWEEN_YIELDS = 2**14


class CheckedBody(httpx.AsyncByteStream):
    """Passes on a body, or each event of a stream, once it is whole and within the limits."""

    def __init__(self, response: httpx.Response, *, limit: int, too_large: str) -> None:
        assert isinstance(response.stream, httpx.AsyncByteStream)
        self._body = response.stream
        self._host = response.url.netloc.decode()
        self._has_events = "text/event-stream" in response.headers.get("content-type", "").lower()
        method = response.request.extensions.get(RPC_METHOD)
        self._version = None if method is None else response.request.headers.get("a2a-version")
        self._is_event = self._has_events or method == "SendMessage"
        self._limit = limit
        self._too_large = too_large

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size, parsed, pending = 0, 0, bytearray()
        async for chunk in self._body:
            size += len(chunk)
            if size > self._limit:
                raise RemoteAgentError(self._too_large)
            searched = max(0, len(pending) - 3)
            pending += chunk
            while self._has_events and (end := _EVENT_END.search(pending, searched)):
                event = bytes(pending[: end.end()])
                del pending[: end.end()]
                searched = 0
                yield self._checked(event)
                # Events that have already arrived would be parsed with no turn for other calls.
                if (parsed := parsed + len(event)) > _BYTES_BETWEEN_YIELDS:
                    parsed = 0
                    await asyncio.sleep(0)
        yield self._checked(bytes(pending))

    async def aclose(self) -> None:
        await self._body.aclose()

    def _checked(self, payload: bytes) -> bytes:
        if _values(payload) > MAX_VALUES and _values(_STRING.sub(b"", payload)) > MAX_VALUES:
            raise RemoteAgentError(
                f"{self._host} sent more than {MAX_VALUES:,} JSON values at once. "
                "An agent should send data of that size as a file."
            )
        return repaired(payload, version=self._version, is_event=self._is_event)


def _values(payload: bytes) -> int:
    return sum(payload.count(mark) for mark in (b",", b"[", b"{"))
