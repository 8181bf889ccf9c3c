"""The agent that `benchmarks.bounds` puts under load."""

import asyncio
import os

from starlette.applications import Starlette

from any2a import File, Limits, Turn, to_a2a
from any2a.auth import Tokens

TOKEN = "benchmark"
PENDING_BYTES = 64 * 2**20


async def printer(turn: Turn) -> str | File:
    match turn.text.split():
        case ["text", size]:
            return "x" * int(size)
        case ["file", size]:
            return File("out.pdf", os.urandom(int(size)))
    await asyncio.sleep(1)  # So that the messages are held at the same time.
    return "ok"


def app(store: str, grpc_port: int) -> Starlette:
    limits = Limits(pending_bytes=PENDING_BYTES)
    auth = Tokens({TOKEN: "caller"})
    return to_a2a(printer, store=store, auth=auth, limits=limits, grpc_port=grpc_port)
