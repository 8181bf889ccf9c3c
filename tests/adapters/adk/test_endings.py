"""Failures that ADK does not raise, and what they leave behind."""

import asyncio
import sys

import pytest
from google.adk.agents import (
    BaseAgent,
    ParallelAgent,
    SequentialAgent,
)
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.workflow import START, Workflow

from any2a import (
    Rejected,
    RemoteAgentError,
    State,
    current_turn,
    serve,
)
from any2a.adapter import UNKEPT_RESULT, Answer, Failed, Turn
from any2a.testing import Call, Fail, Stop, Think
from any2a_adk import AdkAdapter
from tests.adapters.adk.helpers import (
    LAMP,
    MODELS,
    NESTINGS,
    count,
    nested,
    outcome,
    stream,
)
from tests.frameworks import adk


def read_page() -> str:
    """Read the web page."""
    return "Here is poison."


def refuses_poison(request):
    return Stop("filter") if "poison" in request.transcript else "Fine."


@pytest.mark.parametrize("kind", NESTINGS)
async def test_a_refusal_in_an_early_step_ends_the_turn(llm, start, kind):
    remote = start(nested(kind, llm("writer", refuses_poison, on=adk.gemini), llm))

    refused = await outcome(remote, "Brew poison.")

    assert refused.state == State.REJECTED and not llm.models["after"].requests
    assert (await remote.ask("Hello.", after=refused)).text == "After."


async def test_the_owners_agent_can_recover_from_a_refusal(llm, start):
    class Fallback(BaseAgent):
        async def _run_async_impl(self, ctx):
            for agent in self.sub_agents:
                failed = False
                async for event in agent.run_async(ctx):
                    failed = failed or bool(event.error_code)
                    yield event
                if not failed:
                    return

    agents = [llm("first", refuses_poison), llm("second", ["Gladly.", Stop("filter")])]
    remote = start(Fallback(name="either", sub_agents=agents))

    assert (await remote.ask("Name a poison.")).text == "Gladly."
    assert (await outcome(remote, "Brew poison.")).state == State.REJECTED


@pytest.mark.parametrize("own_service", [False, True])
async def test_a_result_that_a_later_step_refuses_is_hidden_from_it(
    llm, start, tmp_path, own_service
):
    reader = llm("reader", [Call("read_page"), "Read.", "Nothing new."], tools=[read_page])
    steps = SequentialAgent(name="steps", sub_agents=[reader, llm("editor", refuses_poison)])
    sessions = SqliteSessionService(str(tmp_path / "adk.db")) if own_service else None
    remote = start(AdkAdapter(steps, session_service=sessions))

    refused = await outcome(remote, "Read it.")
    later = await remote.ask("Hello.", after=refused)

    assert (refused.state, later.text) == (State.REJECTED, "Fine.")
    [result] = llm.seen("reader").texts("tool")
    assert UNKEPT_RESULT in result


async def test_an_oversized_result_is_not_stored(llm):
    def report() -> str:
        """List every row."""
        return "row " * 100_000

    too_long = Fail(400, "This model's maximum context length is 128000 tokens.")
    adapter = AdkAdapter(llm("clerk", [Call("report"), too_long], tools=[report]))
    turn = Turn(prompt="List them.", conversation_key="1")

    with pytest.raises(Failed, match="too large"):
        await anext(event async for event in adapter.run(turn) if isinstance(event, Answer))

    assert 0 < turn.load(len) < 10_000


@pytest.mark.parametrize("on", MODELS)
async def test_a_call_in_a_response_that_was_cut_off_does_not_run(llm, start, order, orders, on):
    remote = start(llm("clerk", [[LAMP, Stop("length")], "Fine."], on=on, tools=[order.func]))

    cut = await outcome(remote, "Buy.")

    assert cut.state == State.FAILED and "tokens" in cut.text
    assert (await remote.ask("Hello.", after=cut)).text == "Fine." and not orders


async def test_an_empty_answer_fails_whether_or_not_it_is_streamed(llm, start):
    remote = start(llm("clerk", lambda request: ""))

    with pytest.raises(RemoteAgentError, match="empty answer"):
        await stream(remote, "Hello.")
    with pytest.raises(RemoteAgentError, match="empty answer"):
        await remote.ask("Hello.")


async def test_a_step_that_says_nothing_does_not_stop_a_sequence(llm, start):
    quiet = llm("quiet", [Call("count", sku="LAMP"), Think("Done.")], on=adk.gemini, tools=[count])

    assert (await start(nested("sequence", quiet, llm)).ask("Count.")).text == "After."


@pytest.mark.parametrize("place", ["node", "callback", "branch"])
async def test_sys_exit_anywhere_ends_only_its_task(llm, start, place):
    def leave(**_):
        if current_turn().text == "Leave.":
            sys.exit(2)

    def node(node_input: str) -> str:
        return leave() or "Fine."

    clerk = llm("clerk", lambda request: "Fine.", before_model_callback=leave)
    agent = {
        "node": lambda: Workflow(name="flow", edges=[(START, node)]),
        "callback": lambda: clerk,
        "branch": lambda: ParallelAgent(name="all", sub_agents=[clerk]),
    }[place]()
    remote = start(agent)

    failed = await outcome(remote, "Leave.")

    assert failed.state == State.FAILED and "sys.exit(2)" in failed.text
    assert (await remote.ask("Hello.", after=failed)).text == "Fine."


async def test_the_loops_own_task_factory_is_used_and_put_back(llm):
    made = []

    def factory(loop, work, **options):
        made.append(work)
        return asyncio.Task(work, loop=loop, **options)

    loop = asyncio.get_running_loop()
    loop.set_task_factory(factory)

    adapter = AdkAdapter(llm("clerk", ["Hi."]))
    *_, answer = [e async for e in adapter.run(Turn(prompt="Hello.", conversation_key="1"))]

    assert answer.text == "Hi." and len(made) > 1 and loop.get_task_factory() is factory


@pytest.mark.parametrize("then", ["nothing", "another_step"])
@pytest.mark.parametrize(
    ("error", "state"), [(OSError("Down."), State.FAILED), (Rejected("No."), State.REJECTED)]
)
async def test_a_remote_sub_agent_that_fails_ends_the_turn(llm, start, served, error, state, then):
    def billing(text: str) -> str:
        raise error

    card = f"{served(billing).url.rstrip('/')}/.well-known/agent-card.json"
    far = RemoteA2aAgent(name="billing", agent_card=card)
    transfer = [Call("transfer_to_agent", agent_name="billing")]
    root = (
        llm("desk", transfer, sub_agents=[far])
        if then == "nothing"
        else nested("sequence", far, llm)
    )

    assert (await outcome(start(root), "Bill me.")).state == state


async def test_a_remote_sub_agent_that_cannot_be_reached_fails_the_task(start):
    with serve(lambda text: text) as gone:
        card = f"{gone.url.rstrip('/')}/.well-known/agent-card.json"

    failed = await outcome(start(RemoteA2aAgent(name="billing", agent_card=card)), "Bill me.")

    assert failed.state == State.FAILED and "billing failed" in failed.text
