"""Plain functions served by any2a."""

import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette

from any2a import Limits, Turn, to_a2a
from any2a.server.app import AgentApp
from benchmarks import agents


def echo(store: str | None = None) -> Starlette:
    return to_a2a(agents.echo, store=store)


def write(store: str | None = None) -> Starlette:
    return to_a2a(agents.write, store=store)


def bounded(tasks: int) -> Starlette:
    return to_a2a(agents.echo, limits=Limits(tasks=tasks, conversations=tasks))


def filled(tasks: int) -> Starlette:
    """`echo`, with that many tasks in memory from the start."""
    from benchmarks.fill import fill_memory

    @asynccontextmanager
    async def lifespan(app: AgentApp) -> AsyncIterator[None]:
        async with app.running():
            await fill_memory((await app.service.start()).records.store, tasks)
            yield

    app = echo()
    app.router.lifespan_context = lifespan
    return app


def checksum() -> Starlette:
    async def checksum(turn: Turn) -> str:
        return str(zlib.crc32(turn.files[0].content or b""))

    return to_a2a(checksum)
