"""Blocking code, kept off the event loop."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import ParamSpec, TypeVar

from any2a.adapter.errors import contained

P = ParamSpec("P")
T = TypeVar("T")

MOST_THREADS = 1000


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """asyncio's own has a handful of threads, so a few slow tools would stall every other.

    Threads do not survive a fork, so each process has its own.
    """
    return ThreadPoolExecutor(MOST_THREADS, thread_name_prefix="any2a-tool")


async def in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run a blocking function in a thread where `current_turn()` works.

    Cancelling stops the wait, not the function.
    """

    def call() -> T:
        try:
            with contained():
                return function(*args, **kwargs)
        except StopIteration as error:
            # A future cannot hold this one, and whoever awaits it would wait for ever.
            raise RuntimeError("The function raised StopIteration.") from error

    pool = _pool(os.getpid())
    return await asyncio.get_running_loop().run_in_executor(pool, copy_context().run, call)


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def on_this_loop(callback: Callable[[T], object]) -> Callable[[T], None]:
    """`callback`, to be called from any thread. It runs on the loop that is running now."""
    loop = asyncio.get_running_loop()

    def call(argument: T) -> None:
        if running_loop() is loop:
            callback(argument)
        elif not loop.is_closed():
            loop.call_soon_threadsafe(callback, argument)

    return call
