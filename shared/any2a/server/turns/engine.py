"""Carrying each message from admission to the end of its turn."""

import asyncio
import logging
import time
from collections.abc import Awaitable
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from uuid import uuid4

from a2a.types import Task, TaskState
from a2a.utils.errors import InvalidParamsError

from any2a._limits import Limits
from any2a.adapter.turn import Workspace
from any2a.server.errors import Refusal, log_task
from any2a.server.ledger import lifecycle
from any2a.server.ledger.lifecycle import Admission, Start
from any2a.server.ledger.records import Records
from any2a.server.messages.intake import Incoming
from any2a.server.messages.outcome import Outcome, failed, outcome_of_error
from any2a.server.messages.tasks import FINAL, state_name
from any2a.server.turns.live import LiveTask
from any2a.server.turns.runner import Runner
from any2a.store import Mark, StoreError, TaskRecord, Transaction

_STORE_PATIENCE_SECONDS = 30
_STORE_RETRY_SECONDS = 0.5


@dataclass
class Run:
    """A turn that this process owes."""

    conversation: str
    live: LiveTask
    revision: int
    stopped: asyncio.Future[str] = field(default_factory=asyncio.Future)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    shown: int = 0
    """How many of its events the store has."""

    def stop(self, reason: str) -> None:
        if not self.stopped.done():
            self.stopped.set_result(reason)
        self.changed.set()

    def hear(self, mark: Mark | None) -> None:
        if mark is None or mark.state in FINAL:
            self.stop("The task has ended.")
        elif mark.revision > self.revision:
            self.changed.set()


