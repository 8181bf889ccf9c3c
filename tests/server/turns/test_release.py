"""A turn holds its caller's files and its state, so it must go as soon as it has ended."""

import asyncio
import gc
import weakref

import pytest

from any2a import current_turn
from any2a.adapter import contained_tasks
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
