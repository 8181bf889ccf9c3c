"""The stream of a turn that runs in this process."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from a2a.types import Task
from a2a.types.a2a_pb2 import TASK_STATE_WORKING

from any2a.adapter import Progress
from any2a.server.messages.tasks import (
    Update,
    answer_update,
    closing_updates,
    copy_of,
    set_answer,
    set_status,
    status_update,
)
from any2a.wire import AGENTS_KEY, TOOL_KEY
from any2a.wire.parts import text_part, to_json

BATCH_SECONDS = 0.05
_GAP = "\n\n"


class LiveTask:
    """Logs a turn's events. Each reader goes at its own pace, so a slow one misses nothing."""

    def __init__(self, begun: Task) -> None:
        self.begun = begun
        self.ended: asyncio.Future[Task | Exception] = asyncio.get_running_loop().create_future()
        self._current: Task | None = None
        self._events: list[Update | str] = []
        self._grew, self._over = asyncio.Event(), asyncio.Event()
        self._sent: list[str] = []
        self._unsent: list[str] = []
        self._batch: asyncio.TimerHandle | None = None
        self._after_tool = False
        self._paragraphs: set[int] = set()
        """The places of the pieces that follow a tool, and so begin with a gap."""
        self._closing: list[Update] = []

    @property
    def position(self) -> int:
        """How many events there have been."""
        return len(self._events)

    def snapshot(self) -> Task:
        """The task as the events so far have made it."""
        task = copy_of(self._current or self.begun)
        if self._sent:
            set_answer(task, [text_part("".join(self._sent))])
        return task

    def write(self, text: str) -> None:
        if not text or self.ended.done():
            return
        if self._after_tool and self._sent:
            self._paragraphs.add(self.position)
            text = _GAP + text
        self._unsent.append(text)
        self._after_tool = False
        if self._batch is None:
            self._send_batch()

    def _send_batch(self) -> None:
        self._batch = None
        if self._unsent:
            self._flush()
            self._batch = asyncio.get_running_loop().call_later(BATCH_SECONDS, self._send_batch)

    def _flush(self) -> None:
        if self._unsent:
            self._sent.append("".join(self._unsent))
            self._unsent.clear()
            # Kept as text: most turns have no reader, and never need the event.
            self._add(self._sent[-1])

    def report(self, progress: Progress | None) -> None:
        """Say that the task is working, and on what."""
        if self.ended.done():
            return
        self._flush()
        task = self._current = self._current or copy_of(self.begun)
        says, metadata = (progress.text, _metadata(progress)) if progress else ((), None)
        set_status(task, TASK_STATE_WORKING, says, metadata)
        self._add(status_update(task))

    def break_text(self) -> None:
        """What is written next starts a new paragraph."""
        self._flush()
        self._after_tool = True

    def end(self, result: Task | Exception) -> None:
        if self._batch:
            self._batch.cancel()
        self._batch = None  # Its context holds the turn, which holds this.
        self._flush()
        self.ended.set_result(result)
        self._grew.set()
        self._over.set()

    def _add(self, event: Update | str) -> None:
        self._events.append(event)
        self._grew.set()

    async def result(self) -> Task:
        await self._over.wait()  # A reader that is canceled would cancel `ended` for all.
        if isinstance(result := self.ended.result(), Exception):
            raise result
        return result

    async def updates(
        self, position: int = 0, *, anew_after_tools: bool = False
    ) -> AsyncGenerator[Update, None]:
        """The events from `position` to the end of the turn.

        With `anew_after_tools`, the text that follows a tool replaces the text before it.
        """
        append = any(isinstance(event, str) for event in self._events[:position])
        while position < len(self._events) or not self.ended.done():
            if position == len(self._events):
                self._grew.clear()
                await self._grew.wait()
                continue
            event = self._events[position]
            if anew_after_tools and position in self._paragraphs and isinstance(event, str):
                yield answer_update(self.begun, [text_part(_GAP)], append=True)
                event, append = event.removeprefix(_GAP), False
            position += 1
            if isinstance(event, str):
                event, append = answer_update(self.begun, [text_part(event)], append=append), True
            yield event
        # Made once, as each holds a copy of the answer.
        self._closing = self._closing or list(closing_updates(await self.result()))
        for event in self._closing:
            yield event


def _metadata(progress: Progress) -> dict[str, Any] | None:
    fields = {TOOL_KEY: progress.tool, AGENTS_KEY: progress.agents}
    return {key: to_json(value) for key, value in fields.items() if value} or None
