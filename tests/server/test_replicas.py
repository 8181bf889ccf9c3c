"""Several servers on one database, and what survives a crash."""

import asyncio
import json
import signal
import sqlite3

import httpx
import pytest

from any2a import Answer, Turn, serve, to_a2a
from any2a.adapter import Adapter, Profile
from any2a.store import StoreError
from any2a.testing import Call, ScriptedModel
from tests.support import RpcError, Wire, answer, eventually, message, said, state


@pytest.fixture
def pair(served, clerk, sql_store):
    """Two servers that share nothing but the database."""
    return [Wire(served(clerk.clerk, store=sql_store)) for _ in range(2)]


async def test_either_replica_continues_a_conversation_in_order(pair, clerk):
    first = await pair[0].start("hold")
    queued = [await pair[(n + 1) % 2].start(text, after=first) for n, text in enumerate("abcd")]
    clerk.release()
    assert answer(await pair[1].settled(queued[-1])) == "hold | a | b | c | d"


async def test_a_message_sent_to_both_replicas_runs_once(pair, clerk):
    sends = asyncio.gather(*(wire.send("hold", messageId="m", contextId="c") for wire in pair))
    await eventually(clerk.notes)
    clerk.release()
    one, two = await sends
    assert (one["id"], answer(one)) == (two["id"], answer(two))
    assert clerk.notes() == ["holding hold"]


async def test_one_replica_cancels_what_the_other_runs(pair, clerk):
    task = await pair[0].start("hold")
    await eventually(clerk.notes)
    assert state(await pair[1].cancel(task)) == "canceled"
    assert answer(await pair[1].send("a", after=task)) == "hold | a"
    assert clerk.notes() == ["holding hold", "stopped hold", "heard 'a'"]
    assert state(await pair[0].get(task)) == "canceled"


async def test_one_replica_streams_what_the_other_runs(pair, clerk):
    task = await pair[0].start("hold")
    async with pair[1].events("SubscribeToTask", id=task["id"]) as events:
        while "Working. " not in str(await anext(events)):
            pass
        clerk.release()
        *_, whole, end = [event async for event in events]
    assert whole["artifactUpdate"]["artifact"]["parts"] == [{"text": "Working. Done."}]
    assert state(end["statusUpdate"]) == "completed"


async def test_a_subscriber_sees_a_resume_on_the_other_replica(pair):
    task = await pair[0].send("order chairs")
    async with pair[0].events("SubscribeToTask", id=task["id"]) as events:
        await anext(events)
        await pair[1].send("yes", after=task)
        assert state([event async for event in events][-1]["statusUpdate"]) == "completed"


async def test_one_approval_sent_to_two_processes_at_once_runs_once(replica, clerk, sql_store):
    # They start together, too, on a database with no tables.
    pair = [Wire(p) for p in await asyncio.gather(replica(sql_store), replica(sql_store))]
    for number in range(20):
        task = await pair[number % 2].send(f"order {number}")
        await asyncio.gather(*(w.send("yes", after=task) for w in pair), return_exceptions=True)
    assert clerk.notes() == [f"ran order {number}" for number in range(20)]


async def test_what_a_killed_process_left_is_ended_by_another(
    replica, served, clerk, sql_store, hook
):
    doomed, steady = await asyncio.gather(replica(sql_store), replica(sql_store))
    wire = Wire(doomed)
    survivor = Wire(served(clerk.clerk, store=sql_store, webhooks=["127.0.0.1"]))
    alive = await Wire(steady).start("hold on")
    hook.up = False
    await wire.send("a", configuration=hook.configuration)
    task = await wire.send("order slowly")
    await wire.start("yes", after=task)
    follow_up = await survivor.start("b", contextId=task["contextId"])
    await eventually(lambda: "holding order slowly" in clerk.notes() and hook.refused)

    doomed.kill()
    hook.up = True

    failed = await survivor.settled(task, seconds=30)
    assert (state(failed), "server stopped" in said(failed)) == ("failed", True)
    assert answer(await survivor.settled(follow_up)) == "order slowly | b"
    with pytest.raises(RpcError, match="is failed"):
        await survivor.send("yes", after=task)
    assert clerk.notes().count("ran order slowly") == 1
    await eventually(lambda: "completed" in hook.states)
    # It began first, so its first lease has run out too.
    assert state(await survivor.get(alive)) == "working"


@pytest.mark.parametrize("framework", ["adk", "pydantic_ai", "langgraph", "semantic_kernel"])
async def test_a_waiting_approval_survives_a_kill(replica, clerk, sql_store, hook, framework):
    script = ["Noted.", Call("place_order", item="chair"), "Ordered."]
    with ScriptedModel(script) as model:
        server = await replica(sql_store, FRAMEWORK=framework, MODEL=model.url)
        wire = Wire(server)
        first = await wire.send("My colour is teal.")
        task = await wire.send("Order a chair.", after=first, configuration=hook.configuration)
        assert state(task) == "input-required"

        server.kill()
        await server.start()

        assert await wire.get(first) == first
        assert answer(await wire.send("yes", after=task)) == "Ordered."
        assert "My colour is teal." in str(model.requests[-1].messages)
    assert clerk.notes() == ["ran chair"]
    await eventually(lambda: "completed" in hook.states)
    assert hook.tokens == {"t0ken"}


