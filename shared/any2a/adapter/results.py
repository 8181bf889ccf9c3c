"""From what a framework's run gives to what `Adapter.run` yields."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any

from any2a.adapter.events import Answer, Event, Paused


def as_answer(result: object) -> Answer:
    """A string is the answer's text, and any other value its data. An `Answer` stays as it is."""
    if isinstance(result, Answer):
        return result
    return Answer(str.__str__(result)) if isinstance(result, str) else Answer(data=result)


async def as_events(
    work: Callable[[Callable[[Event], None]], Coroutine[Any, Any, Answer | Paused]],
) -> AsyncGenerator[Event, None]:
    """Run `work(emit)`. Yield each event that it emits, as it does, and then its result.

    This suits a framework that reports through callbacks. Closing the generator cancels the work
    and waits for it.
    """
    events: asyncio.Queue[Event | None] = asyncio.Queue()
    task = asyncio.create_task(work(events.put_nowait))
    task.add_done_callback(lambda _: events.put_nowait(None))
    try:
        while event := await events.get():
            yield event
    finally:
        if task.cancel():
            await asyncio.gather(task, return_exceptions=True)
    yield task.result()
