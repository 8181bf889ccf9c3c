"""From what a framework's run gives to what `Adapter.run` yields."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from functools import cached_property
from typing import Any, TypeAlias

from any2a.adapter.errors import contained
from any2a.adapter.events import Answer, Approval, Event, Paused, Question
from any2a.adapter.threads import on_this_loop

Emit: TypeAlias = Callable[[Event], None]
"""Sends a `Delta` or a `Progress` to the caller. Safe from any thread."""

Work: TypeAlias = Callable[[Emit], Coroutine[Any, Any, Answer | Paused]]
"""A turn as a coroutine function: it emits its events, and returns its result."""


def as_answer(result: object) -> Answer:
    """A string is the answer's text, and any other value its data. An `Answer` stays as it is."""
    if isinstance(result, Answer):
        return result
    return Answer(str.__str__(result)) if isinstance(result, str) else Answer(data=result)


def as_result(result: object) -> Answer | Paused:
    """Like `as_answer`, but a `Question` or an `Approval` pauses, and a `Paused` stays as it is."""
    if isinstance(result, Question | Approval):
        return Paused([result])
    return result if isinstance(result, Paused) else as_answer(result)


def as_events(work: Work) -> AsyncGenerator[Event, None]:
    """Run `work(emit)`. Yield each event that it emits, as it does, and then its result.

    This suits a framework that reports through callbacks. Closing the generator cancels the work
    and waits for it.
    """
    return WorkEvents(work)


class WorkEvents(AsyncGenerator[Event, None]):
    """The generator that `as_events` gives.

    The server has an `emit` of its own, and awaits `work` instead, with no task and no queue.
    """

    def __init__(self, work: Work) -> None:
        self.work = work

    @cached_property
    def _events(self) -> AsyncGenerator[Event, None]:
        return _through_a_queue(self.work)

    async def asend(self, value: None) -> Event:
        return await self._events.asend(value)

    async def athrow(self, *error: Any) -> Event:
        return await self._events.athrow(*error)

    async def aclose(self) -> None:
        await self._events.aclose()


async def _through_a_queue(work: Work) -> AsyncGenerator[Event, None]:
    events: asyncio.Queue[Event | None] = asyncio.Queue()

    async def run() -> Answer | Paused:
        try:
            with contained():
                return await work(on_this_loop(events.put_nowait))
        finally:
            events.put_nowait(None)

    task = asyncio.create_task(run())
    try:
        while event := await events.get():
            yield event
    finally:
        if task.cancel():
            await asyncio.gather(task, return_exceptions=True)
    yield task.result()
