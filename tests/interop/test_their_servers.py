"""`RemoteAgent`, against the servers of frameworks that live in other environments."""

import json
import os
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from any2a import Approval, Question, RemoteAgent, RemoteAgentError, State
from any2a.adapter import Delta, Paused, Relay
from any2a.client import RemoteTool, dialect_of
from any2a.testing import Call, Fail
from tests import environments
from tests.interop.rigs import HERE
from tests.interop.shop import ANSWER
from tests.support import ROOT, free_port

# The first run installs the environments.
pytestmark = pytest.mark.timeout(900)

SERVERS = {
    "agent_framework": ["agent_framework"],
    "agent_server": None,
    "beeai": ["beeai"],
    "kagent": ["kagent", True],
    "kagent unstreamed": ["kagent", False],
    "openai_agents": ["openai_agents"],
    "strands": ["strands", False],
    "strands compliant": ["strands", True],
}
APPROVING = [name for name in SERVERS if name.startswith(("agent_server", "kagent", "strands"))]
PIECES = {"agent_framework": 2, "strands compliant": 2, "beeai": 0}
DIALECTS = {"agent_server": "LangGraph Agent Server", "kagent": "kagent", "strands": "Strands"}


@contextmanager
def agent_server(folder, model_url):
    """`langgraph dev`. Gives the address of each graph's card."""
    graphs = {name: f"{HERE}/peers/agent_server.py:{name}" for name in ("shop", "painter")}
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    program = environments.python_of("peers_1_0").with_name("langgraph")
    settings = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    settings |= {"MODEL_URL": model_url, "PYTHONPATH": str(ROOT)}
    inherited = {k: v for k, v in os.environ.items() if not k.endswith("_KEY")}
    command = [program, "dev", "--no-browser", "--no-reload", "--port", str(port)]
    with subprocess.Popen(command, cwd=folder, env=inherited | settings) as process:
        try:
            patiently = Retrying(
                retry=retry_if_exception_type(httpx.TransportError),
                stop=lambda state: process.poll() is not None or stop_after_delay(300)(state),
                wait=wait_fixed(0.3),
            )
            found = patiently(httpx.post, f"{url}/assistants/search", json={}, timeout=60).json()
            card = f"{url}/.well-known/agent-card.json?assistant_id="
            yield {each["graph_id"]: card + each["assistant_id"] for each in found}
        finally:
            process.kill()


@pytest.fixture(scope="module")
def graphs(tmp_path_factory, shop):
    with agent_server(tmp_path_factory.mktemp("agent_server"), shop.model.url) as cards:
        yield cards


@pytest.fixture(scope="module")
def urls():
    return {}


@pytest.fixture
async def remote(request, server, urls, host_of, shop):
    if server == "agent_server":
        urls[server] = request.getfixturevalue("graphs")["shop"]
    elif server not in urls:
        peer, *options = SERVERS[server]
        urls[server] = host_of(peer).serve(f"{peer}:app", shop.model.url, *options)
    shop.model.requests.clear()
    async with RemoteAgent(urls[server], timeout=120) as remote:
        yield remote


def each(servers):
    return pytest.mark.parametrize("server", servers)


@each(SERVERS)
async def test_the_answer_and_the_stream_have_no_reasoning_or_tool_traffic(remote, shop, server):
    shop.will_answer()

    *events, reply = [event async for event in remote.stream("Any lamps?")]

    assert (reply.state, reply.text.strip(), reply.data) == (State.COMPLETED, ANSWER, None)
    pieces = [event.text for event in events if isinstance(event, Delta)]
    assert len(pieces) == PIECES.get(server, 1)
    assert "".join(pieces) == (reply.text if pieces else "")
    for private in ("Check the shelf", "It says three", "shelf-7"):
        assert private not in str(events)


@each(SERVERS)
async def test_a_job_that_is_waited_for_has_the_answer(remote, shop):
    shop.will_answer()

    reply = await remote.wait(await remote.submit("Any lamps?"))

    assert (reply.state, reply.text.strip()) == (State.COMPLETED, ANSWER)


@each(SERVERS)
async def test_a_follow_up(remote, shop, server):
    shop.model.play(["Hello, Ann.", "Ann."])

    reply = await remote.ask("Who am I?", after=await remote.ask("I am Ann."))

    assert reply.text.strip() == "Ann."
    forgets = server in ("agent_framework", "openai_agents")
    assert ("I am Ann." in shop.model.requests[-1].transcript) is not forgets


@each(SERVERS)
async def test_a_failure_is_an_error(remote, shop):
    shop.model.play([Fail(400)] * 10)  # BeeAI tries again.

    with pytest.raises(RemoteAgentError) as caught:
        await remote.ask("Any lamps?")
    assert caught.value.state is State.FAILED


@each(APPROVING)
@pytest.mark.parametrize("words", ["yes", "no"])
async def test_an_approval_takes_a_plain_yes_or_no(remote, shop, server, words):
    shop.will_order()

    waiting = await remote.ask("Order a lamp.")
    [approval] = waiting.requests
    assert isinstance(approval, Approval)
    assert (approval.tool, approval.arguments) == ("place_order", {"sku": "LAMP"})
    assert dialect_of(waiting) == DIALECTS[server.split()[0]]
    assert len(shop.model.requests) == 1

    reply = await remote.ask(words, after=type(waiting).from_json(waiting.to_json()))
    assert reply.text.strip() == "That is settled."
    assert ("order-1" in shop.model.requests[-1].transcript) is (words == "yes")


