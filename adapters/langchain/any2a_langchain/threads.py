"""Room for sync tools and steps, which LangChain runs in the event loop's default executor."""

import asyncio
import gc
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from weakref import WeakKeyDictionary


class _WidePool(ThreadPoolExecutor):
    def __init__(self) -> None:
        super().__init__(max_workers=1000, thread_name_prefix="any2a")
        self.turns = 0
        self.replaced = ThreadPoolExecutor(thread_name_prefix="asyncio")


_pools: WeakKeyDictionary[asyncio.AbstractEventLoop, _WidePool] = WeakKeyDictionary()


@contextmanager
def enough_threads() -> Iterator[None]:
    """While turns run, replace asyncio's own pool, which a few slow tools fill.

    A pool that somebody chose stays.
    """
    loop = asyncio.get_running_loop()
    current = _default_pool(loop)
    if isinstance(current, _WidePool):
        pool = current
    elif current is None or getattr(current, "_thread_name_prefix", "") == "asyncio":
        pool = _pools.get(loop) or _pools.setdefault(loop, _WidePool())
        if isinstance(current, ThreadPoolExecutor):
            pool.replaced = current
        loop.set_default_executor(pool)
    else:
        yield
        return
    pool.turns += 1
    try:
        yield
    finally:
        pool.turns -= 1
        if not pool.turns and _default_pool(loop) is pool:
            loop.set_default_executor(pool.replaced)


def _default_pool(loop: asyncio.AbstractEventLoop) -> Executor | None:
    """asyncio's loop keeps it in a private attribute, and uvloop's shows it only to `gc`."""
    held = [getattr(loop, "_default_executor", None), *gc.get_referents(loop)]
    return next((each for each in held if isinstance(each, Executor)), None)
