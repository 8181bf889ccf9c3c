"""Callers that do not read their replies."""

import asyncio
import gc
import json
import weakref
from contextlib import AsyncExitStack
from contextvars import ContextVar

import pytest

from any2a import Limits
from any2a.server.bindings import outbox
from any2a.server.turns.live import LiveTask
from tests.server.bindings.sockets import posting, rest_of, status_of
from tests.support import Wire, answer, eventually, message, state, text_of

LARGE = 8_000_000  # More than the kernel's buffers take.


def writer(text):
    return "x" * int(text)


def asking(size):
    return json.dumps({"message": message(str(size))}).encode()


@pytest.fixture(autouse=True)
def quick_ticks(monkeypatch):
    monkeypatch.setattr(outbox, "TICK_SECONDS", 0.05)
    monkeypatch.setattr(outbox, "CROWDED_STALL_SECONDS", 0.5)


@pytest.mark.parametrize("path", ["/message:stream", "/message:send"])
async def test_unread_replies_make_way_for_a_caller_that_reads(served, caplog, path):
    server = served(writer, limits=Limits(pending_bytes=LARGE))
    async with AsyncExitStack() as idle:
        readers = [
            await idle.enter_async_context(posting(server.url, path, asking(LARGE)))
            for _ in range(2)
        ]
        assert answer(await Wire(server).send("3")) == "xxx"
        await eventually(lambda: caplog.text.count("Dropped a caller") == 2)
        assert [len(await rest_of(reader)) < LARGE for reader in readers] == [True, True]
    assert len(answer(await Wire(server).send(str(LARGE)))) == LARGE


async def test_a_slow_reader_is_left_alone_while_there_is_room(served, monkeypatch, caplog):
    ticks, tick = [], outbox.Outlet.tick
    monkeypatch.setattr(outbox.Outlet, "tick", lambda self: (ticks.append(1), tick(self)))
    server = served(writer)
    async with posting(server.url, "/message:send", asking(LARGE)) as reader:
        assert await status_of(reader) == 200
        ticks.clear()
        await eventually(lambda: len(ticks) > 15)
        await reader.readexactly(LARGE)
    assert "Dropped a caller" not in caplog.text


@pytest.mark.parametrize("streamed", [True, False])
async def test_a_reply_that_waits_for_room_keeps_no_copy_and_arrives_whole(
    served, monkeypatch, streamed
):
    monkeypatch.setattr(outbox, "CROWDED_STALL_SECONDS", 60)
    turns, begin = weakref.WeakSet(), LiveTask.__init__
    monkeypatch.setattr(
        LiveTask, "__init__", lambda *given: (turns.add(given[0]), begin(*given))[1]
    )
    answered = []

    def agent(text):
        answered.append(text)
        return writer(text)

    wire = Wire(served(agent, limits=Limits(pending_bytes=LARGE)))
    async with posting(wire.url, "/message:send", asking(LARGE)) as idle:
        await status_of(idle)
        earlier = set(turns)
        waiting = asyncio.create_task((wire.stream if streamed else wire.send)("100000"))
        await eventually(lambda: len(answered) == 2 and (gc.collect(), set(turns) == earlier)[1])
        assert not waiting.done()
        await idle.readexactly(LARGE)
    if streamed:
        *_, whole, ending = await waiting
        assert text_of(whole["artifactUpdate"]["artifact"]) == "x" * 100_000
        assert state(ending["statusUpdate"]) == "completed"
    else:
        assert answer(await waiting) == "x" * 100_000


async def test_room_goes_to_each_end_of_the_line_in_turn():
    shared, order = outbox.Outbox(LARGE), []

    async def reply(place):
        async with outbox.Outlet(shared) as outlet:
            await outlet.make_room(LARGE)
            order.append(place)
            await asyncio.sleep(0)

    await asyncio.gather(*map(reply, range(6)))

    assert order == [0, 1, 5, 2, 4, 3]


async def test_the_end_of_a_stream_is_one_write(served):
    async with posting(served(writer).url, "/message:stream", asking(3)) as reader:
        chunks = (await reader.readuntil(b"\r\n0\r\n\r\n")).split(b"\r\n")
    [last] = [chunk for chunk in chunks if b"TASK_STATE_COMPLETED" in chunk]
    assert b'"xxx"' in last


def test_each_outlet_ticks_in_its_own_context_on_any_loop():
    shared, caller = outbox.Outbox(LARGE), ContextVar("caller")

    async def first_tick(name):
        caller.set(name)
        seen = asyncio.Queue()
        async with outbox.Outlet(shared) as outlet, asyncio.timeout(10):
            outlet.on_tick = lambda: seen.put_nowait(caller.get())
            return await seen.get()

    async def two_callers():
        return await asyncio.gather(first_tick("Ada"), first_tick("Bo"))

    assert [asyncio.run(two_callers()) for _ in range(2)] == [["Ada", "Bo"]] * 2
