import asyncio
import threading

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph

from any2a import State
from any2a.adapter import INTERRUPTED
from any2a.testing import Call, Hold
from tests.adapters.langgraph.helpers import gated, hand_built, line_of, results, say


class Stall:
    """Never ends the first time."""

    def __init__(self):
        self.reached = threading.Event()
        self.runs = 0

    async def pay(self) -> str:
        """Pay the supplier."""
        self.runs += 1
        if self.runs == 1:
            self.reached.set()
            await asyncio.Event().wait()
        return "Paid."

    async def node(self, state):
        return say(await self.pay())(state)


@pytest.fixture
def stall():
    return Stall()


@pytest.fixture
def recovered(deploy, stall):
    """The reply to a turn whose server is replaced once it stalls."""

    async def recovered(agent, text="Go"):
        job = await deploy(agent, durable=True).submit(text)
        assert await asyncio.to_thread(stall.reached.wait, 60)
        return await deploy(agent, durable=True).wait(job)

    return recovered


@pytest.mark.parametrize("saver", [None, InMemorySaver()], ids=["own", "owners"])
async def test_only_the_node_that_was_running_starts_again(recovered, stall, shop, saver):
    def order(state):
        return say(shop.order(state["messages"][0].text))(state)

    reply = await recovered(line_of(order, line_of(order, stall.node), checkpointer=saver), "A")
    assert (reply.text, stall.runs, shop.ran) == ("Paid.", 2, ["order A"] * 2)


async def test_an_entrypoints_finished_task_does_not_run_again(recovered, stall, shop):
    @entrypoint()
    async def flow(sku: str):
        return f"{await task(shop.order)(sku)} {await task(stall.pay)()}"

    assert ((await recovered(flow, "A")).text, shop.ran) == ("ordered A Paid.", ["order A"])


@pytest.mark.parametrize("saver", [None, InMemorySaver()], ids=["own", "owners"])
async def test_a_hand_built_tool_node_repeats_no_call(recovered, stall, model, llm, shop, saver):
    model.play([Call("order", sku="A"), Call("pay"), "Done."])
    reply = await recovered(hand_built(llm, [shop.order, stall.pay], checkpointer=saver))
    assert (reply.text, model.requests[-1].texts("tool")) == ("Done.", ["ordered A", INTERRUPTED])
    assert (shop.ran, stall.runs, model.requests[-1].texts("user")) == (["order A"], 1, ["Go"])


async def test_an_agent_in_a_sync_node_keeps_its_finished_tools(deploy, model, llm, shop):
    hold, agent = Hold(), create_agent(llm, [shop.order])
    graph = line_of(lambda state: agent.invoke(state))
    model.play([Call("order", sku="A"), [hold], results])
    job = await deploy(graph, durable=True).submit("Go")
    assert await asyncio.to_thread(hold.reached.wait, 60)
    remote = deploy(graph, durable=True)
    hold.release()
    assert ((await remote.wait(job)).text, shop.ran) == ("ordered A", ["order A"])


async def test_sync_code_on_the_servers_loop_does_not_stall_a_durable_turn(deploy):
    inner = line_of(say("One."), say("Two."))

    async def careless(state):
        return inner.invoke(state)

    assert (await deploy(line_of(careless), durable=True).ask("Go")).text == "Two."


async def test_a_breakpoint_is_not_passed_by_a_recovery(deploy, stall, shop):
    async def slow(state):
        await stall.pay()

    def publish(state):
        return say(shop.order("POST"))(state)

    graph = StateGraph(MessagesState).add_node("slow", line_of(say("A"), say("B"), say("C"), slow))
    graph.add_node("gated", line_of(publish, interrupt_before=["step0"]))
    graph = graph.add_edge(START, "slow").add_edge(START, "gated").compile()
    job = await deploy(graph, durable=True).submit("Go")
    assert await asyncio.to_thread(stall.reached.wait, 60)
    remote = deploy(graph, durable=True)
    reply = await remote.wait(job)
    assert ([request.tool for request in reply.requests], shop.ran) == (["step0"], [])
    assert (await remote.ask("yes", after=reply)).state == State.COMPLETED
    assert shop.ran == ["order POST"]


@pytest.mark.parametrize("gate", ["breakpoint", "hand-built", "batched", "per_call"])
async def test_decisions_hold_in_the_next_process(deploy, stall, model, llm, shop, gate):
    async def pay(sku: str) -> str:
        """Pay, after the order."""
        await ordered.wait()
        return await stall.pay()

    async def order(sku: str) -> str:
        """Order an item."""
        ordered.set()
        return shop.order(sku)

    ordered, tools = asyncio.Event(), [order, pay]
    if gate == "breakpoint":
        agent = create_agent(llm, tools, interrupt_before=["tools"])
    elif gate == "hand-built":
        agent = hand_built(llm, tools, interrupt_before=["act"])
    else:
        agent = gated(llm, tools, {"order": True, "pay": True}, gate)
    model.play([[Call("order", sku="A"), Call("order", sku="B"), Call("pay", sku="A")], "Done."])
    remote = deploy(agent, durable=True)
    waiting = await remote.ask("Go")
    answers = {each.id: each.arguments["sku"] == "A" for each in waiting.requests}
    job = await remote.submit(answers=answers, after=waiting)
    assert await asyncio.to_thread(stall.reached.wait, 60)

    assert (await deploy(agent, durable=True).wait(job)).text == "Done."
    assert (shop.ran, stall.runs) == (["order A"], 1)
    assert INTERRUPTED in model.requests[-1].results


async def test_a_subgraph_that_keeps_no_checkpoints_is_served_but_not_durably(deploy, caplog):
    graph = line_of(line_of(say("Hi."), checkpointer=False))
    assert (await deploy(graph).ask("Go")).text == "Hi."
    with pytest.raises((TypeError, ValueError), match="durable"):
        deploy(graph, durable=True)
