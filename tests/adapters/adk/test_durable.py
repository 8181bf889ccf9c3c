"""Durable turns in the kinds of agent that the contract does not build."""

import asyncio
from contextlib import ExitStack
from threading import Event

import pytest
from google.adk.agents import SequentialAgent
from google.adk.integrations.openai import OpenAILlm
from google.adk.sessions import InMemorySessionService
from google.adk.tools import AgentTool, LongRunningFunctionTool, ToolContext
from google.adk.workflow import START, Workflow
from openai import AsyncOpenAI

from any2a import Answer, Limits, RemoteAgent, RemoteAgentError, State, serve
from any2a.adapter import INTERRUPTED
from any2a.testing import Call, Hold
from any2a_adk import AdkAdapter, remote_agent
from tests.adapters.adk.helpers import (
    NESTINGS,
    PATIENCE,
    PIPELINES,
    desk_before,
    nested,
    requests_by_agent,
    results,
)


@pytest.fixture
def redeploy(tmp_path):
    """Begins a turn, stops its server once `reached` is set, and has the next one finish it."""
    options = {"store": f"sqlite:///{tmp_path}/agents.db", "limits": Limits(drain_seconds=0)}

    def redeploy(agent, reached, then=lambda: None):
        with serve(agent, durable=True, debug=True, **options) as old:
            job = RemoteAgent(old.url).submit_sync("Go.")
            assert reached.wait(PATIENCE)
        then()
        new = servers.enter_context(serve(agent, durable=True, debug=True, **options))
        return RemoteAgent(new.url, timeout=PATIENCE).wait_sync(job.task_id)

    with ExitStack() as servers:
        yield redeploy


class Bank:
    def __init__(self):
        self.runs, self.reached, self.checked = [], Event(), Event()

    def check(self, tool_context: ToolContext) -> str:
        """Check the balance."""
        self.runs.append("check")
        tool_context.state["balance"] = 5
        return "Checked"

    async def pay(self) -> str:
        """Pay."""
        self.runs.append("pay")
        self.reached.set()
        await asyncio.Event().wait()


def fresh(url):
    """A model that keeps no connection, as none outlives its server's event loop."""
    headers = {"Connection": "close"}
    return OpenAILlm(client=AsyncOpenAI(base_url=url, api_key="test", default_headers=headers))


@pytest.mark.parametrize("kind", ["transfer", "single_turn", *NESTINGS])
def test_a_turn_goes_on_inside_any_agent(llm, redeploy, kind):
    bank = Bank()
    mode = {"mode": kind} if kind == "single_turn" else {}
    script = [Call("check"), Call("pay"), "Unsure."]
    agent = clerk = llm("clerk", script, on=fresh, tools=[bank.check, bank.pay], **mode)
    if kind == "transfer":
        script = [Call("transfer_to_agent", agent_name="clerk")]
        agent = llm("desk", script, on=fresh, sub_agents=[clerk])
    elif mode:
        script = [Call("clerk", request="Pay."), results]
        agent = llm("desk", script, on=fresh, sub_agents=[clerk])
    else:
        agent = nested(kind, clerk, llm)

    reply = redeploy(agent, bank.reached)

    assert ("After." if kind in NESTINGS else "Unsure.") in reply.text
    assert len(llm.seen("clerk").texts("user")) == len(set(llm.seen("clerk").texts("user")))
    checked, paid = llm.seen("clerk").texts("tool")
    assert (bank.runs, "Checked" in checked, INTERRUPTED in paid) == (["check", "pay"], True, True)


@pytest.mark.parametrize("kind", PIPELINES)
def test_a_turn_goes_on_inside_steps_that_a_model_transferred_to(llm, redeploy, kind):
    bank = Bank()
    script = [Call("check"), Call("pay"), "Unsure."]
    clerk = llm("clerk", script, on=fresh, tools=[bank.check, bank.pay])

    reply = redeploy(desk_before(kind, clerk, llm, on=fresh), bank.reached)

    assert (reply.text, bank.runs) == ("After.", ["check", "pay"])
    assert requests_by_agent(llm) == {"desk": 1, "first": 1, "clerk": 3, "after": 1}


def test_a_turn_that_adk_cannot_go_on_with_runs_no_later_step(llm, redeploy):
    bank = Bank()
    clerk = llm("clerk", [Call("pay")], on=fresh, tools=[bank.pay])
    steps = SequentialAgent(name="steps", sub_agents=[clerk])

    with pytest.raises(RemoteAgentError, match="inside steps, so nothing more has run"):
        redeploy(nested("workflow", steps, llm), bank.reached)

    assert (bank.runs, llm.models["after"].requests) == (["pay"], [])


def test_a_node_that_was_waiting_for_its_model_sees_its_finished_calls(llm, redeploy):
    bank, hold = Bank(), Hold()
    clerk = llm("clerk", [Call("check"), [hold], results], on=fresh, tools=[bank.check])

    reply = redeploy(Workflow(name="outer", edges=[(START, clerk)]), hold.reached)

    assert "Checked" in reply.text and bank.runs == ["check"]
    assert [message["role"] for message in llm.seen("clerk").messages][-3:] == [
        "user",
        "assistant",
        "tool",
    ]


