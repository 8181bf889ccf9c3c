"""Databases as released versions left them. Never edit one: record a new one beside it.

To record the current format: python -m tests.stored.samples
"""

import asyncio
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path

from any2a import Limits, serve
from any2a.auth import Tokens
from any2a.store.schema import VERSION
from any2a.testing import AgentSpec, Call, ScriptedModel
from tests.postgres import Postgres, find_postgres
from tests.support import Wire, free_port

FOLDER = Path(__file__).parent
_FIRST = ["adk", "langgraph", "pydantic_ai", "semantic_kernel"]
FRAMEWORKS = {
    1: _FIRST,
    2: [*_FIRST, "agent_framework", "beeai", "langchain", "openai_agents", "strands"],
}
"""Those in each format's sample."""
_CENTURY = 100 * 365 * 24 * 3600
_FIRST_VISIT = [Call("check_stock", item="chair"), "Noted.", Call("place_order", item="chair")]


@contextmanager
def shop(framework, store, script, orders):
    def check_stock(item: str) -> str:
        """Count an item."""
        return "fourteen left"

    def place_order(item: str) -> str:
        """Order an item."""
        orders.append(item)
        return "ordered"

    with ScriptedModel(script) as model:
        spec = AgentSpec(
            name=framework, model_url=model.url, tools=[check_stock], gated_tools=[place_order]
        )
        with serve(
            import_module(f"tests.frameworks.{framework}").build(spec),
            store=store,
            auth=Tokens({"s3cret": "alice"}),
            webhooks=["127.0.0.1"],
            limits=Limits(task_seconds=_CENTURY, conversation_seconds=_CENTURY),
        ) as server:
            yield Wire(server, "s3cret"), model


async def _visit(store):
    for framework in FRAMEWORKS[VERSION]:
        with shop(framework, store, _FIRST_VISIT, []) as (wire, _):
            await wire.send("My colour is teal.", contextId="visit", messageId="first")
            task = await wire.send("Order a chair.", contextId="visit")
            hook = {"id": "hook", "url": f"http://127.0.0.1:{free_port()}/", "token": "t0ken"}
            await wire.call("CreateTaskPushNotificationConfig", taskId=task["id"], **hook)


def restore(sample, store):
    if store.startswith("sqlite"):
        with closing(sqlite3.connect(store.removeprefix("sqlite:///"))) as database:
            database.executescript(sample.read_text())
    else:
        import psycopg

        with psycopg.connect(store) as database:
            database.execute(sample.read_text())


def _record():
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        asyncio.run(_visit(f"sqlite:///{folder}/agents.db"))
        with closing(sqlite3.connect(f"{folder}/agents.db")) as database:
            _write("sqlite", database.iterdump())

        asyncio.run(_visit(store := postgres.new_database()))
        command = [find_postgres() / "pg_dump", "--inserts", "--no-owner", store]
        dump = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        noise = ("--", "\\", "SET ", "SELECT pg_catalog")
        _write("postgresql", (n for n in dump.splitlines() if n and not n.startswith(noise)))


def _write(dialect, lines):
    with (FOLDER / f"v{VERSION}.{dialect}.sql").open("x") as sample:
        sample.writelines(f"{line}\n" for line in lines)


if __name__ == "__main__":
    _record()
