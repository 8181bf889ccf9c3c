"""What `/health` and `/ping` say, and the checks behind them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context

from starlette.responses import JSONResponse, Response

from any2a.adapter.threads import in_thread
from any2a.server.errors import log
from any2a.store import Store, StoreError

OK = "ok"
DRAINING = "draining"
STORE_UNREACHABLE = "store unreachable"
STORE_UNWRITABLE = "store unwritable"
THREADS_STUCK = "threads stuck"

_PROBE_SECONDS = 1
"""The least time between two probes of a kind, and the most that a request waits for one."""


def health_response(status: str) -> Response:
    headers = {"Cache-Control": "no-store"}
    if status == OK:
        return JSONResponse({"status": status}, 200, headers)
    return JSONResponse({"status": status}, 503, headers | {"Connection": "close"})


def ping_response(status: str, busy: bool) -> Response:
    """In the words of Bedrock AgentCore, which keeps a session alive while it is busy."""
    if status != OK:
        return health_response(status)
    return JSONResponse(
        {"status": "HealthyBusy" if busy else "Healthy"}, 200, {"Cache-Control": "no-store"}
    )


class _Probe:
    """A check that runs once at a time, however many ask."""

    def __init__(self, check: Callable[[], Awaitable[None]]) -> None:
        self._check = check
        self._task: asyncio.Task[None] | None = None
        self._began = 0.0

    @property
    def waited(self) -> float:
        return time.monotonic() - self._began if self._task and not self._task.done() else 0

    def start(self) -> asyncio.Task[None]:
        now, last = time.monotonic(), self._task
        if last is None or (last.done() and now - self._began > _PROBE_SECONDS):
            self._began = now
            last = self._task = asyncio.create_task(self._run(), context=Context())
        return last

    async def _run(self) -> None:
        await self._check()

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()


class Checks:
    """Finds the faults that leave a process answering, though it can finish no turn."""

    def __init__(self, store: Store, turn_seconds: float) -> None:
        self._store = store
        self._patience = min(turn_seconds, 60)
        self._threads = _Probe(_use_a_thread)
        self._writes = _Probe(self._write)
        self._writable = True
        self._stuck = False

    def watch_threads(self) -> None:
        """To be called often: threads are stuck once a job has waited long for one."""
        self._threads.start()
        stuck = self._threads.waited > self._patience
        if stuck and not self._stuck:
            log.error(
                "No thread has been free for %g s, so sync code cannot run. "
                "Give the tools' blocking calls a timeout, and restart this process.",
                self._patience,
            )
        self._stuck = stuck

    async def status(self) -> str:
        if not (write := self._writes.start()).done():
            await asyncio.wait([write], timeout=_PROBE_SECONDS)
        if not self._writable:
            return STORE_UNWRITABLE
        return THREADS_STUCK if self._stuck else OK

    async def _write(self) -> None:
        try:
            await self._store.check()
        except StoreError as error:
            if self._writable:
                log.error("%s", error)
            self._writable = False
        else:
            self._writable = True

    def close(self) -> None:
        self._threads.cancel()
        self._writes.cancel()


async def _use_a_thread() -> None:
    """Of each pool: any2a's own, and the loop's, where frameworks run their sync tools."""
    with suppress(RuntimeError):  # The pools have closed, as the process is ending.
        await in_thread(time.monotonic)
        await asyncio.to_thread(time.monotonic)
