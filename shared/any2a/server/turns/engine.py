"""Taking on turns, for callers and from processes that are gone."""

import asyncio
import time
from collections.abc import Awaitable
from functools import partial
from typing import TypeAlias
from uuid import uuid4

from a2a.types import Task
from a2a.types.a2a_pb2 import TASK_STATE_WORKING
from a2a.utils.errors import InvalidParamsError

from any2a.adapter import Turn
from any2a.adapter.workspace import Credentials, Workspace
from any2a.server.errors import Refusal
from any2a.server.ledger import contents, endings
from any2a.server.ledger.admission import Arrival, admit
from any2a.server.ledger.records import Records
from any2a.server.ledger.starts import Admission, NoTurn
from any2a.server.messages.intake import Incoming
from any2a.server.turns.capacity import Budget, Share, Slots
from any2a.server.turns.garbage import Garbage
from any2a.server.turns.job import Job
from any2a.server.turns.live import LiveTask
from any2a.server.turns.runner import Runner
from any2a.store import TaskRecord

Accepted: TypeAlias = tuple[TaskRecord, LiveTask | None]
"""A task and, if this process now owes it a turn, that turn's stream."""

_DRAIN_LOOK_SECONDS = 0.1


class Engine:
    """Owns one process's jobs: whether there is room for another, and their end at shutdown."""

    def __init__(self, records: Records, runner: Runner) -> None:
        self.records = records
        self.jobs: dict[str, Job] = {}
        """By task id."""
        self.draining = False
        self._runner = runner
        self._limits = runner.options.limits
        self._slots = Slots(self._limits.running_turns)
        self._budget = Budget(self._limits.pending_bytes)
        self._garbage = Garbage()
        self._workers: set[asyncio.Task[None]] = set()
        """One for each job, and for each message that the store has yet to admit."""

    @property
    def drained(self) -> bool:
        return self.draining and not self._workers

    async def submit(
        self, incoming: Incoming, *, task_id: str | None = None, deduplicate: bool = True
    ) -> Accepted:
        """Admit a message. `task_id` is the id for a new task, where somebody else chose it."""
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
        share = self._make_room(message.ByteSize())
        arrival = Arrival(
            incoming=incoming,
            new_task=new,
            deduplicate=deduplicate,
            durable=self._runner.options.durable,
            reserve=share.reserve,
        )
        is_new = not (message.task_id or message.context_id)
        admitting = self.records.change(key, partial(admit, arrival=arrival), new=is_new)
        accepted = await self._take_on(admitting, share, incoming)
        assert accepted
        return accepted

    async def recover(self, task_id: str, conversation: str) -> Accepted | None:
        """End a task whose process is gone or, if its turn is durable, go on with it."""
        durable = self._runner.options.durable
        share = self._make_room(0) if durable else Share(self._budget)
        recover = partial(
            endings.recover, task_id=task_id, reserve=share.reserve, can_resume=durable
        )
        return await self._take_on(self.records.change(conversation, recover), share, None)

    def _make_room(self, size: int) -> Share:
        limits = self._limits
        if self.draining:
            raise Refusal.for_now("The server is shutting down.")
        if len(self._workers) >= limits.running_turns + limits.queued_turns:
            raise Refusal.for_now(
                f"The agent is full: it runs {limits.running_turns} turns and queues "
                f"{limits.queued_turns} (Limits.running_turns, Limits.queued_turns)."
            )
        share = Share(self._budget)
        share.reserve(size)
        return share

    def _take_on(
        self, admitting: Awaitable[Admission | None], share: Share, sent: Incoming | None
    ) -> asyncio.Future[Accepted | None]:
        # The work is not the request's task, so a caller that hangs up does not cancel it.
        accepted: asyncio.Future[Accepted | None] = asyncio.Future()
        worker = asyncio.create_task(self._admit_and_run(admitting, accepted, share, sent))
        self._workers.add(worker)
        worker.add_done_callback(partial(self._let_go, share))
        return accepted

    def _let_go(self, share: Share, worker: asyncio.Task[None]) -> None:
        self._workers.discard(worker)
        share.release()

    async def _admit_and_run(
        self,
        admitting: Awaitable[Admission | None],
        accepted: asyncio.Future[Accepted | None],
        share: Share,
        sent: Incoming | None,
    ) -> None:
        try:
            admission = await admitting
        except Exception as error:
            if not accepted.done():
                accepted.set_exception(error)
            return
        if admission is None or isinstance(admission, NoTurn):
            if not accepted.done():
                accepted.set_result((admission.record, None) if admission else None)
            return
        task_id = admission.record.task.id
        job = self.jobs[task_id] = Job(admission, self.records, self._runner, self._slots, share)
        if not accepted.done():
            accepted.set_result((admission.record, job.live))
        try:
            await job.run(sent)
        finally:
            if self.jobs.get(task_id) is job:
                del self.jobs[task_id]
            self._garbage.add(job.size)

    async def current(self, task_id: str, caller: str | None) -> Task:
        task = (await self.records.owned(task_id, caller)).task
        job = self.jobs.get(task_id)
        working = task.status.state == TASK_STATE_WORKING
        return job.live.snapshot() if job and working else task

    async def cancel(self, task_id: str, caller: str | None, credentials: Credentials) -> Task:
        key = (await self.records.owned(task_id, caller)).conversation
        if job := self.jobs.get(task_id):
            job.act_for(credentials)
        record, links = await self.records.change(key, partial(endings.cancel, task_id=task_id))
        if links:
            turn = Turn(
                caller=caller,
                task_id=task_id,
                context_id=record.task.context_id,
                conversation_key=key,
                caller_key=record.owner,
                _workspace=Workspace(credentials=credentials),
            )
            released = dict(links)
            await self._runner.release_links(released, turn, approvals_only=False)
            await self.records.change(key, partial(contents.replace_links, old=links, new=released))
        return record.task

    async def drain(self, seconds: float) -> None:
        """Take no more turns. Durable ones are handed over; the rest get `seconds`, and fail."""
        self.draining = True
        deadline = time.monotonic() + seconds
        while self._workers:
            left = deadline - time.monotonic()
            for job in self.jobs.values():
                job.shut_down(now=left <= 0)
            wait = min(left, _DRAIN_LOOK_SECONDS) if left > 0 else _DRAIN_LOOK_SECONDS
            await asyncio.wait(self._workers, timeout=wait)
