"""The chores that keep tasks true across processes, crashes and time."""

import asyncio
import logging
import signal
import threading
import time
from collections.abc import Awaitable, Callable, Collection
from contextvars import Context
from functools import partial

import uvicorn

from any2a._limits import Limits
from any2a.server.errors import log, log_task
from any2a.server.ledger import lifecycle
from any2a.server.messages.tasks import state_name
from any2a.server.turns.engine import Engine
from any2a.store import StoreError

_POLL_SECONDS = 0.2
_SHOW_SECONDS = 0.5
_VOUCH_SECONDS = 2
_LOOKS = 5
"""How often in a row a task must be found overdue. Looks stop while the store stalls, so a living
process gets the time between them to connect again and vouch."""
_STALL_SECONDS = 5
_PRUNE_SECONDS = 60


class Upkeep:
    def __init__(
        self, engine: Engine, limits: Limits, delivering: Callable[[], Collection[str]]
    ) -> None:
        self._engine = engine
        self._records = engine.records
        self._store = engine.records.store
        self._delivering = delivering
        self._limits = limits
        self._chores: list[asyncio.Task[None]] = []
        self._times_overdue: dict[str, int] = {}
        self._looking_since: float | None = None
        self._store_failed = False
        self._drained_for_exit = False

    @property
    def store_is_up(self) -> bool:
        since = self._looking_since
        stalled = since is not None and time.monotonic() - since > _STALL_SECONDS
        return not (stalled or self._store_failed)

    def start(self) -> None:
        """Start the chores, or start them again if the loop that ran them has ended."""
        if self._chores and not self._chores[0].done():
            return
        shortest_life = min(self._limits.task_seconds, self._limits.conversation_seconds)
        schedule = {
            self._records.poll: _POLL_SECONDS,
            self._drain_on_exit: _POLL_SECONDS,
            self._store.prune: min(_PRUNE_SECONDS, max(shortest_life / 4, _POLL_SECONDS)),
        }
        if self._store.shared:
            schedule |= {
                self._show_progress: _SHOW_SECONDS,
                self._vouch: _VOUCH_SECONDS,
                self._recover: _VOUCH_SECONDS,
            }
        self._chores = [
            asyncio.create_task(self._repeat(chore, seconds), context=Context())
            for chore, seconds in schedule.items()
        ]

    async def stop(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)

    async def _repeat(self, chore: Callable[[], Awaitable[None]], seconds: float) -> None:
        while True:
            try:
                await chore()
            except StoreError as error:
                if not self._store_failed:
                    log.error("%s", error)
                self._store_failed = True
            except Exception:
                log.exception("Upkeep failed, and will be tried again")
            await asyncio.sleep(seconds)

    async def _show_progress(self) -> None:
        for run in list(self._engine.runs.values()):
            if run.shown < (position := run.live.position) and not run.live.ended.done():
                show = partial(lifecycle.show_progress, running=run.live.snapshot())
                await self._records.change(run.conversation, show)
                run.shown = position

    async def _vouch(self) -> None:
        if task_ids := {*self._engine.runs, *self._delivering()}:
            await self._store.postpone(task_ids, lifecycle.LEASE_SECONDS)

    async def _look(self) -> list[tuple[str, str]]:
        """The id and conversation of each task whose process has had its chance to vouch."""
        before, self._times_overdue = self._times_overdue, {}  # An error starts the count again.
        self._looking_since = time.monotonic()
        try:
            overdue = await self._store.overdue(time.time())
        finally:
            self._looking_since = None
        if self._store_failed:
            log.warning("The store is back")
            self._store_failed = False
        self._times_overdue = {task_id: before.get(task_id, 0) + 1 for task_id, _ in overdue}
        return [(id, key) for id, key in overdue if self._times_overdue[id] >= _LOOKS]

    async def _recover(self) -> None:
        for task_id, key in await self._look():
            if self._engine.draining:
                return
            if task_id in self._engine.runs or task_id in self._delivering():
                continue
            # If its conversation is stuck behind a lock, the others go first next time.
            del self._times_overdue[task_id]
            recover = partial(lifecycle.recover, task_id=task_id)
            if record := await self._records.change(key, recover):
                what = f"lost its process, and is {state_name(record.task)}"
                log_task(logging.WARNING, task_id, record.task.context_id, what)
                if record.webhooks and task_id not in self._delivering():
                    # Webhooks have been turned off since, so nobody owes it any.
                    done = partial(lifecycle.mark_delivered, delivered=record.task)
                    await self._records.change(key, done)

    async def _drain_on_exit(self) -> None:
        """uvicorn tells an app of SIGTERM only once its requests are done, which wait for turns."""
        if _uvicorn_is_exiting():
            await self._engine.drain(self._limits.drain_seconds)
            self._drained_for_exit = True
        elif self._drained_for_exit:  # Another server in this process runs the app now.
            self._engine.draining = self._drained_for_exit = False


def _uvicorn_is_exiting() -> bool:
    server = getattr(signal.getsignal(signal.SIGTERM), "__self__", None)
    ours = threading.current_thread() is threading.main_thread()
    return ours and isinstance(server, uvicorn.Server) and server.should_exit
