"""An upgrade that is killed halfway leaves the database as it was."""

import signal
import subprocess
import sys

import sqlalchemy as sql

from tests.stored.samples import FOLDER, restore, shop
from tests.support import ROOT, answer

KILLED_BEFORE_ITS_LAST_STATEMENT = """
import os, signal, sys
import sqlalchemy
from any2a import serve

@sqlalchemy.event.listens_for(sqlalchemy.Engine, "before_cursor_execute")
def die(connection, cursor, statement, *_):
    if statement.startswith("UPDATE any2a_version"):
        os.kill(os.getpid(), signal.SIGKILL)

serve(lambda text: text, name="any", store=sys.argv[1])
"""


def contents(store):
    engine = sql.create_engine(store.replace("postgresql:", "postgresql+psycopg:"))
    (found := sql.MetaData()).reflect(engine)
    with engine.connect() as connection:
        rows = {n: connection.execute(t.select()).mappings().all() for n, t in found.tables.items()}
    engine.dispose()
    return rows


async def test_a_killed_upgrade_changes_nothing_and_the_next_start_finishes_it(sql_store):
    restore(FOLDER / f"v1.{sql_store.partition(':')[0]}.sql", sql_store)
    before = contents(sql_store)

    command = [sys.executable, "-c", KILLED_BEFORE_ITS_LAST_STATEMENT, sql_store]
    assert subprocess.run(command, cwd=ROOT, timeout=60).returncode == -signal.SIGKILL

    assert contents(sql_store) == before
    orders = []
    with shop("pydantic_ai", sql_store, ["Ordered."], orders) as (wire, _):
        waiting, _ = (await wire.call("ListTasks"))["tasks"]
        assert answer(await wire.send("yes", after=waiting)) == "Ordered."
    assert orders == ["chair"]
