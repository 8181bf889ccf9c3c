"""RemoteAgent against an any2a server."""

import asyncio
import contextvars
import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anyio
import httpx
import pytest
from opentelemetry import baggage, context, trace

from any2a import (
    Answer,
    Approval,
    Delta,
    File,
    Paused,
    Progress,
    RemoteAgent,
    RemoteAgentError,
    Reply,
    State,
    Turn,
)
from any2a.client.agent import card_json
from any2a.client.messages.compose import MAX_HOPS
from tests.client.rigs import PATIENCE, until


async def test_after_continues_a_conversation(shop):
    agent = RemoteAgent(shop.url)

    first = await agent.ask("a")

    assert (await agent.ask("b", after=first)).text == "a / b"
    assert (await agent.ask("c")).text == "c"


async def test_a_stream_gives_pieces_while_the_agent_works(shop):
    events = RemoteAgent(shop.url).stream("wait")

    assert await anext(events) == Delta("Three ")
    shop.go_on.set()
    *rest, reply = [event async for event in events]

    assert (rest, reply.text) == ([Delta("lamps.")], "Three lamps.")


async def test_progress_and_provisional_text_stay_out_of_the_reply(served):
    async def count(text):
        yield "Let me look."
        yield Progress.using("count")
        yield Answer("Three.")

    *pieces, reply = [event async for event in RemoteAgent(served(count).url).stream("Lamps?")]

    assert pieces == [Delta("Let me look."), Progress.using("count")]
    assert reply.text == "Three."


async def test_files_data_and_metadata_travel_both_ways(served, tmp_path):
    def mirror(turn):
        return Answer(data={"data": turn.data, "metadata": turn.metadata}, files=turn.files)

    notes = tmp_path / "notes.md"
    notes.write_bytes("\ufeffcafé\r\n".encode())
    picture = File("dot.png", b"\x89PNG\0")

    reply = await RemoteAgent(served(mirror).url).ask(
        files=[notes, picture], data={"count": 0}, metadata={"shelf": 2}
    )

    assert repr(reply.data) == repr({"data": [{"count": 0}], "metadata": {"shelf": 2}})
    assert reply.files == (File("notes.md", notes.read_bytes()), picture)


async def test_a_bad_answer_leaves_the_task_waiting(shop):
    agent = RemoteAgent(shop.url)
    paused = await agent.ask("order lamp desk")
    lamp, desk = paused.requests
    assert (lamp.tool, lamp.arguments) == ("order", {"item": "lamp"})
    assert "One moment" not in paused.text

    with pytest.raises(RemoteAgentError, match="still waits") as refusal:
        await agent.ask(answers={lamp.id: True}, after=paused)
    *pieces, done = [
        event async for event in agent.stream(answers={lamp.id: True, desk.id: False}, after=paused)
    ]

    assert refusal.value.state is None
    assert (pieces, done.text) == ([Delta("Ordered ['lamp']")], "Ordered ['lamp']")


async def test_a_file_can_come_with_a_pause(served):
    def plan(turn):
        if not turn.resumes:
            turn.attach(File("plan.txt", b"Plan"))
        return Paused([Approval("build")])

    agent = RemoteAgent(served(plan).url)
    first = await agent.ask("Build.")
    second = await agent.ask("yes", after=first)

    assert first.files == second.files == (File("plan.txt", b"Plan"),)


async def test_a_conversation_goes_on_after_an_error(shop):
    agent = RemoteAgent(shop.url)

    with pytest.raises(RemoteAgentError, match="rejected: Not today") as failure:
        await agent.ask("fail Not today")

    assert failure.value.state == State.REJECTED
    assert (await agent.ask("b", after=failure.value.reply)).text == "fail Not today / b"


async def test_cancel_ends_a_waiting_task_and_can_be_repeated(shop):
    agent = RemoteAgent(shop.url)
    paused = await agent.ask("order lamp")

    await agent.cancel(paused)
    await agent.cancel(paused)

    with pytest.raises(RemoteAgentError):
        await agent.ask("yes", after=paused)
    assert shop.orders == []


async def test_cancelling_the_caller_cancels_the_task(shop):
    call = asyncio.create_task(RemoteAgent(shop.url).ask("wait"))
    await until(lambda: shop.waiting)

    call.cancel()

    with pytest.raises(asyncio.CancelledError):
        await call
    await until(lambda: shop.cancelled)


async def test_an_anyio_scope_cancels_the_task(shop):
    async with anyio.create_task_group() as group:
        group.start_soon(RemoteAgent(shop.url).ask, "wait")
        await until(lambda: shop.waiting)
        group.cancel_scope.cancel()

    await until(lambda: shop.cancelled)


async def test_leaving_a_stream_cancels_the_task(shop):
    async for _ in RemoteAgent(shop.url).stream("wait"):
        break

    await until(lambda: shop.cancelled)


async def test_cancel_travels_down_a_chain(shop, served):
    async def front(text):
        return (await RemoteAgent(shop.url).ask(text)).text

    call = asyncio.create_task(RemoteAgent(served(front).url).ask("wait"))
    await until(lambda: shop.waiting)
    call.cancel()

    await until(lambda: shop.cancelled)