class Engine:
    def __init__(self, records: Records, runner: Runner, limits: Limits) -> None:
        self.records = records
        self.runs: dict[str, Run] = {}
        self.draining = False
        self._runner = runner
        self._limits = limits
        self._slots = asyncio.Semaphore(limits.running_turns)
        self._carriers: dict[asyncio.Task[None], int] = {}
        """One for each message that is not yet done with, and the message's size."""
        self._pending_bytes = 0

    @property
    def drained(self) -> bool:
        return self.draining and not self._carriers

    async def submit(
        self, incoming: Incoming, *, task_id: str | None = None, deduplicate: bool = True
    ) -> tuple[TaskRecord, LiveTask | None]:
        """Admit a message. Gives its task and, if the message starts a turn, the turn's stream.

        `task_id` is the id for a new task, where somebody else has chosen it.
        """
        message, caller = incoming.message, incoming.caller
        new = None
        if message.task_id:
            record = await self.records.owned(message.task_id, caller)
            if message.context_id not in ("", record.task.context_id):
                raise InvalidParamsError("That task is in another context. Leave out contextId.")
            key = record.conversation
        else:
            task = Task(id=task_id or str(uuid4()), context_id=message.context_id or str(uuid4()))
            key = self.records.conversation_key(caller, task.context_id)
            new = TaskRecord(task, self.records.owner_key(caller), key)
        self._check_room(size := message.ByteSize())

        # The work is not the request's task, so a caller that hangs up does not cancel it.
        admitted: asyncio.Future[tuple[TaskRecord, LiveTask | None]] = asyncio.Future()
        admit = partial(lifecycle.admit, incoming=incoming, new=new, deduplicate=deduplicate)
        admission = self.records.change(key, admit, new=not (message.task_id or message.context_id))
        carrier = asyncio.create_task(self._carry(incoming, admission, admitted))
        self._carriers[carrier] = size
        self._pending_bytes += size
        carrier.add_done_callback(self._forget)
        return await admitted

    def _forget(self, carrier: asyncio.Task[None]) -> None:
        self._pending_bytes -= self._carriers.pop(carrier)

    def _check_room(self, size: int) -> None:
        limits = self._limits
        if self.draining:
            raise Refusal.for_now("The server is shutting down.")
        if len(self._carriers) >= limits.running_turns + limits.queued_turns:
            raise Refusal.for_now(
                f"The agent is full: it runs {limits.running_turns} turns and queues "
                f"{limits.queued_turns} (Limits.running_turns, Limits.queued_turns)."
            )
        if self._carriers and self._pending_bytes + size > limits.pending_bytes:
            raise Refusal.for_now("The agent holds too many large messages (Limits.pending_bytes).")

    async def _carry(
        self,
        incoming: Incoming,
        admitting: Awaitable[Admission],
        admitted: asyncio.Future[tuple[TaskRecord, LiveTask | None]],
    ) -> None:
        try:
            admission = await admitting
        except Exception as error:
            if not admitted.done():
                admitted.set_exception(error)
            return
        record = admission.record
        live = LiveTask(record.task) if admission.runs else None
        if not admitted.done():
            admitted.set_result((record, live))
        if live is None:
            return

        task = live.begun
        run = self.runs[task.id] = Run(record.conversation, live, record.revision)
        try:
            task = await self._see_through(run, incoming, admission.start)
            log_task(logging.INFO, task.id, task.context_id, f"is {state_name(task)}")
            live.end(task)
        except Exception as error:
            # Its lease now runs out, and whoever reaches the store next fails the task.
            log_task(logging.ERROR, task.id, task.context_id, "could not be stored", error)
            live.end(error)
        finally:
            if self.runs.get(task.id) is run:
                del self.runs[task.id]

    async def _see_through(self, run: Run, incoming: Incoming, start: Start | None) -> Task:
        try:
            with self.records.listening(run.live.begun.id, run.hear):
                outcome, work = await self._take_turn(run, incoming, start)
            return await self._finish(run, outcome, work)
        except StoreError:
            raise
        except Exception as error:
            # Whatever went wrong, the task must leave its conversation's queue.
            outcome = outcome_of_error(error, run.live.begun, debug=self._runner.debug)
            return await self._finish(run, outcome, None)

    async def _take_turn(
        self, run: Run, incoming: Incoming, start: Start | None
    ) -> tuple[Outcome, Workspace | None]:
        if start is None and (start := await self._wait_in_queue(run, incoming)):
            run.live.report(None)
        if start is None or not await self._take_slot(run):
            return failed(run.stopped.result()), None
        try:
            return await self._runner.run(incoming, start, run.conversation, run.live, run.stopped)
        finally:
            self._slots.release()

    async def _wait_in_queue(self, run: Run, incoming: Incoming) -> Start | None:
        def take_turn(change: Transaction) -> Admission:
            return lifecycle.take_turn(change, run.live.begun.id, incoming)

        while True:
            await run.changed.wait()
            run.changed.clear()
            if run.stopped.done():
                return None
            try:
                admission = await self.records.change(run.conversation, take_turn)
            except StoreError:
                continue  # The next poll that gets through wakes it again.
            run.revision = admission.record.revision
            if admission.start:
                return admission.start
            if not admission.runs:
                run.stop("The task has ended.")

    async def _take_slot(self, run: Run) -> bool:
        if self._slots.locked():
            slot = asyncio.ensure_future(self._slots.acquire())
            either: list[asyncio.Future[Any]] = [slot, run.stopped]
            await asyncio.wait(either, return_when="FIRST_COMPLETED")
            if slot.cancel():
                return False
        else:
            await self._slots.acquire()
        if run.stopped.done():
            self._slots.release()
        return not run.stopped.done()

    async def _finish(self, run: Run, outcome: Outcome, work: Workspace | None) -> Task:
        state_format = self._runner.adapter.state_format

        def finish(change: Transaction) -> TaskRecord:
            return lifecycle.finish(change, run.live.begun, outcome, work, state_format)

        # The work is done, so it is worth waiting for the database to come back.
        deadline = time.monotonic() + _STORE_PATIENCE_SECONDS
        while True:
            try:
                return (await self.records.change(run.conversation, finish)).task
            except StoreError:
                if self.draining or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(_STORE_RETRY_SECONDS)

    async def current(self, task_id: str, caller: str | None) -> Task:
        task = (await self.records.owned(task_id, caller)).task
        run = self.runs.get(task_id)
        working = task.status.state == TaskState.TASK_STATE_WORKING
        return run.live.snapshot() if run and working else task

    async def cancel(self, task_id: str, caller: str | None) -> Task:
        key = (await self.records.owned(task_id, caller)).conversation
        record, links = await self.records.change(
            key, lambda change: lifecycle.cancel(change, task_id)
        )
        if links:
            released = dict(links)
            await self._runner.release_links(released, approvals_only=False)
            await self.records.change(
                key, lambda change: lifecycle.replace_links(change, links, released)
            )
        return record.task

    async def drain(self, seconds: float) -> None:
        """Take no more turns, give the running ones `seconds`, and fail what is left."""
        self.draining = True
        if self._carriers:
            await asyncio.wait(self._carriers, timeout=seconds)
        while self._carriers:
            for run in self.runs.values():
                run.stop("The server shut down before this task was done.")
            await asyncio.wait(self._carriers, timeout=0.1)
