"""`/health` and `/ping`, of a process that answers but may be unable to finish a turn."""

import asyncio
import resource
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from any2a import Limits, to_a2a
from tests.server.hosting.rigs import hosted
from tests.support import RpcError, Wire, eventually, state


async def becomes(wire, status):
    async def look():
        reply = await wire.http("GET", "/health")
        return reply.json()["status"] == status and reply

    reply = await eventually(look)
    ping = await wire.http("GET", "/ping")
    assert reply.status_code == ping.status_code == (200 if status == "ok" else 503)


async def test_ping_says_whether_a_turn_is_running(served, clerk):
    wire = Wire(served(clerk.clerk))

    async def says(status):
        reply = await wire.http("GET", "/ping")
        return (reply.status_code, reply.json()) == (200, {"status": status})

    assert await says("Healthy")
    await wire.start("hold")
    assert await says("HealthyBusy")
    clerk.release()
    await eventually(lambda: says("Healthy"))


async def test_a_full_disk_shows_though_no_message_comes(replica, tmp_path):
    server = await replica(f"sqlite:///{tmp_path}/agents.db")
    wire = Wire(server)
    await becomes(wire, "ok")

    # No write may reach past a file's first byte, which to SQLite is a disk with no room.
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    await becomes(wire, "store unwritable")
    with pytest.raises(RpcError) as refused:
        await wire.send("a")
    assert refused.value.status == 503

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert state(await wire.send("a")) == "completed"
    await becomes(wire, "ok")


@pytest.mark.needs("postgres")
async def test_a_database_that_has_become_read_only_shows(served, clerk, postgres):
    url = postgres.new_database()
    wire = Wire(served(clerk.clerk, store=url))
    await becomes(wire, "ok")
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = on")
        admin.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
    await becomes(wire, "store unwritable")


@pytest.mark.parametrize("pool", ["any2a's", "the loop's"])
async def test_threads_that_are_all_stuck_show_until_one_is_free(monkeypatch, caplog, pool):
    freed, threads = threading.Event(), ThreadPoolExecutor(1)

    def blocks(text):
        freed.wait()

    async def blocks_in_a_tool(text):
        await asyncio.to_thread(freed.wait)

    if pool == "any2a's":
        monkeypatch.setattr("any2a.adapter.threads._pool", lambda process: threads)
    else:
        monkeypatch.setattr(asyncio.get_running_loop(), "_default_executor", threads)
    agent = blocks if pool == "any2a's" else blocks_in_a_tool
    async with hosted(to_a2a(agent, limits=Limits(turn_seconds=0.3))) as url:
        try:
            assert state(await Wire(url).send("a")) == "failed"
            await becomes(Wire(url), "threads stuck")
        finally:
            freed.set()
        await becomes(Wire(url), "ok")
    assert "No thread has been free" in caplog.text