def test_a_call_that_finished_beside_a_running_one_keeps_its_result_and_state(llm, redeploy):
    bank = Bank()

    async def pay() -> str:
        """Pay."""
        assert await asyncio.to_thread(bank.checked.wait, PATIENCE)
        await bank.pay()

    clerk = llm(
        "clerk",
        [[Call("check"), Call("pay")], results],
        on=fresh,
        instruction="Balance: {balance?}",
        tools=[bank.check, pay],
        after_tool_callback=lambda **_: bank.checked.set(),
    )

    reply = redeploy(clerk, bank.reached)

    assert "Checked" in reply.text and INTERRUPTED in reply.text
    assert bank.runs == ["check", "pay"] and "Balance: 5" in llm.seen("clerk").transcript


def test_an_agent_that_is_a_tool_is_one_call(llm, redeploy):
    bank = Bank()
    clerk = llm("clerk", [Call("pay")], tools=[bank.pay])
    desk = llm("desk", [Call("clerk", request="Pay."), results], on=fresh, tools=[AgentTool(clerk)])

    assert INTERRUPTED in redeploy(desk, bank.reached).text
    assert bank.runs == ["pay"]


@pytest.mark.parametrize(("output", "times"), [("Booked", 1), (None, 2)])
def test_a_node_that_finished_runs_again_only_if_it_had_no_output(llm, redeploy, output, times):
    runs, hold = [], Hold()

    def book():
        runs.append("book")
        return output

    writer = llm("writer", [[hold], "Written."], on=fresh)
    workflow = Workflow(name="books", edges=[(START, book, writer)])

    assert (redeploy(workflow, hold.reached).text, runs) == ("Written.", ["book"] * times)


def test_a_turn_goes_on_from_the_owners_session_service(llm, redeploy):
    bank = Bank()
    script = [Call("check"), Call("pay"), results]
    clerk = llm("clerk", script, on=fresh, tools=[bank.check, bank.pay])

    reply = redeploy(AdkAdapter(clerk, session_service=InMemorySessionService()), bank.reached)

    assert INTERRUPTED in reply.text and bank.runs == ["check", "pay"]
    assert llm.seen("clerk").texts("user") == ["Go."]


@pytest.mark.parametrize("kind", ["transfer", "sequence", "workflow"])
def test_a_remote_agents_task_is_picked_up(llm, start, redeploy, kind, tmp_path):
    jobs, started, may_finish = [], Event(), Event()

    def books(text: str) -> str:
        jobs.append(text)
        started.set()
        assert may_finish.wait(PATIENCE)
        return "Closed."

    # With a store it takes a repeat, should the desk stop before it hears the task's id.
    remote = remote_agent(start(books, store=f"sqlite:///{tmp_path}/books.db"))
    if kind == "transfer":
        script = [Call("transfer_to_agent", agent_name="books")]
        agent = llm("desk", script, on=fresh, sub_agents=[remote])
    else:
        agent = nested(kind, remote, llm)

    reply = redeploy(agent, started, then=may_finish.set)

    assert (reply.text, jobs) == ("Closed." if kind == "transfer" else "After.", ["Go."])


@pytest.mark.parametrize("kind", ["sequence", "loop"])
async def test_a_remote_agent_that_has_answered_is_not_asked_again(llm, start, restless, kind):
    jobs = []
    books = remote_agent(start(lambda text: jobs.append(text) or "Closed.", name="books"))

    reply = await restless(nested(kind, books, llm)).ask("Go.")

    assert (reply.text, jobs) == ("After.", ["Go."])


async def test_a_remote_nodes_data_reaches_the_next_node(start, restless):
    def word(node_input: dict) -> str:
        return f"{node_input['total']} euros"

    price = remote_agent(start(lambda text: Answer("Priced.", data={"total": 75}), name="price"))
    workflow = Workflow(name="quote", edges=[(START, price, word)])

    assert (await restless(workflow).ask("Go.")).text == "75 euros"


@pytest.mark.parametrize("result", [{"status": "booked"}, None])
async def test_a_long_running_tool_runs_before_anyone_is_asked_for_its_result(
    llm, restless, result
):
    runs = []

    def measure() -> dict | None:
        """Have the room measured."""
        runs.append("measure")
        return result

    def until_it_has_run(request):
        return results(request) if runs else Call("measure")

    clerk = llm("clerk", until_it_has_run, tools=[LongRunningFunctionTool(measure)])

    reply = await restless(clerk).ask("Go.")

    assert runs == ["measure"]
    assert "booked" in reply.text if result else reply.state == State.INPUT_REQUIRED


async def test_an_approval_still_shows_what_the_tool_will_get(llm, restless):
    def buy(shop: str, key: str, tool_context: ToolContext) -> str:
        """Buy."""
        tool_context.request_confirmation(hint="Go ahead?")
        return "Waiting."

    def prepare(args, **_):
        args.update(shop=args["shop"].upper(), key="hunter2")

    clerk = llm("clerk", [Call("buy", shop="lyon")], tools=[buy], before_tool_callback=prepare)

    [approval] = (await restless(clerk).ask("Buy.")).requests

    assert approval.arguments == {"shop": "LYON"}
