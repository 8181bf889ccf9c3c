"""The chores that keep tasks true across processes, crashes and time."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from contextvars import Context
from functools import partial

from any2a._limits import Limits
from any2a.server.errors import Refusal, log, log_task
from any2a.server.ledger import queue
from any2a.server.ledger.webhooks import mark_delivered
from any2a.server.messages.tasks import state_name
from any2a.server.turns.engine import Engine
from any2a.store import AT_ONCE, Overdue, StoreError, UnwritableError

_POLL_SECONDS = 0.2
_SHOW_SECONDS = 0.5
_RENEW_SECONDS = 2
_LOOKS = 5
"""How often in a row a task must be found overdue. Looks stop while the store stalls, so a living
process gets the time between them to connect again and renew its leases."""
_STALL_SECONDS = 5
_PRUNE_SECONDS = 60


class Upkeep:
    """Owns the work that no request asks for: polling, leases, recovery and pruning."""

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
        self._store_error: StoreError | None = None

    @property
    def store_answers(self) -> bool:
        since = self._looking_since
        stalled = since is not None and time.monotonic() - since > _STALL_SECONDS
        return not stalled and isinstance(self._store_error, UnwritableError | None)

    def start(self) -> None:
        """Start the chores, or start them again if the loop that ran them has ended."""
        if self._chores and not self._chores[0].done():
            return
        shortest_life = min(self._limits.task_seconds, self._limits.conversation_seconds)
        schedule = {
            self._records.poll: _POLL_SECONDS,
            self._store.prune: min(_PRUNE_SECONDS, max(shortest_life / 4, _POLL_SECONDS)),
        }
        if self._store.shared:
            schedule |= {
                self._show_progress: _SHOW_SECONDS,
                self._renew_leases: _RENEW_SECONDS,
                self._recover: _RENEW_SECONDS,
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
                if not self._store_error:
                    log.error("%s", error)
                self._store_error = error
            except Exception:
                log.exception("Upkeep failed, and will be tried again")
            await asyncio.sleep(seconds)

    async def _show_progress(self) -> None:
        for job in list(self._engine.jobs.values()):
            await job.show_progress()

    async def _renew_leases(self) -> None:
        if task_ids := {*self._engine.jobs, *self._delivering()}:
            await self._store.postpone(task_ids, queue.LEASE_SECONDS)

    async def _find_abandoned(self) -> list[Overdue]:
        """The tasks that were handed over, or whose process has had its chance to renew."""
        before, self._times_overdue = self._times_overdue, {}  # An error starts the count again.
        self._looking_since = time.monotonic()
        try:
            overdue = await self._store.overdue(time.time())
        finally:
            self._looking_since = None
        if self._store_error:
            log.warning("The store is back")
            self._store_error = None
        times = self._times_overdue = {id: before.get(id, 0) + 1 for id, _, _ in overdue}
        return [task for task in overdue if task.due == AT_ONCE or times[task.task_id] >= _LOOKS]

    async def _recover(self) -> None:
        for task_id, key, due in await self._find_abandoned():
            if self._engine.draining:
                return
            if task_id in self._engine.jobs or task_id in self._delivering():
                continue
            # If its conversation is stuck behind a lock, the others go first next time.
            del self._times_overdue[task_id]
            try:
                recovered = await self._engine.recover(task_id, key)
            except Refusal:
                continue  # There is no room here now. It stays overdue.
            if recovered is None:
                continue
            record, live = recovered
            what = "goes on here" if live else f"is {state_name(record.task)}"
            level = logging.INFO if live and due == AT_ONCE else logging.WARNING
            log_task(level, task_id, record.task.context_id, f"lost its process, and {what}")
            if record.webhooks and not live and task_id not in self._delivering():
                # Webhooks have been turned off since, so nobody owes it any.
                await self._records.change(key, partial(mark_delivered, delivered=record.task))
