"""`remote_tool`, in a server and under ADK's own runner."""

from threading import Event

import pytest
from google.adk.apps import App, ResumabilityConfig
from google.adk.runners import InMemoryRunner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai import types

from any2a import (
    Directory,
)
from any2a.adapter import DENIED
from any2a.testing import Call
from any2a_adk import remote_tool
from tests.adapters.adk.helpers import DESK, LAMP, NESTINGS, PATIENCE, nested, results
from tests.frameworks import adk

RESTOCK = Call("buyer", message="Restock.")


@pytest.fixture
def buyer(llm, start, order):
    """A remote agent that pauses three times before it answers."""
    return start(llm("buyer", [LAMP, DESK, LAMP, "Restocked."], tools=[order]))


@pytest.mark.parametrize("kind", NESTINGS)
async def test_repeated_approvals_climb_through_any_agent(llm, start, buyer, orders, kind):
    desk = llm("desk", [RESTOCK, results], tools=[remote_tool(buyer)])
    remote = start(nested(kind, desk, llm))

    reply = await remote.ask("Restock.")
    for answer in ("yes", "no", "yes"):
        assert reply.requests and not llm.models["after"].requests
        reply = await remote.ask(answer, after=reply)

    assert (reply.text, orders) == ("After.", ["LAMP", "LAMP"])
    [result] = llm.seen("desk").texts("tool")
    assert "Restocked." in result


async def test_new_input_after_a_second_pause(llm, start, buyer, orders):
    remote = start(llm("desk", [RESTOCK, "Stopped."], tools=[remote_tool(buyer)]))
    second = await remote.ask("yes", after=await remote.ask("Restock."))

    reply = await remote.ask("Stop there.", after=second)

    assert (reply.text, orders) == ("Stopped.", ["LAMP"])


@pytest.mark.parametrize("decide", [True, False])
async def test_the_owner_can_gate_the_remote_tool_itself(llm, start, decide):
    def confirm(tool_context, **_):
        if tool_context.tool_confirmation:
            return None
        tool_context.request_confirmation(hint="Call it?")
        tool_context.actions.skip_summarization = True
        return {"status": "waiting"}

    tools = [remote_tool(start(llm("buyer", ["Restocked."])))]
    desk = llm("desk", [RESTOCK, results], tools=tools, before_tool_callback=confirm)

    [answer] = await adk.run_natively(desk, ["Restock."], decide)

    assert ("Restocked." if decide else DENIED) in answer
    assert len(llm.models["buyer"].requests) == decide


async def test_calls_beside_a_remote_pause_each_run_once(llm, start, buyer, order, orders):
    counted, paused = [], Event()

    def count_slowly() -> str:
        """Count everything."""
        counted.append(paused.wait(PATIENCE))
        return "Counted."

    def note_pause(tool, **_):
        if tool.name == "buyer":
            paused.set()

    calls = [RESTOCK, Call("count_slowly"), Call("order", sku="CHAIR")]
    tools = [remote_tool(buyer), count_slowly, order]
    remote = start(llm("desk", [calls, results], tools=tools, after_tool_callback=note_pause))

    reply = await remote.ask("Go.")
    while reply.requests:
        reply = await remote.ask("yes", after=reply)

    assert (counted, sorted(orders)) == ([True], ["CHAIR", "DESK", "LAMP", "LAMP"])
    assert all(text in reply.text for text in ("Restocked.", "Counted.", "Ordered CHAIR"))


async def test_two_remote_calls_pause_twice_side_by_side(llm, start, order, orders):
    def buy_twice(request):
        done = len(request.texts("tool"))
        return Call("order", sku=f"{request.prompt}{done}") if done < 2 else request.prompt

    buyer = start(llm("buyer", buy_twice, tools=[order]))
    calls = [Call("buyer", message="LAMP"), Call("other", message="DESK")]
    tools = [remote_tool(buyer), remote_tool(buyer, name="other")]
    remote = start(llm("desk", [calls, results], tools=tools))

    reply = await remote.ask("Go.")
    for wanted in ("LAMP0", "DESK1"):
        assert len(reply.requests) == 2
        answers = {request.id: request.arguments["sku"] == wanted for request in reply.requests}
        reply = await remote.ask(answers=answers, after=reply)

    assert orders == ["LAMP0", "DESK1"]
    assert "LAMP" in reply.text and "DESK" in reply.text


@pytest.mark.parametrize("decide", [True, False])
async def test_adks_own_runner_sees_each_pause(llm, buyer, orders, decide):
    desk = llm("desk", [RESTOCK, results], tools=[remote_tool(buyer)])

    [answer] = await adk.run_natively(desk, ["Restock."], decide)

    assert "Restocked." in answer
    assert orders == (["LAMP", "DESK", "LAMP"] if decide else [])


async def test_adks_own_runner_resumes_a_sequence_from_a_database(llm, buyer, orders, tmp_path):
    desk = llm("desk", [RESTOCK, results], tools=[remote_tool(buyer)])
    resumable = ResumabilityConfig(is_resumable=True)
    app = App(name="shop", root_agent=nested("sequence", desk, llm), resumability_config=resumable)
    runner = InMemoryRunner(app=app)
    runner.session_service = SqliteSessionService(str(tmp_path / "adk.db"))

    assert await adk.converse(runner, ["Restock."], True) == ["After."]
    assert orders == ["LAMP", "DESK", "LAMP"]


def test_adks_sync_runner_keeps_one_remote_conversation(llm, start):
    buyer = start(llm("buyer", ["One.", "Two."]))
    runner = InMemoryRunner(llm("desk", [RESTOCK, "Done."] * 2, tools=[remote_tool(buyer)]))
    runner.auto_create_session = True

    for _ in range(2):
        # Each run has a new event loop, which the model's own client does not survive.
        runner.agent.model = adk.model(llm.models["desk"].url)
        list(runner.run(user_id="ann", session_id="1", new_message=types.UserContent("Go.")))

    assert llm.seen("buyer").texts("assistant") == ["One."]
    assert "127.0.0.1" not in llm.seen("desk").transcript


async def test_a_directory_is_one_tool(llm, start, buyer, orders):
    tool = remote_tool(Directory([buyer, start(llm("stock", []))]))
    script = [Call(tool.name, agent="buyer"), Call(tool.name, agent="buyer", message="Go.")]
    desk = llm("desk", [*script, results], tools=[tool])

    [answer] = await adk.run_natively(desk, ["Restock."], True)

    assert "`message`" in llm.seen("desk").texts("tool")[0]
    assert "Restocked." in answer and len(orders) == 3
