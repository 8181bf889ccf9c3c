"""The SDK's table of paused helpers is global, and each entry holds its turn."""

import asyncio

import pytest
from agents import agent_tool_state, function_tool

from any2a import Turn
from any2a.testing import Call
from any2a_openai_agents import OpenAIAgentsAdapter
from tests.support import eventually

HELPER, ORDER = Call("helper", input="Go."), Call("place_order", sku="LAMP")


@pytest.fixture
def entries():
    table = agent_tool_state._agent_tool_run_results_by_obj
    earlier = set(table)
    return lambda: set(table) - earlier


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_no_entry_outlasts_a_pause(make, model, host, place_order, ran, entries, depth):
    agent = make(place_order, name="buyer")
    for level in range(depth):
        agent = make(agent.as_tool("helper", ""), name=f"level {level}")
    model.play([*[HELPER] * depth, ORDER, ORDER, *["Done."] * (depth + 1)])
    desk, reply = host(agent), None

    for text in ("Restock.", "yes", "yes"):
        reply = desk.ask_sync(text, after=reply)
        assert not entries()

    assert (reply.text, ran) == ("Done.", ["order LAMP"] * 2)


@pytest.mark.parametrize("streamed", [False, True])
async def test_no_entry_outlasts_a_cancel(make, model, place_order, entries, streamed):
    @function_tool
    async def await_delivery() -> None:
        await asyncio.Event().wait()

    async def take_turn():
        return [event async for event in adapter.run(Turn(prompt="Restock.", streamed=streamed))]

    helper = make(place_order, name="buyer").as_tool("helper", "")
    adapter = OpenAIAgentsAdapter(make(helper, await_delivery))
    model.play([[HELPER, Call("await_delivery")], ORDER])
    earlier = asyncio.all_tasks()
    turn = asyncio.create_task(take_turn())
    await eventually(entries)

    turn.cancel()
    await eventually(lambda: asyncio.all_tasks() <= earlier)

    assert not entries()
