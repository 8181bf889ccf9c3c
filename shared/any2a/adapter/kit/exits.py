"""Keeps `sys.exit()` in a tool, a callback or a node from stopping the server.

asyncio stops its loop when `SystemExit` leaves a task. Frameworks run the owner's code in tasks of
their own, with no hook around it, so the tasks are wrapped as they are made.
"""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from any2a.adapter.errors import contained

_in_turn: ContextVar[bool] = ContextVar("any2a_contains_tasks", default=False)


@contextmanager
def contained_tasks() -> Iterator[None]:
    """Make `SystemExit` an error in the tasks that start from here. Others are left alone."""
    loop = asyncio.get_running_loop()
    found: Any = loop.get_task_factory()
    factory: Any = found if isinstance(found, _TaskFactory) else _TaskFactory(found)
    loop.set_task_factory(factory)
    factory.turns += 1
    token = _in_turn.set(True)
    try:
        yield
    finally:
        _in_turn.reset(token)
        factory.turns -= 1
        current: Any = loop.get_task_factory()
        if not factory.turns and current is factory:
            loop.set_task_factory(factory.previous)


class _TaskFactory:
    def __init__(self, previous: Any) -> None:
        self.previous = previous
        self.turns = 0

    def __call__(
        self, loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, Any], **options: Any
    ) -> "asyncio.Task[Any]":
        wrapped = _contain(work) if _in_turn.get() else work
        task: asyncio.Task[Any]
        if self.previous:
            task = self.previous(loop, wrapped, **options)
        else:
            task = asyncio.Task(wrapped, loop=loop, **options)
        if wrapped is not work:
            # A task that is canceled before it starts never awaits its work.
            task.add_done_callback(lambda _: work.close())
        return task


async def _contain(work: Coroutine[Any, Any, Any]) -> Any:
    with contained():
        return await work
