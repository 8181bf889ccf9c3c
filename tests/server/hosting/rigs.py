"""A small adapter, and servers that run on the test's own loop."""

import asyncio
from contextlib import asynccontextmanager

import uvicorn

from any2a import Answer
from any2a.adapter import Adapter, Profile, Tool
from any2a.server.hosting import listen
from tests.support import eventually


@asynccontextmanager
async def run_by(server):
    """Gives the address of this uvicorn server, and ends it."""
    with listen("127.0.0.1", 0) as listener:
        running = asyncio.create_task(server.serve([listener]))
        await eventually(lambda: server.started or (running.done() and running.result()))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await running


def hosted(app):
    return run_by(uvicorn.Server(uvicorn.Config(app, log_config=None)))


def addresses(card):
    return {interface["url"].rstrip("/") for interface in card["supportedInterfaces"]}


class Stock(Adapter):
    closed = 0

    async def describe(self):
        tools = [
            Tool("check", "Count an item.\n\n    In stock only.\n\n    Args:\n        sku: Which."),
            Tool("check", "The same tool, of a sub-agent."),
            Tool("order"),
            Tool("write_off", "Secret."),
        ]
        return Profile(name="stock desk", description="Knows the stock.", tools=tools)

    async def run(self, turn):
        yield Answer("3")

    async def aclose(self):
        self.closed += 1
