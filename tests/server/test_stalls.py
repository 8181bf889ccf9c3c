"""A database that stops answering, without saying so."""

import asyncio
import json
import sqlite3
from contextlib import closing, contextmanager

import httpx
import psycopg
import pytest

from any2a import Limits, to_a2a
from tests.server.proxy import Proxy
from tests.support import RpcError, Wire, answer, eventually, said, state

needs_postgres = pytest.mark.needs("postgres")


@pytest.fixture
def hurried(monkeypatch):
    """Shorter waits, for the servers in this process."""
    monkeypatch.setattr("any2a.server.ledger.queue.LEASE_SECONDS", 1)
    monkeypatch.setattr("any2a.server.turns.upkeep._RENEW_SECONDS", 0.2)
    monkeypatch.setattr("any2a.server.turns.upkeep._STALL_SECONDS", 0.3)
    monkeypatch.setattr("any2a.store.database._WAIT_SECONDS", 2)


@pytest.fixture
def database(postgres):
    return postgres.new_database()


@pytest.fixture
def proxy(database, served):
    """It needs `served` only to end first, so that no server is left hanging on it."""
    with Proxy(database) as proxy:
        yield proxy


def ask(database, statement):
    with psycopg.connect(database) as connection:
        result = connection.execute(statement)
        return result.fetchone()[0] if result.description else None


@contextmanager
def writes_blocked(store):
    """Reads go on, as they do during CREATE INDEX."""
    if store.startswith("sqlite"):
        with closing(sqlite3.connect(store.removeprefix("sqlite:///"))) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield
    else:
        with psycopg.connect(store) as connection:
            connection.execute("LOCK TABLE any2a_tasks IN SHARE MODE")
            yield


async def health_becomes(wire, status):
    async def look():
        return (await wire.http("GET", "/health")).status_code == status

    await eventually(look)


async def test_a_stall_longer_than_a_lease_fails_no_running_task(
    hurried, monkeypatch, served, clerk, sql_store
):
    monkeypatch.setattr("any2a.store.database._WAIT_SECONDS", 10)  # So that nothing raises.
    pair = [Wire(served(clerk.clerk, store=sql_store)) for _ in range(2)]
    tasks = [await wire.start("hold") for wire in pair]
    await asyncio.sleep(0.6)  # Showing their text would renew their leases.
    with writes_blocked(sql_store):
        await asyncio.sleep(2.5)
    await asyncio.sleep(1.2)
    clerk.release()
    assert [state(await pair[0].settled(task)) for task in tasks] == ["completed"] * 2


@needs_postgres
async def test_hung_connections_give_503_and_are_replaced(hurried, served, clerk, proxy):
    wire = Wire(served(clerk.clerk, store=proxy.url))
    await asyncio.gather(*(wire.send("a") for _ in range(20)))
    running = await wire.start("hold")

    proxy.serves_new = False
    proxy.hang()
    for error in await asyncio.gather(*(wire.send("b") for _ in range(12)), return_exceptions=True):
        assert isinstance(error, RpcError)
        assert error.status == 503
    await health_becomes(wire, 503)

    proxy.serves_new = True
    await health_becomes(wire, 200)
    clerk.release()
    assert answer(await wire.settled(running)) == "Working. Done."
    assert "heard 'b'" not in clerk.notes()


@needs_postgres
async def test_neither_health_nor_stopping_waits_for_an_error(
    hurried, monkeypatch, served, clerk, proxy
):
    monkeypatch.setattr("any2a.store.database._WAIT_SECONDS", 600)
    server = served(clerk.clerk, store=proxy.url)
    await Wire(server).send("a")
    proxy.hang()
    await health_becomes(Wire(server), 503)
    await asyncio.to_thread(server.stop)


@needs_postgres
async def test_a_long_lock_leaves_no_connections_waiting(hurried, served, clerk, database):
    wire = Wire(served(clerk.clerk, store=database))
    await wire.send("a")
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with writes_blocked(database):
        await asyncio.gather(*(wire.send("b") for _ in range(16)), return_exceptions=True)
        await eventually(lambda: ask(database, waiting) <= 2)  # The chores keep trying.


@needs_postgres
async def test_an_approval_whose_commit_is_not_heard_of_fails_and_runs_nothing(
    hurried, served, clerk, proxy
):
    wire = Wire(served(clerk.clerk, store=proxy.url))
    task = await wire.send("order chairs")
    proxy.lose_commit_of = b"approval-1"
    with pytest.raises(RpcError, match="cannot reach its store"):
        await wire.send("yes", after=task, messageId="approval-1")
    again = await wire.send("yes", after=task, messageId="approval-1")
    assert (state(again), "not run again" in said(again)) == ("failed", True)
    assert clerk.notes() == []
    assert answer(await wire.send("a", after=again)) == "order chairs | a"


@needs_postgres
async def test_a_result_whose_commit_is_not_heard_of_is_kept(hurried, served, clerk, proxy):
    wire = Wire(served(clerk.clerk, store=proxy.url))
    task = await wire.send("order chairs")
    proxy.lose_commit_of = b'{"order": true}'
    assert state(await wire.send("yes", after=task)) == "completed"
    assert proxy.lose_commit_of is None
    assert clerk.notes() == ["ran order chairs"]


@needs_postgres
async def test_a_large_message_on_a_slow_link_is_not_cut_short(hurried, served, proxy):
    wire = Wire(served(lambda text: str(len(text)), name="counter", store=proxy.url))
    for _ in range(50):  # A statement in frequent use is prepared, and then sent in one piece.
        await wire.send("a")
    proxy.bytes_per_second = 4_000_000
    assert state(await wire.start("a" * 12_000_000)) == "working"
    proxy.bytes_per_second = None


@needs_postgres
async def test_slow_pruning_is_not_cut_short(hurried, served, clerk, database):
    wire = Wire(served(clerk.clerk, store=database, limits=Limits(task_seconds=1)))
    ask(
        database,
        """CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_sleep(2.5); RETURN OLD; END';
           CREATE TRIGGER slow BEFORE DELETE ON any2a_tasks
           FOR EACH ROW EXECUTE FUNCTION dawdle()""",
    )
    await wire.send("a")
    await eventually(lambda: ask(database, "SELECT count(*) FROM any2a_tasks") == 0)


@needs_postgres
async def test_requests_that_wait_for_the_start_share_its_failure(hurried, clerk, proxy):
    proxy.serves_new = False
    app = to_a2a(clerk.clerk, store=f"{proxy.url}?connect_timeout=2")
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        replies = await asyncio.gather(*(client.get("http://localhost/health") for _ in range(3)))
        assert ([reply.status_code for reply in replies], len(proxy.links)) == ([503] * 3, 1)
        proxy.serves_new = True
        assert (await client.get("http://localhost/health")).status_code == 200
    await app.service.stop()


@needs_postgres
async def test_sigterm_ends_a_process_whose_connections_hang(replica, proxy):
    server = await replica(proxy.url, LIMITS=json.dumps({"drain_seconds": 0.2}))
    await Wire(server).send("a")
    proxy.hang()
    await asyncio.sleep(3)  # A chore is waiting on one by now.
    server.process.terminate()
    await eventually(lambda: server.process.poll() is not None)
