"""A process that is told to stop sends its callers elsewhere, and ends on time."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

import pytest

from any2a import Limits, to_a2a
from any2a.server.hosting import DrainingServer
from tests.server.bindings.sockets import posting, status_of
from tests.server.hosting.rigs import run_by
from tests.support import Process, Wire, eventually, message

LARGE = 8_000_000  # More than the kernel's buffers take.


def make_app():
    def agent(text):
        if text == "stuck":
            time.sleep(600)
        return "x" * LARGE

    return to_a2a(agent, limits=Limits(drain_seconds=0.2))


@asynccontextmanager
async def unread_stream(url, text):
    body = json.dumps({"message": message(text)}).encode()
    async with posting(url, "/message:stream", body) as reader:
        assert await status_of(reader) == 200
        if text == "large":
            await reader.readuntil(b"xxxx")
        yield


async def test_neither_an_unread_stream_nor_a_stuck_tool_keeps_uvicorn_alive():
    async with (
        Process(f"{__name__}:make_app", "--factory") as server,
        unread_stream(server.url, "large"),
        unread_stream(server.url, "stuck"),
    ):
        server.process.terminate()
        await asyncio.to_thread(server.process.wait, 30)  # A reader gets 60 s at other times.


async def test_our_own_server_hangs_up_on_an_unread_stream(caplog):
    server = DrainingServer(make_app(), log_config=None)
    async with run_by(server) as url, unread_stream(url, "large"):
        server.should_exit = True
        await eventually(lambda: not server.server_state.connections, seconds=12)
    assert "graceful shutdown exceeded" not in caplog.text


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [("POST", "/message:send", 503), ("GET", "/health", 503), ("GET", "/tasks", 200)],
)
async def test_a_draining_server_closes_each_connection(served, method, path, status):
    app = to_a2a(lambda text: text)
    wire = Wire(served(app))
    sent = {"json": {"message": message("a")}} if method == "POST" else {}
    assert "connection" not in (await wire.http(method, path, **sent)).headers
    await app.service.drain(0)
    sent = {"json": {"message": message("b")}} if method == "POST" else {}
    reply = await wire.http(method, path, **sent)
    assert (reply.status_code, reply.headers["connection"]) == (status, "close")
