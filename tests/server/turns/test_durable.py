"""A durable turn goes on in the next process, as the same task."""

import asyncio
import signal
import sqlite3
from contextlib import closing

import pytest

from any2a import Limits, RemoteAgent, serve, to_a2a
from any2a.auth import Tokens
from any2a.server.turns import upkeep
from tests.server.builder import Builder
from tests.server.clerk import Clerk
from tests.support import Process, Wire, answer, eventually, said, state

AT_ONCE = Limits(drain_seconds=0)
ALICE = Tokens({"first": "alice", "second": "alice"})


@pytest.fixture(autouse=True)
def quick_upkeep(monkeypatch):
    monkeypatch.setattr(upkeep, "_RENEW_SECONDS", 0.1)


@pytest.fixture
def file_store(tmp_path):
    return f"sqlite:///{tmp_path}/agents.db"


@pytest.fixture
def deploy(served, tmp_path):
    def start(store, remote=None, **options):
        return served(Builder(tmp_path, remote), store=store, **{"durable": True, **options})

    return start


@pytest.fixture
def process(tmp_path):
    started = []

    def make(store):
        started.append(Process("tests.server.durable_replica:app", STORE=store, FOLDER=tmp_path))
        return started[-1]

    yield make
    for each in started:
        each.kill()


async def held(clerk, wire, text, **fields):
    task = await wire.start(text, **fields)
    await eventually(lambda: "holding " in clerk.notes())
    return task


def stop(server):
    return asyncio.to_thread(server.stop)


async def test_a_killed_turn_goes_on_and_repeats_no_tool(process, deploy, clerk, sql_store):
    doomed = await process(sql_store).start()
    task = await held(clerk, Wire(doomed), "dig attach hold paint")
    doomed.kill()

    done = await Wire(deploy(sql_store, usage=True)).settled(task)

    assert (state(done), answer(done)) == ("completed", "dig attach hold? paint")
    assert clerk.notes() == ["dig", "attach", "hold", "holding ", "paint"]
    assert [part.get("filename") for part in done["artifacts"][0]["parts"]] == [None, "plan.txt"]
    assert len(done["history"]) == 1


async def test_sigterm_hands_a_turn_over_at_its_next_step(process, deploy, clerk, file_store):
    old = await process(file_store).start()
    task = await held(clerk, Wire(old), "hold paint")
    old.process.send_signal(signal.SIGTERM)
    await eventually(lambda: not old.listens())
    await asyncio.sleep(1)  # The server notices the signal a moment after uvicorn.
    clerk.release()
    await asyncio.to_thread(old.process.wait, 20)
    assert "paint" not in clerk.notes()

    assert answer(await Wire(deploy(file_store)).settled(task, seconds=10)) == "hold paint"


async def test_a_turn_that_has_killed_three_processes_fails(process, deploy, clerk, file_store):
    server = await process(file_store).start()
    first = await Wire(server).send("dig")
    with pytest.raises(Exception, match=r"disconnected|ReadError|^$"):
        await Wire(server).send("crash", after=first)
    for _ in range(2):
        server.launch()
        await asyncio.to_thread(server.process.wait, 60)
    wire = Wire(await server.start())

    listed = await wire.call("ListTasks", contextId=first["contextId"])
    task = await wire.settled(listed["tasks"][0])

    assert (state(task), "3 servers died" in said(task)) == ("failed", True)
    assert clerk.notes() == ["dig", "crash", "crash", "crash"]
    assert answer(await wire.send("paint", after=first)) == "paint"


async def test_handovers_are_not_counted_as_crashes(deploy, clerk, file_store):
    server = deploy(file_store, limits=AT_ONCE)
    task = await Wire(server).start("hold hold hold hold paint")
    for number in range(1, 5):
        await eventually(lambda count=number: clerk.notes().count("holding ") == count)
        await stop(server)
        server = deploy(file_store, limits=AT_ONCE)
    assert answer(await Wire(server).settled(task)) == "hold? hold? hold? hold? paint"


async def test_queued_messages_keep_their_order(deploy, clerk, sql_store):
    old = deploy(sql_store, limits=AT_ONCE)
    first = await held(clerk, Wire(old), "hold a")
    *_, last = [await Wire(old).start(text, after=first) for text in "bcd"]
    await stop(old)

    assert answer(await Wire(deploy(sql_store)).settled(last)) == "d"
    assert clerk.notes()[-4:] == list("abcd")


async def test_usage_is_summed_over_the_processes(deploy, clerk, file_store):
    old = deploy(file_store, limits=AT_ONCE, usage=True)
    task = await held(clerk, Wire(old), "dig hold paint")
    await stop(old)

    reply = await RemoteAgent(deploy(file_store, usage=True).url).wait(task["id"])

    assert (reply.usage.input_tokens, reply.usage.requests) == (30, 3)


async def test_a_token_is_not_stored_so_a_resumed_turn_asks_for_it(
    deploy, clerk, file_store, tmp_path
):
    old = deploy(file_store, limits=AT_ONCE, auth=ALICE)
    task = await held(clerk, Wire(old, "first"), "hold token")
    await stop(old)
    with closing(sqlite3.connect(tmp_path / "agents.db")) as database:
        dump = "\n".join(database.iterdump())
    assert "first" not in dump and b"first".hex() not in dump.lower()

    wire = Wire(deploy(file_store, auth=ALICE), "second")
    task = await wire.settled(task)

    assert (state(task), "keeps no credentials" in said(task)) == ("auth-required", True)
    assert answer(await wire.send("token", after=task)) == "second"


async def test_a_remote_task_is_picked_up_after_the_caller_signs_in_again(
    served, deploy, file_store, tmp_path
):
    (tmp_path / "far").mkdir()
    far = Clerk(tmp_path / "far")
    remote = RemoteAgent(served(far.clerk, auth=ALICE).url, token=lambda turn: turn and turn.token)
    old = deploy(file_store, remote, auth=ALICE)
    task = await Wire(old, "first").start("remote paint")
    await eventually(far.notes)
    await stop(old)
    wire = Wire(deploy(file_store, remote, auth=ALICE), "second")
    task = await wire.settled(task)
    assert state(task) == "auth-required"
    far.release()

    done = await wire.send("Here I am.", after=task)

    assert answer(done) == "Working. Done. paint"
    assert far.notes() == ["holding hold"]


async def test_a_task_that_no_process_has_can_be_canceled(deploy, clerk, file_store):
    old = deploy(file_store, limits=AT_ONCE)
    task = await held(clerk, Wire(old), "hold hold")
    await stop(old)
    wire = Wire(deploy(file_store))

    assert state(await wire.cancel(task)) == "canceled"
    assert answer(await wire.send("paint", after=task)) == "paint"


async def test_a_server_without_the_option_fails_what_it_finds(deploy, clerk, file_store):
    old = deploy(file_store, limits=AT_ONCE)
    task = await held(clerk, Wire(old), "hold paint")
    await stop(old)

    task = await Wire(deploy(file_store, durable=False)).settled(task)

    assert (state(task), "server stopped" in said(task)) == ("failed", True)
    assert "paint" not in clerk.notes()


def test_the_option_needs_a_store_and_an_agent_that_can_resume(clerk, file_store, tmp_path):
    with pytest.raises(ValueError, match="Pass store="):
        to_a2a(Builder(tmp_path), durable=True)
    with pytest.raises(ValueError, match="cannot be served with durable=True"):
        serve(clerk.clerk, store=file_store, durable=True)
