"""A conversation's queue, which is the only lock.

A task enters it when its message is admitted, has the turn while it is first, and leaves it when
its process finishes the turn or is found dead.
"""

import time
from typing import NamedTuple

from a2a.types import Task, TaskState
from a2a.utils.errors import TaskNotFoundError

from any2a.server.messages.tasks import WAITING, set_answer, set_status
from any2a.store import TaskRecord, Transaction

LEASE_SECONDS = 15
"""A process that has not renewed its task's lease for this long is taken for dead."""


class Claim(NamedTuple):
    """A process's right to write one turn of a task."""

    begun: Task
    """The task as the turn found it."""
    token: str | None = None
    """For a durable turn, tells this process from the others that have had it."""

    def holds(self, change: Transaction, record: TaskRecord) -> bool:
        """False once the turn has ended, or its process has lost it."""
        conversation = change.conversation
        pending = conversation.pending.get(self.begun.id)
        return (
            self.begun.id in conversation.queue
            and len(record.task.history) == len(self.begun.history)
            and self.token == (pending.claim if pending else None)
        )


def not_found() -> TaskNotFoundError:
    return TaskNotFoundError("Task not found. Check its id; it may also have expired.")


def stored(change: Transaction, task_id: str) -> TaskRecord:
    if (record := change.task(task_id)) is None:
        raise not_found()
    return record


def lease(record: TaskRecord) -> None:
    record.due = time.time() + LEASE_SECONDS


def settle(change: Transaction, record: TaskRecord, state: TaskState, why: str) -> None:
    """End a task from outside its turn."""
    if record.task.status.state in WAITING:
        change.conversation.pending.pop(record.task.id, None)
    else:
        set_answer(record.task, [])  # Only provisional text can be there.
    set_status(record.task, state, why)
    if record.webhooks:
        lease(record)
    change.put(record, news=True)


def leave_queue(change: Transaction, record: TaskRecord) -> None:
    record.due = None
    if record.webhooks:
        lease(record)
    change.put(record, news=True)
    queue = change.conversation.queue
    was_first = queue[:1] == [record.task.id]
    if record.task.id in queue:
        queue.remove(record.task.id)
    change.conversation.pending.pop(record.task.id, None)
    if was_first and queue:
        # A new revision is what tells the next task's process to look.
        change.put(stored(change, queue[0]))
