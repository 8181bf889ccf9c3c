"""A turn holds its caller's files and its state, so it must go as soon as it has ended."""

import asyncio
import gc
import weakref

import pytest

from any2a import File, current_turn
from any2a.adapter import contained_tasks
from any2a.server.turns import garbage
from tests.support import Wire, eventually


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


async def streams():
    yield "Done."


async def cancels_a_task():
    with contained_tasks():
        task = asyncio.create_task(asyncio.Event().wait())
    await asyncio.sleep(0)
    task.cancel()
    yield "Done."


@pytest.mark.parametrize("work", [streams, cancels_a_task])
async def test_a_turn_is_freed_without_the_cycle_collector(served, no_collector, work):
    turns = []

    async def agent(text):
        turns.append(weakref.ref(current_turn()))
        async for piece in work():
            yield piece

    wire = Wire(served(agent))
    await wire.send("The first turn starts the server's own tasks.")
    await wire.stream("Go.")

    await eventually(lambda: turns[1]() is None)


@pytest.fixture
def no_collection_by_count():
    thresholds = gc.get_threshold()
    gc.set_threshold(0)
    yield
    gc.set_threshold(*thresholds)


@pytest.mark.parametrize("large", ["message", "state", "file"])
async def test_turns_left_in_cycles_are_collected_once_they_add_up(
    served, monkeypatch, no_collection_by_count, large
):
    monkeypatch.setattr(garbage, "COLLECT_AFTER_BYTES", 350_000)
    turns, load = [], "x" * 100_000

    async def agent(text):
        cycle = [turn := current_turn()]
        cycle.append(cycle)
        turns.append(weakref.ref(turn))
        if large == "state":
            turn.save(load.encode())
        elif large == "file":
            turn.attach(File("plan.txt", load.encode()))
        return "Done."

    wire, text = Wire(served(agent)), load if large == "message" else "Go."
    for _ in range(3):
        await wire.send(text)
    assert all(turn() for turn in turns)

    await wire.send(text)

    await eventually(lambda: turns[1]() is None)


def test_a_collector_that_the_host_turned_off_stays_off(no_collector):
    before = gc.get_stats()

    garbage.Garbage().add(garbage.COLLECT_AFTER_BYTES)

    assert gc.get_stats() == before
