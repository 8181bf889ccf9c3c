"""Following a task, whichever process runs it."""

import asyncio
from collections.abc import AsyncGenerator, Iterator

from a2a.types import Task

from any2a.server.errors import Refusal
from any2a.server.ledger.queue import not_found
from any2a.server.messages.tasks import (
    SETTLED,
    Update,
    answer_parts,
    answer_update,
    closing_updates,
    status_update,
)
from any2a.server.turns.engine import Engine
from any2a.store import Mark, TaskRecord
from any2a.wire.parts import text_part


async def follow(engine: Engine, record: TaskRecord) -> AsyncGenerator[Task | Update, None]:
    """The task as it stands, and its updates until it next ends or starts to wait."""
    task_id = record.task.id
    if (job := engine.jobs.get(task_id)) and record.task.status.state not in SETTLED:
        position = job.live.position
        yield job.live.snapshot()
        async for update in job.live.updates(position):
            yield update
        return

    changed = asyncio.Event()

    def hear(mark: Mark | None) -> None:
        if mark is None or mark.revision > record.revision or engine.drained:
            changed.set()

    with engine.records.listening(task_id, hear):
        yield record.task
        while True:
            await changed.wait()
            changed.clear()
            seen = record.task
            if (latest := await engine.records.store.task(task_id)) is None:
                raise not_found()
            record = latest
            job = engine.jobs.get(task_id)
            if job and seen.status.state in SETTLED and record.task.status.state not in SETTLED:
                yield status_update(job.live.begun)
                async for update in job.live.updates():
                    yield update
                return
            for update in _difference(seen, record.task):
                yield update
            if record.task.status != seen.status and record.task.status.state in SETTLED:
                return
            if engine.drained:
                raise Refusal.for_now("The server is shutting down.")


def _difference(seen: Task, now: Task) -> Iterator[Update]:
    if now.status.state in SETTLED:
        if now.status != seen.status:
            yield from closing_updates(now)
        return
    if now.status != seen.status:
        yield status_update(now)
    old, new = ("".join(part.text for part in answer_parts(task)) for task in (seen, now))
    if new and new != old:
        append = bool(old) and new.startswith(old)
        yield answer_update(now, [text_part(new[len(old) :] if append else new)], append=append)
