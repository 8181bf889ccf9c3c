"""What one caller gets of the turn that its message began."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from a2a.types import SendMessageRequest, Task
from a2a.utils.errors import InternalError
from a2a.utils.task import apply_history_length

from any2a.server.bindings.context import RequestInfo
from any2a.server.bindings.forms import Pieces, form_of_send
from any2a.server.errors import Refusal
from any2a.server.messages.tasks import SETTLED, Update, closing_updates
from any2a.server.turns.engine import Accepted, Engine
from any2a.server.turns.following import follow
from any2a.store import StoreError


class TurnReader:
    """Gives a turn's result, or its events, within the room that the outbox has.

    A reply that has to wait for room lets go of the turn, and is read from the store when its time
    comes. Otherwise callers that have stopped reading would each keep an answer in memory.
    """

    def __init__(
        self,
        engine: Engine,
        request: RequestInfo,
        params: SendMessageRequest,
        accepted: Accepted,
    ) -> None:
        self._engine, self._wishes = engine, params.configuration
        self._form = form_of_send(request, params)
        self._caller, self._outlet = request.caller, request.outlet
        self._record, self._live = accepted
        self._task_id = self._record.task.id

    async def result(self) -> Task:
        try:
            task = self._record.task if self._wishes.return_immediately else await self._end()
            task = self._shaped(task)
            if self._outlet.take_room(size := task.ByteSize()):
                return task
            del task
            return self._shaped(await self._wait_for_room(size))
        except (StoreError, Refusal) as error:
            # Not a 503, which would invite the caller to run it again.
            raise InternalError(
                f"Task {self._task_id} began, but its result is out of reach. Get it later."
            ) from error

    def events(self) -> AsyncGenerator[Task | Update]:
        return self._form.events(self._events_within_room())

    def _shaped(self, task: Task) -> Task:
        return apply_history_length(self._form.task(task), self._wishes)

    async def _events_within_room(self) -> AsyncGenerator[Task | Update]:
        async with aclosing(self._all_events()) as events:
            async for event in events:
                if isinstance(event, Task):
                    await self._outlet.make_room(event.ByteSize())
                elif not self._outlet.take_room(event.ByteSize()):
                    break
                yield event
            else:
                return
        # It skips to the closing updates, which hold the whole answer.
        del event
        for update in closing_updates(await self._wait_for_room((await self._end()).ByteSize())):
            yield update

    async def _all_events(self) -> AsyncGenerator[Task | Update]:
        if self._live is None and self._record.task.status.state not in SETTLED:
            events: AsyncGenerator[Task | Update] = follow(self._engine, self._record)
        else:
            yield self._shaped(self._record.task)
            if self._live is None:
                return
            self._live.ended.add_done_callback(self._note_end)
            events = self._live.updates(anew_after_tools=self._form.pieces is Pieces.APPENDED)
        async with aclosing(events):
            async for event in events:
                yield event

    def _note_end(self, ended: asyncio.Future[Task | Exception]) -> None:
        self._outlet.is_ending = True
        if isinstance(task := ended.result(), Task):
            self._outlet.keep_backlog(task.ByteSize())

    async def _end(self) -> Task:
        """The task once the turn has ended. A repeated message has only the first one's turn."""
        if self._live:
            return await self._live.result()
        if self._record.task.status.state in SETTLED:
            return self._record.task
        async for _ in follow(self._engine, self._record):
            pass
        return await self._engine.current(self._task_id, self._caller)

    async def _wait_for_room(self, size: int) -> Task:
        del self._record, self._live
        await self._outlet.make_room(size)
        return await self._engine.current(self._task_id, self._caller)
