"""The threads that tools run in, and the MCP servers that they leave behind."""

import asyncio
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

from anyio import CapacityLimiter, to_thread
from pydantic_ai import AbstractToolset, CombinedToolset

from any2a.adapter import contained

T = TypeVar("T")


class ToolThreads(Executor):
    """AnyIO's threads, where sync tools expect to run, less the limit of 40 that callers share."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        def call() -> T:
            with contained():
                return fn(*args, **kwargs)

        work = to_thread.run_sync(call, limiter=CapacityLimiter(1))
        return asyncio.run_coroutine_threadsafe(work, asyncio.get_running_loop())


async def close_mcp(toolsets: Sequence[AbstractToolset[Any]]) -> None:
    """End stdio servers, which are kept alive between runs."""
    # MCP support is optional, and an agent that uses it has imported it.
    if mcp := sys.modules.get("pydantic_ai.mcp"):
        leaves: list[AbstractToolset[Any]] = []
        CombinedToolset(toolsets).apply(leaves.append)
        servers = [leaf for leaf in leaves if isinstance(leaf, mcp.MCPToolset)]
        # Closing the whole client would raise an earlier failure to connect again.
        await asyncio.gather(*(server.client.transport.close() for server in servers))