async def test_sigterm_lets_running_turns_finish(replica, served, clerk, sql_store):
    server = await replica(sql_store)
    background = await Wire(server).start("hold one")
    async with Wire(server).events("SendStreamingMessage", message=message("hold two")) as events:
        await anext(events)
        server.process.send_signal(signal.SIGTERM)
        await eventually(lambda: not server.listens())
        await asyncio.sleep(1)  # Long enough for a server that cuts its streams to do so.
        clerk.release()
        assert state([event async for event in events][-1]["statusUpdate"]) == "completed"
    await asyncio.to_thread(server.process.wait, 60)
    after = Wire(served(clerk.clerk, store=sql_store))
    assert state(await after.get(background)) == "completed"


async def test_a_turn_that_outlasts_the_drain_is_failed(replica, served, clerk, tmp_path):
    store = f"sqlite:///{tmp_path}/agents.db"
    server = await replica(store, LIMITS=json.dumps({"drain_seconds": 0.2}))
    wire = Wire(server)
    background = await wire.start("hold 1")
    callers = asyncio.gather(wire.send("hold 2"), wire.stream("hold 3"))
    await eventually(lambda: len(clerk.notes()) == 3)

    server.process.send_signal(signal.SIGTERM)

    blocking, events = await callers
    await asyncio.to_thread(server.process.wait, 60)
    background = await Wire(served(clerk.clerk, store=store)).get(background)
    for ending in (blocking, events[-1]["statusUpdate"], background):
        assert (state(ending), "shut down" in said(ending)) == ("failed", True)


async def test_a_draining_server_says_so_and_takes_no_more_turns(served, clerk):
    app = to_a2a(clerk.clerk)
    wire = Wire(served(app))
    await app.service.drain(0)
    health = await wire.http("GET", "/health")
    assert (health.status_code, health.json()) == (503, {"status": "draining"})
    with pytest.raises(RpcError, match="shutting down"):
        await wire.send("a")


@pytest.mark.needs("postgres")
async def test_an_outage_gives_errors_and_then_passes(served, clerk, postgres):
    wire = Wire(served(clerk.clerk, store=postgres.new_database()))
    running = await wire.start("hold")
    queued = await wire.start("a", after=running)

    async def health_is(status):
        return (await wire.http("GET", "/health")).status_code == status

    postgres.crash()
    try:
        with pytest.raises(RpcError, match="cannot reach its store") as error:
            await wire.send("lost")
        assert error.value.status == 503
        assert "postgres" not in str(error.value)
        clerk.release()
        await eventually(lambda: health_is(503))
    finally:
        postgres.start()

    await eventually(lambda: health_is(200))
    assert answer(await wire.settled(running)) == "Working. Done."
    assert answer(await wire.settled(queued)) == "hold | a"


async def test_agents_that_share_a_database_see_nothing_of_each_other(served, clerk, sql_store):
    one, two = (Wire(served(clerk.clerk, store=sql_store, name=name)) for name in ("one", "two"))
    task = await one.send("a", messageId="m")
    assert answer(await two.send("b", after=task, messageId="m")) == "b"
    with pytest.raises(RpcError, match="not found"):
        await two.get(task)


def test_an_agent_needs_a_name_to_be_stored(tmp_path):
    with pytest.raises(ValueError, match="Pass name="):
        serve(lambda text: text, store=f"sqlite:///{tmp_path}/agents.db")


class Successor(Adapter):
    state_format = "function/2"

    async def describe(self):
        return Profile(name="clerk")

    async def run(self, turn):
        turn.save(b"new")
        yield Answer("read")


def misreader(turn: Turn):
    try:
        return turn.load(int)
    finally:
        turn.save(b"0")


@pytest.mark.parametrize("other", [Successor(), misreader])
async def test_state_that_cannot_be_read_fails_the_task_and_is_kept(
    served, clerk, sql_store, other
):
    wire = Wire(served(clerk.clerk, store=sql_store))
    first = await wire.send("a")
    task = await Wire(served(other, store=sql_store, name="clerk")).send("b", after=first)
    assert (state(task), "stored state cannot be read" in said(task)) == ("failed", True)
    assert answer(await wire.send("c", after=first)) == "a | c"


def test_a_database_from_a_later_release_is_refused(clerk, tmp_path):
    store = f"sqlite:///{tmp_path}/agents.db"
    serve(clerk.clerk, store=store).stop()
    with sqlite3.connect(tmp_path / "agents.db") as database:
        database.execute("UPDATE any2a_version SET version = 99")
    with pytest.raises(StoreError, match=r"format 99.*Upgrade any2a"):
        serve(clerk.clerk, store=store)


def test_a_database_that_cannot_be_reached_is_named_without_its_password(served, clerk):
    with serve(clerk.clerk) as gone:
        address = httpx.URL(gone.url).netloc.decode()
    with pytest.raises(StoreError, match=f"{address}/db") as error:
        serve(clerk.clerk, store=f"postgresql://agent:s3cret@{address}/db")
    assert "s3cret" not in str(error.value)
