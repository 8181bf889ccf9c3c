"""What a store keeps, and for how long."""

import asyncio

import pytest

from any2a import Limits, Turn
from tests.support import RpcError, Wire, answer, eventually, said, state


async def is_gone(wire, task):
    try:
        await wire.get(task)
    except RpcError as error:
        return "may also have expired" in str(error)
    return False


async def test_only_the_newest_tasks_are_kept_but_never_a_running_one(served, clerk, store):
    # The lifetime sets how often a SQL store is pruned.
    limits = Limits(tasks=3, conversation_seconds=1)
    wire = Wire(served(clerk.clerk, store=store, limits=limits))
    running = await wire.start("hold")
    waiting, done, *_ = [await wire.send(text) for text in ("order", "a", "b", "c")]
    newest = await wire.send("d")
    await eventually(lambda: is_gone(wire, done))
    # Only the memory store spares what waits: it is small enough for one caller to fill.
    assert await is_gone(wire, waiting) == bool(store)
    assert state(await wire.get(newest)) == "completed"
    clerk.release()
    assert state(await wire.settled(running)) == "completed"


async def test_tasks_are_kept_only_so_long(served, clerk, store):
    wire = Wire(served(clerk.clerk, store=store, limits=Limits(task_seconds=0.5)))
    task = await wire.send("a", messageId="m")
    await eventually(lambda: is_gone(wire, task))
    assert answer(await wire.send("b", after=task, messageId="m")) == "a | b"


@pytest.mark.parametrize(
    "limits", [Limits(conversation_seconds=0.5), Limits(conversations=1, task_seconds=20)]
)
async def test_answering_a_task_whose_conversation_has_expired_says_so(
    served, clerk, store, limits
):
    server = served(clerk.clerk, store=store, limits=limits)
    wire = Wire(server)
    task = await wire.send("order chairs")
    await wire.send("another conversation")
    # To look would keep it alive, so this waits for two rounds of pruning.
    await asyncio.sleep(1.5 if limits.conversations > 1 else 0)
    if store:
        served(clerk.clerk, store=store, limits=limits)  # A start prunes at once.
        await asyncio.sleep(1)

    expired = await wire.send("yes", after=task)
    assert (state(expired), "conversation has expired" in said(expired)) == ("failed", True)
    assert "ran order chairs" not in clerk.notes()


async def test_the_memory_store_is_bounded_in_bytes(served):
    wire = Wire(served(lambda text: text * 100_000, limits=Limits(memory_bytes=250_000)))
    tasks = [await wire.send(letter) for letter in "abc"]
    assert [await is_gone(wire, task) for task in tasks] == [True, False, False]


async def test_a_flood_does_not_flush_a_waiting_approval_and_is_logged(served, clerk, caplog):
    wire = Wire(served(clerk.clerk, limits=Limits(memory_bytes=200_000)))
    waiting = await wire.send("order chairs")
    flood = [await wire.send("x" * 20_000) for _ in range(10)]
    assert await is_gone(wire, flood[0])
    assert state(await wire.send("yes", after=waiting)) == "completed"
    assert caplog.text.count("The memory store is full") == 1


async def test_a_message_that_would_pass_a_conversation_s_cap_is_refused(served, clerk, store):
    wire = Wire(served(clerk.clerk, store=store, limits=Limits(conversation_bytes=1000)))
    first = await wire.send("x" * 600)
    refused = await wire.send("y" * 600, after=first)
    assert (state(refused), "Limits.conversation_bytes" in said(refused)) == ("failed", True)
    assert answer(await wire.send("z", after=first)) == "x" * 600 + " | z"


async def test_a_turn_that_saves_far_more_than_the_cap_leaves_the_state_as_it_was(served, store):
    def hoarder(turn: Turn) -> str:
        before = turn.load(len)
        turn.save(b"x" * int(turn.text))
        return str(before)

    wire = Wire(served(hoarder, store=store, limits=Limits(conversation_bytes=1000)))
    first = await wire.send("10")
    assert "Limits.conversation_bytes" in said(await wire.send("5000", after=first))
    assert answer(await wire.send("20", after=first)) == "10"
