"""The one event loop that every remote call runs on.

Connections belong to a loop, and callers come from many: servers, threads, notebooks, one
`asyncio.run` after another. With a loop of its own the client reuses connections for all of them,
needs no locks, and can still cancel a remote task when the caller's loop is gone.
"""

import asyncio
import atexit
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

T = TypeVar("T")
E = TypeVar("E")

_EXIT_SECONDS = 5.0

_starting = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None
_tasks: set[asyncio.Task[Any]] = set()
_chores: set[asyncio.Task[Any]] = set()
_callers_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar(
    "any2a_callers_loop", default=None
)


def loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _starting:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="any2a-client", daemon=True).start()
        return _loop


class Job(Generic[T]):
    """A coroutine that runs on the background loop, with the caller's context variables."""

    def __init__(
        self, work: Coroutine[Any, Any, T], caller: asyncio.AbstractEventLoop | None = None
    ) -> None:
        self._caller = caller
        self.outcome: Future[T] = Future()
        # A running future cannot be cancelled, so it is done only once the work has tidied up.
        self.outcome.set_running_or_notify_cancel()
        self._loop = loop()
        self._loop.call_soon_threadsafe(self._begin, work)

    def cancel(self) -> None:
        self._loop.call_soon_threadsafe(lambda: self._task.cancel())

    async def stop(self) -> None:
        """Cancel the work, and wait until it has tidied up."""
        if not self.outcome.done():
            self.cancel()
            with suppress(Exception):
                await asyncio.wrap_future(self.outcome)

    def _begin(self, work: Coroutine[Any, Any, T]) -> None:
        _callers_loop.set(self._caller)
        self._task = _keep(self._loop.create_task(work), _tasks)
        self._task.add_done_callback(self._end)

    def _end(self, task: asyncio.Task[T]) -> None:
        if task.cancelled():
            self.outcome.set_exception(RuntimeError("The call was stopped."))
        elif error := task.exception():
            self.outcome.set_exception(error)
        else:
            self.outcome.set_result(task.result())


async def run(work: Coroutine[Any, Any, T]) -> T:
    job = Job(work, asyncio.get_running_loop())
    try:
        return await asyncio.wrap_future(job.outcome)
    finally:
        await job.stop()


async def stream(
    work: Callable[[Callable[[E], None]], Coroutine[Any, Any, T]],
) -> AsyncGenerator[E | T, None]:
    """Run `work(emit)`. Yield each event that it emits, and then its result."""
    caller = asyncio.get_running_loop()
    events: asyncio.Queue[E | None] = asyncio.Queue()

    def emit(event: E | None) -> None:
        with suppress(RuntimeError):  # The caller's loop has closed.
            caller.call_soon_threadsafe(events.put_nowait, event)

    job = Job(work(emit), caller)
    job.outcome.add_done_callback(lambda _: emit(None))
    try:
        while event := await events.get():
            yield event
    finally:
        await job.stop()
    yield job.outcome.result()


async def on_callers_loop(work: Awaitable[T]) -> T:
    """Await the user's code on the loop that made the call, which its connections belong to."""

    async def wait() -> T:
        return await work

    caller = _callers_loop.get()
    if caller is None or not caller.is_running():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(wait(), caller))


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    if threading.current_thread().name == "any2a-client":
        work.close()
        raise RuntimeError("A blocking call cannot be made from inside another call. Await it.")
    job = Job(work)
    try:
        return job.outcome.result()
    finally:
        if not job.outcome.done():  # Ctrl-C
            job.cancel()
            job.outcome.exception()


def chore(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """From the background loop, start tidying that outlives its caller and delays exit."""
    return _keep(asyncio.create_task(work), _chores)


def _keep(task: asyncio.Task[T], tasks: set[asyncio.Task[Any]]) -> asyncio.Task[T]:
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task


@atexit.register
def _finish_chores() -> None:
    async def finish() -> None:
        if _chores:
            await asyncio.wait(_chores, timeout=_EXIT_SECONDS)

    if _loop:
        run_sync(finish())


def _forget_parent() -> None:
    """A forked worker inherits the loop but not the thread that runs it."""
    global _loop, _starting, _chores
    _loop, _starting, _chores = None, threading.Lock(), set()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
