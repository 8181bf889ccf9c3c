"""Keeps `sys.exit()` in a tool, a callback or a node from stopping the server.

asyncio stops its loop when `SystemExit` leaves a task. Frameworks run the owner's code in tasks of
their own, with no hook around it, so the tasks are wrapped as they are made.
"""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, cast

from any2a.adapter.errors import exit_as_error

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
        if not _in_turn.get():
            return self._create(loop, work, **options)

        def close(_: object) -> None:
            work.close()

        task = self._create(loop, _contain(work, close), **options)
        task.add_done_callback(close)  # A task that is canceled before it starts never awaits it.
        return task

    def _create(self, loop: Any, work: Any, **options: Any) -> "asyncio.Task[Any]":
        if self.previous:
            return cast("asyncio.Task[Any]", self.previous(loop, work, **options))
        return asyncio.Task(work, loop=loop, **options)


async def _contain(work: Coroutine[Any, Any, Any], close: Callable[[object], None]) -> Any:
    if task := asyncio.current_task():
        task.remove_done_callback(close)
    del task  # Through its exception's traceback, a canceled task would keep itself alive.
    try:
        return await work
    except SystemExit as error:
        raise exit_as_error(error) from error
