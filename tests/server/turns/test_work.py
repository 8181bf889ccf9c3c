"""An adapter that reports through `as_events`, run by the server and read as a generator."""

import asyncio
import threading
from contextlib import aclosing

import pytest

from any2a import Answer, Delta, Factory, Limits, Progress
from any2a.adapter import Adapter, Profile, as_events, in_thread
from tests.support import Wire, answer, state, text_of


class Worker(Adapter):
    def __init__(self, work):
        self._work = work

    async def describe(self):
        return Profile(name="worker")

    def run(self, turn):
        return as_events(self._work)


@pytest.fixture(params=["awaited by the server", "read by a factory"])
def working(request, served):
    def start(work):
        adapter = Worker(work)
        return Wire(served(Factory(lambda: adapter) if "factory" in request.param else adapter))

    return start


async def test_events_from_any_thread_reach_the_caller_in_order(working):
    async def work(emit):
        emit(Delta("One"))
        await in_thread(emit, Progress("Counting."))
        await in_thread(emit, Delta(" lamp."))
        return Answer("One lamp.")

    _, *updates, _ = await working(work).stream("Go.")

    holders = [
        update.get("artifact") or update["status"]["message"]
        for event in updates
        for update in event.values()
    ]
    assert list(map(text_of, holders)) == ["One", "Counting.", " lamp.", "One lamp."]


async def test_a_cancel_reaches_the_work(working):
    began, cleaned_up = threading.Event(), threading.Event()

    async def work(emit):
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            cleaned_up.set()

    wire = working(work)
    task = await wire.start("Go.")
    assert await asyncio.to_thread(began.wait, 10)

    assert state(await wire.cancel(task)) == "canceled"
    assert await asyncio.to_thread(cleaned_up.wait, 10)


async def test_nothing_is_sent_of_a_turn_that_is_out_of_time(served):
    async def work(emit):
        emit(Delta("Early."))
        try:
            await asyncio.Event().wait()
        finally:
            emit(Delta("Late."))
            emit(Progress("Late."))

    events = await Wire(served(Worker(work), limits=Limits(turn_seconds=0.05))).stream("Go.")

    assert "Early." in str(events) and "Late." not in str(events)


async def gives_nothing(emit):
    pass


async def emits_text(emit):
    emit("One lamp.")
    return Answer("One lamp.")


async def exits(emit):
    raise SystemExit(1)


async def is_canceled_by_a_library(emit):
    asyncio.current_task().cancel()
    await asyncio.sleep(0)


@pytest.mark.parametrize("work", [gives_nothing, emits_text, exits, is_canceled_by_a_library])
async def test_work_that_goes_wrong_fails_its_task_and_is_logged(working, caplog, work):
    task = await working(work).send("Go.")

    assert (state(task), answer(task)) == ("failed", "")
    assert any(record.exc_info for record in caplog.records if record.name == "any2a")


async def test_a_cancel_that_the_work_never_awaits_still_ends_its_task(working):
    async def work(emit):
        asyncio.current_task().cancel()
        return Answer("One lamp.")

    assert state(await working(work).send("Go.")) == "failed"


async def test_events_can_be_closed_before_and_after_they_are_read():
    async def work(emit):
        emit(Delta("One"))
        return Answer("One")

    await as_events(work).aclose()
    async with aclosing(as_events(work)) as events:
        assert [event async for event in events] == [Delta("One"), Answer("One")]
