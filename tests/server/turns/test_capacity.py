"""Places for turns, and the bytes that turns hold."""

import asyncio

import pytest

from any2a import Limits, RemoteTool, Turn
from tests.support import RpcError, Wire, answer, eventually, state


async def test_callers_who_fill_an_agent_do_not_block_calls_back_to_it(served):
    tools, arrived = {}, []

    async def a(text: str) -> str:
        if text == "back":
            return "from a"
        arrived.append(text)
        await eventually(lambda: len(arrived) == 3)
        return (await tools["b"].call("forth")).text

    async def b(text: str) -> str:
        return (await tools["a"].call("back")).text

    servers = {agent.__name__: served(agent, limits=Limits(running_turns=3)) for agent in (a, b)}
    tools |= {name: RemoteTool(server.url) for name, server in servers.items()}

    tasks = await asyncio.gather(*(Wire(servers["a"]).send("go") for _ in range(3)))

    assert [answer(task) for task in tasks] == ["from a"] * 3


async def test_a_lent_place_is_not_for_new_callers(served, clerk):
    far, started = RemoteTool(served(clerk.clerk).url), []

    async def front(text: str) -> str:
        started.append(text)
        return (await far.call(text)).text

    wire = Wire(served(front, limits=Limits(running_turns=1)))
    await wire.start("hold")
    await eventually(clerk.notes)
    second = await wire.start("a")
    await wire.get(second)
    assert started == ["hold"]

    clerk.release()
    assert answer(await wire.settled(second)) == "a"


async def test_loaded_states_count_as_pending_bytes(served, clerk, store):
    async def hoarder(turn: Turn) -> str:
        turn.save(b"x" * 6000)
        if turn.text == "hold":
            await clerk.hold("")
        return "kept"

    wire = Wire(served(hoarder, store=store, limits=Limits(pending_bytes=10_000)))
    one, two = await wire.send("a"), await wire.send("a")
    held = await wire.start("hold", after=one)

    with pytest.raises(RpcError, match=r"Limits\.pending_bytes"):
        await wire.send("a", after=two)

    clerk.release()
    await wire.settled(held)
    assert state(await wire.send("a", after=two)) == "completed"
