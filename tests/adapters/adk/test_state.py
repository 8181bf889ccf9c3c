"""Sessions and memory, in any2a's store and in the owner's services."""

import datetime
import json
import re
from urllib.parse import urlsplit

import pytest
from google.adk.memory import InMemoryMemoryService
from google.adk.runners import InMemoryRunner
from google.adk.sessions import DatabaseSessionService, InMemorySessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import (
    ToolContext,
    load_memory,
)
from google.genai import types

from any2a import (
    RemoteAgent,
    RemoteAgentError,
    Reply,
    serve,
)
from any2a.adapter import DENIED
from any2a.auth import Tokens
from any2a.testing import Call, Fail, Think
from any2a_adk import AdkAdapter
from tests.adapters.adk.helpers import DESK, LAMP, MODELS, results
from tests.frameworks import adk


async def test_state_is_set_for_each_request_and_temp_state_is_not_kept(llm, start):
    def whoami(tool_context: ToolContext) -> str:
        """Tell the state."""
        tool_context.state["opened"] = datetime.date(2020, 1, 2)
        return f"desk {tool_context.state['desk']}, key {tool_context.state.get('temp:key')}"

    async def state(turn):
        return turn.metadata

    agent = llm("clerk", lambda request: results(request) or Call("whoami"), tools=[whoami])
    remote = start(AdkAdapter(agent, state=state))

    first = await remote.ask("Who?", metadata={"desk": 1, "temp:key": "s3"})
    second = await remote.ask("Who?", metadata={"desk": 2}, after=first)

    assert "desk 1, key s3" in first.text and "desk 2, key None" in second.text


async def test_the_owners_service_holds_the_turns_and_keeps_callers_apart(llm, cleanup, tmp_path):
    sessions = SqliteSessionService(str(tmp_path / "adk.db"))
    agent = llm("clerk", ["Noted.", "No idea.", Fail(400), "Tulip."])
    auth = Tokens({"a": "alice", "b": "bob"})
    url = cleanup.enter_context(serve(AdkAdapter(agent, session_service=sessions), auth=auth)).url
    alice, bob = RemoteAgent(url, token="a"), RemoteAgent(url, token="b")

    first = await alice.ask("My word is tulip.")
    await bob.ask("Her word?", after=first)
    assert llm.seen("clerk").texts("user") == ["Her word?"]
    with pytest.raises(RemoteAgentError):
        await alice.ask("Poison.", after=first)
    await alice.ask("My word?", after=first)

    assert llm.seen("clerk").texts("user") == ["My word is tulip.", "My word?"]
    [listed] = (await sessions.list_sessions(app_name="clerk", user_id="alice")).sessions
    session = await sessions.get_session(app_name="clerk", user_id="alice", session_id=listed.id)
    assert "Tulip." in session.model_dump_json()


async def test_a_pause_in_the_owners_database_outlives_the_server(llm, order, orders, tmp_path):
    agent = llm("clerk", [LAMP, DESK, Fail(400), "Fine."], tools=[order])
    reply, port = None, 0
    for text in ["A lamp.", "yes", "Poison.", "Well?"]:
        sessions = DatabaseSessionService(f"sqlite+aiosqlite:///{tmp_path}/adk.db")
        adapter = AdkAdapter(agent, session_service=sessions)
        with serve(adapter, store=f"sqlite:///{tmp_path}/tasks.db", port=port) as server:
            port = urlsplit(server.url).port
            try:
                reply = await RemoteAgent(server.url).ask(text, after=reply)
            except RemoteAgentError as failure:
                reply = failure.reply
        await sessions.close()

    assert (reply.text, orders) == ("Fine.", ["LAMP"])
    assert llm.seen("clerk").texts("user") == ["A lamp.", "Well?"]
    ordered, denied = llm.seen("clerk").texts("tool")
    assert "Ordered LAMP" in ordered and DENIED in denied


async def test_anonymous_callers_share_no_user_state(llm, start):
    def visit(tool_context: ToolContext) -> int:
        """Count this user's visits."""
        tool_context.state["user:visits"] = tool_context.state.get("user:visits", 0) + 1
        return tool_context.state["user:visits"]

    agent = llm("clerk", lambda request: results(request) or Call("visit"), tools=[visit])
    remote = start(AdkAdapter(agent, session_service=InMemorySessionService()))

    first = await remote.ask("Hi.")
    replies = [first, await remote.ask("Hi.", after=first), await remote.ask("Hi.")]

    assert [json.loads(reply.text)["result"] for reply in replies] == [1, 2, 1]


