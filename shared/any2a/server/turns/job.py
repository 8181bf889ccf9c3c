"""One admitted message, from its conversation's queue to the stored end of its turn."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias, TypeVar

from a2a.types import SendMessageRequest, Task

from any2a.adapter import Turn
from any2a.adapter.threads import on_this_loop
from any2a.adapter.workspace import Credentials
from any2a.server.errors import log, log_task
from any2a.server.ledger import durable, endings
from any2a.server.ledger.admission import take_turn
from any2a.server.ledger.endings import Ending
from any2a.server.ledger.records import Records
from any2a.server.ledger.starts import NoTurn, Queued, Start, Started
from any2a.server.messages.intake import Incoming, take_in
from any2a.server.messages.outcome import STOPPED, Outcome, failed, outcome_of_error
from any2a.server.messages.tasks import FINAL, SETTLED, state_name
from any2a.server.turns.capacity import Share, Slots
from any2a.server.turns.journal import Journal
from any2a.server.turns.live import LiveTask
from any2a.server.turns.runner import Runner
from any2a.server.turns.setting import new_turn
from any2a.store import Mark, StoreError, Transaction

T = TypeVar("T")

LastEdit: TypeAlias = Callable[[Transaction], Task]
"""The transaction with which this process is done with a turn."""

_STORE_PATIENCE_SECONDS = 30
_STORE_RETRY_SECONDS = 0.5


class Job:
    """A turn that this process owes. It waits for its place, runs, and stores how it ended."""

    def __init__(
        self,
        admission: Queued | Started,
        records: Records,
        runner: Runner,
        slots: Slots,
        share: Share,
    ) -> None:
        self.live = LiveTask(admission.record.task)
        self._admission = admission
        self._claim = admission.claim
        self._records, self._runner, self._slots, self._share = records, runner, slots, share
        self._revision = admission.record.revision
        self._changed = asyncio.Event()
        self._stopped: asyncio.Future[Outcome] = asyncio.Future()
        self._turn: Turn | None = None
        self._journal: Journal | None = None
        self._shutting_down = self._leaves_unstarted = False
        self._shown = 0

    @property
    def size(self) -> int:
        """The bytes that the turn began with or has now, whichever are more."""
        return max(self._share.held, self._turn._workspace.size if self._turn else 0)

    async def run(self, sent: Incoming | None) -> None:
        """`sent` is the message that brought this about, unless the turn was taken over."""
        task = self.live.begun
        try:
            task = await self._run_and_store(sent)
        except Exception as error:
            # Its lease now runs out, and whoever reaches the store next deals with the task.
            log_task(logging.ERROR, task.id, task.context_id, "could not be stored", error)
            self.live.end(error)
        else:
            if log.isEnabledFor(logging.INFO):
                what = state_name(task) if task.status.state in SETTLED else "handed over"
                log_task(logging.INFO, task.id, task.context_id, f"is {what}")
            self.live.end(task)

    def act_for(self, credentials: Credentials) -> None:
        """A request with these cancels the turn, so its remote tasks are canceled with them."""
        if self._turn:
            self._turn._workspace.credentials = credentials

    def shut_down(self, *, now: bool) -> None:
        """To be called often while the server drains. `now` once its time is up."""
        self._shutting_down = True
        if self._stopped.done():
            return
        if self._journal:
            self._journal.leave(now=now)
        elif self._runner.options.durable:
            self._leaves_unstarted = True
            self._stop(STOPPED)
        elif now:
            self._stop(failed(SystemExit("The server shut down before this task was done.")))

    async def show_progress(self) -> None:
        if self._shown < (position := self.live.position) and not self.live.ended.done():
            show = partial(endings.show_progress, claim=self._claim, running=self.live.snapshot())
            await self._records.change(self._admission.record.conversation, show)
            self._shown = position

    def _stop(self, outcome: Outcome) -> None:
        if self._journal:
            self._journal.close()
        if not self._stopped.done():
            self._stopped.set_result(outcome)
        self._changed.set()

    def _hear(self, mark: Mark | None) -> None:
        if mark is None or mark.state in FINAL:
            self._stop(STOPPED)
        elif mark.revision > self._revision:
            self._changed.set()

    async def _run_and_store(self, sent: Incoming | None) -> Task:
        try:
            with self._records.listening(self.live.begun.id, self._hear):
                last_edit = await self._take_turn(self._message(sent))
            return await self._change(last_edit)
        except StoreError:
            raise
        except Exception as error:
            # Whatever went wrong, the task must leave its conversation's queue.
            outcome = outcome_of_error(error, self.live.begun, debug=self._runner.options.debug)
            return await self._change(self._finish(Ending(outcome)))

    def _message(self, sent: Incoming | None) -> Incoming:
        if (original := self._admission.original) is None:
            assert sent
            return sent
        self._share.add(len(original.request))
        lost = None if original.had_credentials else Credentials(headers=None)
        return take_in(
            SendMessageRequest.FromString(original.request),
            original.caller,
            self._runner.profile,
            self._runner.options,
            streamed=True,
            credentials=sent.credentials if sent else lost,
        )

    async def _take_turn(self, incoming: Incoming) -> LastEdit:
        admission = self._admission
        start = admission.start if isinstance(admission, Started) else await self._queue(incoming)
        if start:
            slot = self._slots.ask(incoming.hops)
            try:
                if not slot.granted.done():
                    either: list[asyncio.Future[Any]] = [slot.granted, self._stopped]
                    await asyncio.wait(either, return_when="FIRST_COMPLETED")
                if not self._stopped.done():
                    lend = partial(on_this_loop(self._slots.lend), slot)
                    return await self._run_agent(incoming, start, lend)
            finally:
                self._slots.release(slot)
        if self._leaves_unstarted:
            return partial(durable.hand_over, claim=self._claim, step=None)
        return self._finish(Ending(self._stopped.result()))

    async def _queue(self, incoming: Incoming) -> Start | None:
        """Wait for the earlier tasks of the conversation. Gives `None` if this one is stopped."""
        ask = partial(take_turn, claim=self._claim, incoming=incoming, reserve=self._share.add)
        if self._admission.original:
            self._changed.set()  # They may have ended while no process had this one.
        while True:
            await self._changed.wait()
            self._changed.clear()
            if self._stopped.done():
                return None
            try:
                admission = await self._records.change(self._admission.record.conversation, ask)
            except StoreError:
                continue  # The next poll that gets through wakes it again.
            self._revision = admission.record.revision
            if isinstance(admission, Started):
                self.live.report(None)
                return admission.start
            if isinstance(admission, NoTurn):
                self._stop(STOPPED)

    async def _run_agent(
        self, incoming: Incoming, start: Start, lend_slot: Callable[[], None]
    ) -> LastEdit:
        runner, claim, record = self._runner, self._claim, self._admission.record
        turn = new_turn(incoming, start, record, self.live, self._records.store, runner.options)
        self._turn, workspace = turn, turn._workspace
        workspace.pass_on = lend_slot
        if turn.durable:
            stop = partial(on_this_loop(self._stop), STOPPED)
            self._journal = Journal(
                workspace,
                start.checkpoint,
                runner.adapter.state_format,
                store=self._save,
                stop=stop,
            )
            self._stopped.add_done_callback(lambda _: self._stop(STOPPED))
        outcome = await runner.run(turn, incoming, start.contents, self.live, self._stopped)
        if journal := self._journal:
            journal.close()
            if workspace.handed_over:
                return partial(durable.hand_over, claim=claim, step=journal.latest)
            # After any other sign-in the model is told to call again, which would repeat work.
            if outcome.lost_credentials and journal.can_be_set_aside:
                step = journal.latest
                return partial(durable.wait_for_sign_in, claim=claim, step=step, outcome=outcome)
        return self._finish(await runner.wrap_up(turn, start.contents, outcome))

    def _finish(self, ending: Ending) -> LastEdit:
        return partial(endings.finish, claim=self._claim, ending=ending)

    async def _save(self, step: durable.Step) -> bool:
        try:
            return await self._change(partial(durable.save_step, claim=self._claim, step=step))
        except StoreError:
            return False

    async def _change(self, edit: Callable[[Transaction], T]) -> T:
        """Work has been done, so it is worth waiting for the database to come back."""
        deadline = time.monotonic() + _STORE_PATIENCE_SECONDS
        while True:
            try:
                return await self._records.change(self._admission.record.conversation, edit)
            except StoreError:
                if self._shutting_down or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(_STORE_RETRY_SECONDS)
