"""PostgreSQL behind a pooler that may give each transaction another session."""

import asyncio
from contextlib import ExitStack

import httpx
import psycopg
import pytest

from any2a import serve
from tests.support import Wire, answer, eventually, listens

pytestmark = [pytest.mark.needs("postgres"), pytest.mark.needs("pgbouncer")]

SESSIONS = 3


def counter(turn):
    count = (turn.load(int) or 0) + 1
    turn.save(b"%d" % count)
    return str(count)


@pytest.fixture
async def pooled(postgres):
    with postgres.pooler(SESSIONS) as port:
        await eventually(lambda: listens(port))
        yield str(httpx.URL(postgres.new_database()).copy_with(port=port))


async def test_no_call_fails_and_no_session_keeps_anything_of_ours(pooled):
    async def converse(replicas):
        task = None
        for turn in range(8):
            task = await Wire(replicas[turn % 2]).send("count", after=task)
        return answer(task)

    with serve(counter, store=pooled) as one, serve(counter, store=pooled) as two:
        assert await asyncio.gather(*(converse([one, two]) for _ in range(10))) == ["8"] * 10
        assert (await Wire(one).http("GET", "/health")).status_code == 200

    left = """SELECT (SELECT count(*) FROM pg_settings WHERE source = 'session'
                      AND name LIKE '%timeout'),
                     (SELECT count(*) FROM pg_prepared_statements),
                     (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')"""
    with ExitStack() as held:  # Each open transaction keeps one of the sessions.
        others = [held.enter_context(psycopg.connect(pooled)) for _ in range(SESSIONS)]
        assert [other.execute(left).fetchone() for other in others] == [(0, 0, 0)] * SESSIONS
