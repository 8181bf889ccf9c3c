"""The chores that keep tasks true across processes, crashes and time."""

import asyncio
import logging
import math
import signal
import threading
import time
from collections.abc import Awaitable, Callable, Collection
from contextvars import Context
from functools import partial

import uvicorn

from any2a._limits import Limits
from any2a.server import lifecycle
from any2a.server.engine import Engine
from any2a.server.errors import log, log_task
from any2a.server.tasks import state_name
from any2a.store import StoreError

_POLL_SECONDS = 0.2
_SHOW_SECONDS = 0.5
_VOUCH_SECONDS = lifecycle.LEASE_SECONDS / 5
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
        self._outage_ended = -math.inf
        self._drained_for_exit = False
        self.store_is_up = True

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
                if self.store_is_up:
                    log.error("%s", error)
                self.store_is_up = False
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
            await self._store.postpone(task_ids, time.time() + lifecycle.LEASE_SECONDS)

    async def _recover(self) -> None:
        overdue = await self._store.overdue(time.time())
        if not self.store_is_up:
            log.warning("The store is back")
            self.store_is_up, self._outage_ended = True, time.monotonic()
        # After an outage, living processes need time to vouch for their tasks again.
        if time.monotonic() - self._outage_ended < 2 * _VOUCH_SECONDS or self._engine.draining:
            return
        for task_id, key in overdue:
            if task_id in self._engine.runs or task_id in self._delivering():
                continue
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
