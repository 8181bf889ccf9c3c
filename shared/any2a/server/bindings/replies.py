"""Writing an HTTP reply: one JSON value, or a stream of server-sent events."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from starlette.types import Receive, Send

from any2a.server.bindings.outbox import SMALL_BYTES, Outlet
from any2a.wire.parts import write_json

PING_SECONDS = 15

_STREAM_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-store",
    "x-accel-buffering": "no",
}


class ReplyWriter:
    """Writes in small pieces, so that a reader that has stopped shows, and holds no second copy."""

    def __init__(self, receive: Receive, send: Send, outlet: Outlet) -> None:
        self.headers: dict[str, str] = {}
        self.streaming = False
        self._receive, self._send, self._outlet = receive, send, outlet
        self._silent_since: float | None = None
        self._unsent = b""
        self._listening: asyncio.Task[None] | None = None
        self._pinging: asyncio.Task[None] | None = None

    async def whole(self, status: int, media_type: str, value: Any) -> None:
        body = write_json(value)
        del value
        await self._start(status, {"content-type": media_type, "content-length": str(len(body))})
        await self._write(body, last=True)

    async def event(self, value: Any, name: bytes = b"") -> None:
        data = b"%bdata: %b\n\n" % (name and b"event: %b\n" % name, write_json(value))
        del value
        self._silent_since = None
        if not self.streaming:
            self.streaming = True
            self._outlet.on_tick = self._keep_open
            await self._start(200, _STREAM_HEADERS)
        data, self._unsent = self._unsent + data, b""
        if self._outlet.is_ending and len(data) <= SMALL_BYTES:
            self._unsent = data  # A write costs more than making an event does.
            self._outlet.sent()
        else:
            await self._write(data)
        self._silent_since = time.monotonic()

    async def end_stream(self) -> None:
        self._silent_since = None
        await self._write(self._unsent, last=True)

    def close(self) -> None:
        self._outlet.on_tick = None  # Or only the cycle collector could free the two.
        for task in (self._listening, self._pinging):
            if task:
                task.cancel()

    async def _start(self, status: int, headers: Mapping[str, str]) -> None:
        pairs = [(k.lower().encode(), v.encode()) for k, v in {**headers, **self.headers}.items()]
        self._outlet.writing()
        await self._send({"type": "http.response.start", "status": status, "headers": pairs})

    async def _write(self, data: bytes, *, last: bool = False) -> None:
        self._outlet.writing()
        if self._pinging:
            await self._pinging
        for start in range(0, len(data) or 1, SMALL_BYTES):
            end = start + SMALL_BYTES
            more = end < len(data) or not last
            await self._send(
                {"type": "http.response.body", "body": data[start:end], "more_body": more}
            )
            self._outlet.writing()
        self._outlet.sent()

    def _keep_open(self) -> None:
        self._listening = self._listening or asyncio.create_task(self._end_on_disconnect())
        # Proxies close a stream that is silent for long.
        if self._silent_since and time.monotonic() - self._silent_since >= PING_SECONDS:
            self._silent_since = time.monotonic()
            if self._pinging is None or self._pinging.done():
                self._pinging = asyncio.create_task(self._ping())

    async def _ping(self) -> None:
        with suppress(OSError):
            await self._send(
                {"type": "http.response.body", "body": b": ping\n\n", "more_body": True}
            )

    async def _end_on_disconnect(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._outlet.hang_up()
