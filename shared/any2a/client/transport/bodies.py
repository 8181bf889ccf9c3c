"""Response bodies, checked before a2a-sdk parses them."""

import json
import re
from collections.abc import AsyncIterator
from typing import Any

import httpx

from any2a.client.errors import RemoteAgentError

MAX_VALUES = 200_000
"""JSON values in one event or response. Protobuf takes seconds to parse many more."""

_EVENT_END = re.compile(rb"\n\n|\r\n\r\n|\r\r")
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_ZONELESS_TIMESTAMP = re.compile(rb'"timestamp": ?"[\d-]{10}[T ][\d:.]{8,18}"')


class CheckedBody(httpx.AsyncByteStream):
    """Passes on a body, or each event of a stream, once it is whole and within the limits."""

    def __init__(self, response: httpx.Response, *, limit: int, too_large: str) -> None:
        assert isinstance(response.stream, httpx.AsyncByteStream)
        self._body = response.stream
        self._host = response.url.netloc.decode()
        self._has_events = "text/event-stream" in response.headers.get("content-type", "").lower()
        self._limit = limit
        self._too_large = too_large

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size, pending = 0, bytearray()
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
        yield self._checked(bytes(pending))

    async def aclose(self) -> None:
        await self._body.aclose()

    def _checked(self, payload: bytes) -> bytes:
        if _values(payload) > MAX_VALUES and _values(_STRING.sub(b"", payload)) > MAX_VALUES:
            raise RemoteAgentError(
                f"{self._host} sent more than {MAX_VALUES:,} JSON values at once. "
                "An agent should send data of that size as a file."
            )
        return _without_timestamps(payload) if _ZONELESS_TIMESTAMP.search(payload) else payload


def _values(payload: bytes) -> int:
    return sum(payload.count(mark) for mark in (b",", b"[", b"{"))


def _without_timestamps(payload: bytes) -> bytes:
    """fasta2a's status times have no zone, and protobuf refuses the whole task for that."""
    start, end = payload.find(b"{"), payload.rfind(b"}") + 1
    try:
        document = json.loads(payload[start:end])
    except ValueError:
        return payload
    _drop_timestamp(document)
    return payload[:start] + json.dumps(document).encode() + payload[end:]


def _drop_timestamp(holder: Any) -> None:
    match holder:
        case {"status": dict(status)}:
            status.pop("timestamp", None)
        case {"result": inner} | {"task": inner} | {"statusUpdate": inner}:
            _drop_timestamp(inner)
