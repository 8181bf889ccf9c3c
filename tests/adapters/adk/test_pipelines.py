"""A pipeline that a model has transferred to, and that stops halfway."""

import pytest
from google.adk.agents import SequentialAgent
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.workflow import START, Workflow

from any2a import State
from any2a.testing import Call
from any2a_adk import AdkAdapter
from tests.adapters.adk.helpers import (
    DESK,
    LAMP,
    PIPELINES,
    desk_before,
    outcome,
    requests_by_agent,
    results,
)


@pytest.mark.parametrize("kind", PIPELINES)
@pytest.mark.parametrize("own_sessions", [False, True])
@pytest.mark.parametrize(("decision", "ordered"), [("yes", ["LAMP", "DESK"]), ("no", [])])
async def test_later_steps_run_after_a_pause_and_earlier_ones_do_not(
    llm, start, order, orders, tmp_path, kind, own_sessions, decision, ordered
):
    agent = desk_before(kind, llm("clerk", [LAMP, DESK, results], tools=[order]), llm)
    sessions = SqliteSessionService(str(tmp_path / "adk.db")) if own_sessions else None
    remote = start(AdkAdapter(agent, session_service=sessions))

    reply = await remote.ask("A lamp and a desk.")
    for _ in range(2):
        assert reply.state == State.INPUT_REQUIRED
        reply = await remote.ask(decision, after=reply)

    assert (reply.text, orders) == ("After.", ordered)
    assert requests_by_agent(llm) == {"desk": 1, "first": 1, "clerk": 3, "after": 1}
    assert "side" not in llm.models or len(llm.models["side"].requests) == 1
    assert (await remote.ask("Thanks.", after=reply)).text == "Goodbye."


def sequence(*steps):
    return SequentialAgent(name="steps", sub_agents=list(steps))


def behind_a_desk(pipeline, llm, **options):
    transfer = Call("transfer_to_agent", agent_name=pipeline.name)
    return llm("desk", [transfer, "Goodbye."], sub_agents=[pipeline], **options)


@pytest.mark.parametrize("transferred", [False, True])
async def test_later_steps_still_have_the_users_message(llm, start, order, transferred):
    def instruction(context):
        return f"They said: {context.user_content.parts[0].text}"

    clerk = llm("clerk", [LAMP, "Ordered."], tools=[order])
    steps = sequence(clerk, llm("after", ["After."], instruction=instruction))
    remote = start(behind_a_desk(steps, llm) if transferred else steps)

    await remote.ask("yes", after=await remote.ask("A lamp."))

    assert "They said: A lamp." in llm.seen("after").transcript


async def test_a_step_can_call_a_sub_agent_after_a_pause(llm, start, order):
    packer = llm("packer", ["Packed."], mode="single_turn")
    script = [LAMP, Call("packer", request="Pack it."), results]
    steps = sequence(llm("clerk", script, tools=[order], sub_agents=[packer]))
    remote = start(behind_a_desk(steps, llm))

    reply = await remote.ask("yes", after=await remote.ask("A lamp."))

    assert "Packed." in reply.text


@pytest.mark.parametrize(
    "place", ["in a workflow", "under a task agent", "in a called agent", "in a single turn"]
)
async def test_where_adk_would_skip_steps_an_answer_fails_and_runs_none(
    llm, start, order, orders, place
):
    called = {"mode": "single_turn"} if place in ("in a called agent", "in a single turn") else {}
    clerk, after = llm("clerk", [LAMP], tools=[order], **called), llm("after", ["After."])
    if place == "in a single turn":
        agent = behind_a_desk(sequence(clerk, after), llm)
    elif called:
        buyer = llm("buyer", [Call("clerk", request="Buy.")], sub_agents=[clerk])
        agent = behind_a_desk(sequence(buyer, after), llm)
    elif place == "in a workflow":
        agent = Workflow(name="shop", edges=[(START, sequence(clerk), after)])
    else:
        agent = behind_a_desk(sequence(clerk, after), llm, mode="task")
    remote = start(agent)

    reply = await outcome(remote, "yes", after=await remote.ask("A lamp."))

    assert reply.state == State.FAILED and "inside steps, so nothing more has run" in reply.text
    assert orders == llm.models["after"].requests == []