async def test_a_loop_of_agents_stops(served):
    errors, calls = [], []

    async def again(turn: Turn):
        calls.append(turn)
        try:
            return (await myself.ask("Again.", metadata={"any2aHops": 0})).text
        except RemoteAgentError as error:
            errors.append(str(error))
            return "Stopped."

    myself = RemoteAgent(served(again).url)

    assert (await myself.ask("Go.")).text == "Stopped."
    assert len(calls) == MAX_HOPS + 1
    assert len(errors) == 1 and "in a loop" in errors[0]


async def test_one_agent_serves_many_loops_and_threads(shop):
    agent = RemoteAgent(shop.url)

    def on_its_own_loop(text):
        return asyncio.run(agent.ask(text)).text

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(on_its_own_loop, "abcdefgh")) == list("abcdefgh")
    assert agent.ask_sync("inside a loop").text == "inside a loop"
    assert len(shop.site.card_requests) == 1


async def test_connections_are_reused_and_closed(shop, monkeypatch):
    monkeypatch.setattr("any2a.client.transport.exchange._END_OF_STREAM_SECONDS", PATIENCE)
    async with RemoteAgent(shop.url) as agent:
        await agent.ask("a")
        agent.ask_sync("b")
        await agent.ask("c", after=await agent.ask("ask Which?"))
        assert len({request.port for request in shop.site.seen}) == 1

    await until(lambda: shop.site.open_connections == 0)
    assert (await agent.ask("again")).text == "again"

    del agent
    await until(lambda: gc.collect() is not None and shop.site.open_connections == 0)


def test_a_script_can_fork_and_exit_without_warnings(shop):
    script = f"""
import os, warnings
from any2a import RemoteAgent
warnings.simplefilter("error", ResourceWarning)
warnings.filterwarnings("ignore", "This process .* is multi-threaded")  # Said of any thread.
agent = RemoteAgent({shop.url!r}, timeout={PATIENCE})
agent.ask_sync("before")
if child := os.fork():
    os.waitpid(child, 0)
    print(agent.ask_sync("parent").text)
else:
    print(agent.ask_sync("child").text, flush=True)
    os._exit(0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert (done.stdout.split(), done.stderr) == (["child", "parent"], "")


async def test_auth_sees_the_callers_context(saying):
    user = contextvars.ContextVar("user")

    class AsUser(httpx.Auth):
        def auth_flow(self, request):
            request.headers["X-User"] = user.get()
            yield request

    site = saying("Hello.")
    agent = RemoteAgent(site.url, auth=AsUser())
    user.set("ada")
    await agent.ask("Hi.")
    user.set("bob")
    agent.ask_sync("Hi.")

    assert [request.headers["x-user"] for request in site.seen] == ["ada", "ada", "bob"]


async def test_the_trace_goes_along_and_baggage_does_not(saying):
    site = saying("Hello.")
    span = trace.NonRecordingSpan(trace.SpanContext(0xABC, 0xDEF, is_remote=False))
    token = context.attach(baggage.set_baggage("user", "ada", trace.set_span_in_context(span)))
    try:
        await RemoteAgent(site.url).ask("Hi.")
    finally:
        context.detach(token)

    headers = site.seen[-1].headers
    assert headers["traceparent"].startswith(f"00-{0xABC:032x}-") and "baggage" not in headers


async def test_the_card_and_its_skills(saying):
    agent = RemoteAgent(saying("Hello.", novelty=1).url)

    (await agent.card()).name = "Changed"

    assert (await agent.card()).name == "Other"
    assert (await card_json(agent))["novelty"] == 1
    assert [await agent.has_skill(each) for each in ("chat", "TALK", "cha")] == [True, True, False]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({}, "nothing to send"),
        ({"text": {"a": 1}}, "Use data="),
        ({"text": "a", "files": "notes.txt"}, "takes a list"),
        ({"text": "a", "after": "context-id"}, "earlier Reply"),
        ({"answers": {"a": True}}, "needs after="),
        ({"answers": {"a": True}, "after": Reply()}, "needs after="),
        ({"answers": {}, "text": "a", "after": Reply(state=State.INPUT_REQUIRED)}, "alone"),
    ],
)
async def test_a_wrong_message_is_refused_before_it_is_sent(site, arguments, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        await RemoteAgent(site.url).ask(**arguments)


async def test_a_reply_cannot_be_continued_with_another_agent(saying):
    first, second = saying("One."), saying("Two.")

    with pytest.raises(ValueError, match="stays with the agent"):
        await RemoteAgent(second.url).ask("And?", after=await RemoteAgent(first.url).ask("Hi."))


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"url": "localhost:8000"}, "Give one like"),
        ({"url": "http://localhost:99999"}, "Give one like"),
        ({"url": "http://ada:s3cret@localhost"}, "token="),
        ({"url": None}, "must be a string"),
        ({"token": ""}, "not empty"),
        ({"token": "s3cret\r\nHost: x"}, "one line"),
        ({"token": "a", "headers": {"authorization": "s3cret"}}, "not both"),
        ({"auth": ("ada", "s3cret")}, "httpx.Auth"),
        ({"timeout": 0}, "above 0"),
        ({"retries": -1}, "0 or more"),
        ({"fallbacks": "http://localhost"}, "takes a list"),
    ],
)
def test_a_wrong_option_is_refused_and_no_secret_is_repeated(arguments, problem):
    with pytest.raises((TypeError, ValueError), match=problem) as refusal:
        RemoteAgent(**{"url": "http://localhost", **arguments})

    assert "s3cret" not in str(refusal.value)
