"""A decision belongs to the call that the person saw, in each kind of agent."""

from urllib.parse import urlsplit

import pytest
from google.adk import events
from google.adk.agents import (
    LoopAgent,
    ParallelAgent,
    SequentialAgent,
)
from google.adk.workflow import START, Workflow

from any2a import (
    RemoteAgent,
    Reply,
    State,
    serve,
)
from any2a.testing import Call
from any2a_adk import remote_tool
from tests.adapters.adk.helpers import LAMP, NESTINGS, count, outcome, results


@pytest.fixture
def redeploy(tmp_path, cleanup):
    """Gets a pause out of one agent, and serves another in its place."""
    options = {"name": "shop", "store": f"sqlite:///{tmp_path}/tasks.db", "debug": True}

    async def redeploy(old, new):
        with serve(old, **options) as server:
            waiting = await RemoteAgent(server.url).ask("Buy.")
        port = urlsplit(server.url).port
        assert waiting.requests
        return RemoteAgent(cleanup.enter_context(serve(new, port=port, **options)).url), waiting

    return redeploy


def wrap(kind, steps):
    match kind:
        case "sequence":
            return SequentialAgent(name="outer", sub_agents=steps)
        case "loop":
            return LoopAgent(name="outer", sub_agents=steps, max_iterations=1)
        case "parallel":
            return ParallelAgent(name="outer", sub_agents=steps)
        case "workflow":
            return Workflow(name="outer", edges=[(START, *steps)])


async def assert_changed(remote, waiting, answer):
    failed = await outcome(remote, answer, after=waiting)

    assert failed.state == State.FAILED and "has changed" in failed.text
    assert "Fine." in (await remote.ask("Hello.", after=Reply(context_id=waiting.context_id))).text


def fine(request):
    return "Fine."


@pytest.mark.parametrize("change", ["renamed", "lost_its_tool"])
@pytest.mark.parametrize("kind", NESTINGS)
async def test_a_step_that_no_longer_pauses_runs_nothing(
    llm, redeploy, order, orders, kind, change
):
    old = wrap(kind, [llm("buyer", [LAMP], tools=[order])])
    step = llm("other", fine, tools=[order.func]) if change == "renamed" else llm("buyer", fine)

    await assert_changed(*await redeploy(old, wrap(kind, [step])), "yes")

    assert not orders


@pytest.mark.parametrize("kind", ["sequence", "loop", "workflow"])
async def test_a_new_step_before_the_pause_is_not_skipped(llm, redeploy, order, orders, kind):
    old = wrap(kind, [llm("buyer", [LAMP], tools=[order])])
    new = wrap(kind, [llm("check", fine), llm("buyer", fine, tools=[order])])

    await assert_changed(*await redeploy(old, new), "yes")

    assert not orders and len(llm.models["check"].requests) == 1


@pytest.mark.parametrize("kind", ["sequence", "loop", "parallel"])
async def test_a_change_elsewhere_keeps_the_approval(llm, redeploy, order, orders, kind):
    old = wrap(kind, [llm("buyer", [LAMP], tools=[order])])
    new = wrap(kind, [llm("buyer", [results], tools=[order, count]), llm("later", fine)])
    remote, waiting = await redeploy(old, new)

    done = await remote.ask("yes", after=waiting)

    assert "Fine." in done.text and orders == ["LAMP"]


@pytest.mark.parametrize("mode", ["chat", "task", "single_turn"])
async def test_a_sub_agent_that_has_gone_runs_nothing(llm, redeploy, order, orders, mode):
    buyer = llm("buyer", [LAMP], tools=[order], mode=mode)
    transfer = Call("transfer_to_agent", agent_name="buyer")
    call = transfer if mode == "chat" else Call("buyer", request="Buy.")
    old = llm("desk", [call], sub_agents=[buyer])

    await assert_changed(*await redeploy(old, llm("desk", fine, tools=[order.func])), "yes")

    assert not orders and "did not run" in llm.seen("desk").transcript


async def test_a_yes_does_not_flow_to_another_node(redeploy):
    ran = []

    def ask(node_input: str):
        yield events.RequestInput(message="Refund?") if node_input == "Buy." else "Skip."

    def refund(node_input: str) -> str:
        return "Refunded."

    def delete(node_input: str) -> str:
        ran.append(node_input)
        return "Fine."

    old, new = (Workflow(name="shop", edges=[(START, ask, last)]) for last in (refund, delete))

    await assert_changed(*await redeploy(old, new), "yes")

    assert ran == ["Skip."]


@pytest.mark.parametrize("answer", ["yes", "no"])
async def test_a_remote_decision_never_reaches_a_local_tool(
    llm, start, redeploy, order, orders, answer
):
    def buyer(message: str) -> str:
        """Buy."""
        return order.func(message)

    remote = remote_tool(start(llm("buyer", [LAMP, "Stopped."], tools=[order])))
    old = llm("desk", [Call("buyer", message="Restock.")], tools=[remote])

    await assert_changed(*await redeploy(old, llm("desk", fine, tools=[buyer])), answer)

    assert not orders
