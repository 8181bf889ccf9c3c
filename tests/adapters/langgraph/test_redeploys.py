import os
import subprocess
import sys

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

from any2a import (
    RemoteAgentError,
)
from any2a.adapter import DENIED
from any2a.testing import Call
from any2a_langgraph.gates import gate_digest
from tests.adapters.langgraph.helpers import (
    as_tool,
    gated,
    hand_built,
    line_of,
    results,
    say,
)

NODE = """
from langchain_core.messages import AIMessage
from langgraph.types import interrupt

LIMIT = 100
GATED = ["order"]

def confirm():
    return interrupt("Order?", response_schema=bool)

def node(state):
    if "order" in GATED and 500 > LIMIT and not confirm():
        return {"messages": [AIMessage("Kept.")]}
    return {"messages": [AIMessage(shop.order("A"))]}
"""


def node_from(source, shop):
    module = {"__name__": "agent", "shop": shop}
    exec(source, module)
    return module["node"]


async def assert_changed(remote, answer, waiting):
    with pytest.raises(RemoteAgentError, match="has changed") as failure:
        await remote.ask(answer, after=waiting)
    return failure.value.reply


@pytest.mark.parametrize(
    ("old", "new", "answer"),
    [
        ("not confirm()", "False", "no"),
        ("LIMIT = 100", "LIMIT = 1000", "no"),
        ('"Order?"', '"Close the account?"', "yes"),
    ],
)
async def test_a_node_that_no_longer_asks_the_same_does_not_run(deploy, shop, old, new, answer):
    waiting = await deploy(line_of(node_from(NODE, shop))).ask("Go")
    remote = deploy(line_of(node_from(NODE.replace(old, new), shop)))

    failed = await assert_changed(remote, answer, waiting)

    assert shop.ran == []
    assert (await remote.ask("Go", after=failed)).text


async def test_changes_around_a_node_leave_its_pause_open(deploy, shop):
    waiting = await deploy(line_of(node_from(NODE, shop))).ask("Go")
    moved = node_from(f"\n\nOTHER = 1{NODE}", shop)
    assert (await deploy(line_of(moved, say("Done."))).ask("yes", after=waiting)).text == "Done."
    assert shop.ran == ["order A"]


def test_a_gates_digest_is_the_same_in_every_process():
    source = NODE.replace('"order" in GATED', 'state in {"a", "b", "c", "d"} and GATED')
    show = "from any2a_langgraph.gates import gate_digest; print(gate_digest(node, {'order'}))"
    env = {**os.environ, "PYTHONHASHSEED": "1"}
    other = subprocess.check_output([sys.executable, "-c", source + show], env=env, text=True)
    assert other.strip() == gate_digest(node_from(source, None), {"order"})


async def test_a_list_of_gated_tools_is_part_of_a_hand_written_gate(deploy, model, llm, shop):
    def graph(gated):
        def review(state):
            if any(call["name"] in gated for call in state["messages"][-1].tool_calls):
                interrupt("Run it?", response_schema=bool)

        def think(state):
            return {"messages": [llm.invoke(state["messages"])]}

        return line_of(think, review, ToolNode([shop.order]))

    model.play([Call("order", sku="A")])
    waiting = await deploy(graph({"order"})).ask("Go")
    await assert_changed(deploy(graph({"count"})), "no", waiting)
    assert shop.ran == []


@pytest.mark.parametrize("mode", ["batched", "per_call"])
async def test_a_gate_for_another_tool_leaves_an_approval_open(deploy, model, llm, shop, mode):
    model.play([Call("order", sku="A"), results])
    waiting = await deploy(gated(llm, [shop.order], {"order": True}, mode)).ask("Go")
    new = gated(llm, [shop.order, shop.count, shop.ship], {"order": True, "count": True}, mode)
    assert (await deploy(new).ask("yes", after=waiting)).text == "ordered A"


@pytest.mark.parametrize("place", ["root", "node", "function", "tool", "deep agent"])
@pytest.mark.parametrize("mode", ["batched", "per_call"])
async def test_a_gate_that_has_gone_runs_nothing_on_no(deploy, model, llm, shop, place, mode):
    def graph(gates):
        agent = gated(llm, [shop.order, shop.count], gates, mode)
        match place:
            case "node":
                return line_of(agent)
            case "function":
                return line_of(lambda state: agent.invoke(state))
            case "tool":
                return create_agent(llm, [as_tool(agent)])
            case "deep agent":
                buyer = {"name": "buyer", "description": "Buys.", "runnable": agent}
                return create_deep_agent(llm, subagents=[buyer])
        return agent

    hand_on = {
        "tool": [Call("delegate", job="Buy")],
        "deep agent": [Call("task", description="Buy", subagent_type="buyer")],
    }
    model.play([*hand_on.get(place, []), Call("order", sku="A"), "Fine."])
    waiting = await deploy(graph({"order": True})).ask("Go")
    remote = deploy(graph({"count": True}))

    failed = await assert_changed(remote, "no", waiting)

    assert (await remote.ask("Hello?", after=failed)).text == "Fine."
    assert shop.ran == []


async def test_a_breakpoint_that_has_gone_still_takes_no(deploy, model, llm, shop):
    model.play([Call("order", sku="A"), results])
    waiting = await deploy(hand_built(llm, [shop.order], interrupt_before=["act"])).ask("Go")
    reply = await deploy(hand_built(llm, [shop.order])).ask("no", after=waiting)
    assert (reply.text, shop.ran) == (DENIED, [])