async def test_an_approval_that_the_owners_service_has_had_runs_nothing(llm, start, order, orders):
    runner = InMemoryRunner(llm("clerk", [LAMP, "Ordered.", "It was."], tools=[order]))
    sessions, name = runner.session_service, runner.app_name
    remote = start(AdkAdapter(runner.app, session_service=sessions))
    waiting = await remote.ask("A lamp.")

    # What a crash leaves: the session has had the answer, and the task still waits for it.
    [listed] = (await sessions.list_sessions(app_name=name)).sessions
    ids = {"user_id": listed.user_id, "session_id": listed.id}
    session = await sessions.get_session(app_name=name, **ids)
    *_, call = (call for event in session.events for call in event.get_function_calls())
    yes = types.FunctionResponse(id=call.id, name=call.name, response={"confirmed": True})
    message = types.UserContent([types.Part(function_response=yes)])
    async for event in runner.run_async(**ids, new_message=message):
        assert not event.error_code

    with pytest.raises(RemoteAgentError, match="no longer waits"):
        await remote.ask("yes", after=waiting)

    assert (
        await remote.ask("Was it?", after=Reply(context_id=waiting.context_id))
    ).text == "It was."
    assert orders == ["LAMP"]


async def test_tools_reach_the_owners_memory_service(llm, start):
    async def recall(tool_context: ToolContext) -> int:
        """Remember this conversation, and search all of them."""
        await tool_context.add_session_to_memory()
        return len((await tool_context.search_memory("tulip")).memories)

    agent = llm("clerk", [Call("recall"), results], tools=[recall])

    reply = await start(AdkAdapter(agent, memory_service=InMemoryMemoryService())).ask("tulip")

    assert json.loads(reply.text) == {"result": 1}


@pytest.mark.parametrize("on", MODELS)
async def test_a_provider_is_sent_what_adk_alone_would_send(llm, start, on):
    def look_up(sku: str) -> dict:
        """Look an item up."""
        return {"sku": sku, "price": 2.0, "note": None, "sizes": [1, "é"]}

    script = [
        [Think("Hmm."), "One moment. ", Call("look_up", sku="B"), Call("look_up", sku="A")],
        [Think("So."), "Found."],
        "Welcome.",
    ]
    texts = ["Find them.", "Thanks."]
    await adk.run_natively(llm("clerk", script, on=on, tools=[look_up]), texts)
    alone = llm.seen("clerk").body
    remote, reply = start(llm("clerk", script, on=on, tools=[look_up])), None

    for text in texts:
        reply = await remote.ask(text, after=reply)

    def comparable(body):
        kept = {key: value for key, value in body.items() if not key.startswith("stream")}
        made_up = r'(call|toolu|rs|fc|msg)_\w+|adk-[\w-]+|"signature": "[^"]+"'
        return re.sub(made_up, "id", json.dumps(kept))

    assert comparable(llm.seen("clerk").body) == comparable(alone)


async def test_memory_works_without_a_service_and_keeps_callers_apart(llm, served):
    async def remember(callback_context):
        await callback_context.add_session_to_memory()

    def script(request):
        if request.prompt != "Recall.":
            return "Noted."
        return results(request) or Call("load_memory", query="word")

    agent = llm("clerk", script, tools=[load_memory], after_agent_callback=remember)
    url = served(agent, auth=Tokens({"a": "alice", "b": "bob"})).url
    alice, bob = RemoteAgent(url, token="a"), RemoteAgent(url, token="b")
    anyone = RemoteAgent(served(agent).url)

    await alice.ask("My word is tulip.")
    first = await anyone.ask("My word is poppy.")

    assert "tulip" in (await alice.ask("Recall.")).text
    assert "tulip" not in (await bob.ask("Recall.")).text
    assert "poppy" not in (await anyone.ask("Recall.")).text
    assert "poppy" in (await anyone.ask("Recall.", after=first)).text