@each(APPROVING)
async def test_two_approvals_are_decided_apart(remote, shop):
    calls = [Call("place_order", sku="LAMP"), Call("place_order", sku="DESK")]
    shop.model.play([calls, "That is settled."])

    reply, asked = await remote.ask("Order both."), []
    while reply.requests:
        asked += [each.arguments["sku"] for each in reply.requests]
        answers = {each.id: each.arguments["sku"] == "DESK" for each in reply.requests}
        reply = await remote.ask(answers=answers, after=reply)

    assert (sorted(asked), reply.text.strip()) == (["DESK", "LAMP"], "That is settled.")
    assert ["order-1" in result for result in shop.model.requests[-1].results] == [False, True]


@each(APPROVING)
async def test_a_served_tool_goes_on_when_its_caller_does_not_decide(remote, shop, served):
    tool = RemoteTool(remote, name="shop", description="Sells lamps.")

    async def desk(turn):
        step = await tool.call(turn.text)
        return Paused([Relay(step.link)]) if step.approvals else step.text

    shop.model.play([Call("place_order", sku="LAMP"), "Not ordered.", "Nine pounds."])
    async with RemoteAgent(served(desk).url) as front:
        waiting = await front.ask("Order a lamp.")
        assert [each.tool for each in waiting.requests] == ["place_order"]

        reply = await front.ask("What does it cost?", after=waiting)

    assert reply.text.strip() == "Nine pounds."
    assert shop.model.requests[-1].texts("user") == ["Order a lamp.", "What does it cost?"]
    assert "order-1" not in shop.model.requests[-1].transcript


@each(APPROVING)
async def test_other_words_approve_nothing_and_get_their_answer(remote, shop):
    shop.model.play([Call("place_order", sku="LAMP"), "Not ordered.", "Nine pounds."])
    waiting = await remote.ask("Order a lamp.")

    reply = await remote.ask("What does it cost?", after=waiting)

    assert reply.text.strip() == "Nine pounds."
    assert shop.model.requests[-1].texts("user") == ["Order a lamp.", "What does it cost?"]
    assert "order-1" not in shop.model.requests[-1].transcript


@each(APPROVING)
async def test_a_conversation_goes_on_after_a_cancel(remote, shop):
    shop.model.play([Call("place_order", sku="LAMP"), "Not ordered.", "Nine pounds."])
    waiting = await remote.ask("Order a lamp.")

    await remote.cancel(waiting)
    reply = await remote.ask("What does it cost?", after=await remote.get(waiting))

    assert reply.text.strip() == "Nine pounds."
    assert "order-1" not in shop.model.requests[-1].transcript


@each(["agent_framework"])
async def test_agent_frameworks_server_completes_an_approval_with_nothing(remote, shop):
    shop.will_order()

    assert (await remote.ask("Order a lamp.")).text == ""
    assert len(shop.model.requests) == 1


@each(["beeai"])
async def test_beeais_server_asks_its_own_stdin_and_not_its_caller(remote, shop):
    shop.will_order()

    with pytest.raises(RemoteAgentError, match=r"failed.*place_order"):
        await remote.ask("Order a lamp.")
    assert len(shop.model.requests) == 1


@each(["openai_agents"])
async def test_openai_agents_server_fails_an_approval_unless_it_has_a_handler(remote, shop):
    shop.will_order()

    with pytest.raises(RemoteAgentError, match="failed"):
        await remote.ask("Order a lamp.")


async def test_a_graphs_interrupt_is_a_question(graphs):
    async with RemoteAgent(graphs["painter"]) as remote:
        waiting = await remote.ask("Paint it.")
        assert [(type(each), each.text) for each in waiting.requests] == [
            (Question, "Which colour?")
        ]

        assert (await remote.ask("red", after=waiting)).text == "Painted red."


@each(["kagent"])
async def test_kagents_ask_user_is_a_question(remote, shop):
    shop.model.play([Call("ask_user", questions=[{"question": "Which colour?"}]), "Painted."])

    waiting = await remote.ask("Paint it.")
    assert [(type(each), each.text) for each in waiting.requests] == [(Question, "Which colour?")]

    assert (await remote.ask("crimson", after=waiting)).text == "Painted."
    assert "crimson" in shop.model.requests[-1].results[-1]


@each(APPROVING)
async def test_a_job_that_pauses_tells_what_it_waits_for(remote, shop):
    shop.will_order()

    waiting = await remote.wait(await remote.submit("Order a lamp."))
    assert [each.tool for each in waiting.requests] == ["place_order"]
    assert (await remote.get(waiting)).requests == waiting.requests

    assert (await remote.ask("yes", after=waiting)).text.strip() == "That is settled."
    assert "order-1" in shop.model.requests[-1].transcript


@each(["agent_server"])
async def test_the_stored_task_has_the_answer(remote, shop):
    shop.will_answer()

    reply = await remote.ask("Any lamps?")

    assert (await remote.get(reply.task_id)).text == ANSWER
