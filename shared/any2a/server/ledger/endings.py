"""A turn's progress and its end: finished, canceled, or left by a process that is gone."""

import time
from collections.abc import Callable
from typing import NamedTuple

from a2a.types import Task
from a2a.types.a2a_pb2 import TASK_STATE_AUTH_REQUIRED, TASK_STATE_CANCELED, TASK_STATE_FAILED
from a2a.utils.errors import TaskNotCancelableError

from any2a.adapter import Usage
from any2a.server.ledger import contents, durable
from any2a.server.ledger.contents import Changes
from any2a.server.ledger.queue import Claim, lease, leave_queue, settle, stored
from any2a.server.ledger.starts import Admission, NoTurn
from any2a.server.messages.outcome import Outcome, too_large
from any2a.server.messages.tasks import (
    FINAL,
    SETTLED,
    WAITING,
    add_usage,
    answer_parts,
    set_answer,
    set_status,
    state_name,
)
from any2a.store import TaskRecord, Transaction

MOST_CRASHES = 3


class Ending(NamedTuple):
    outcome: Outcome
    changes: Changes | None = None
    """`None` if the conversation must stay as it is."""
    usage: Usage | None = None
    """What the turn spent, if callers are told."""


def show_progress(change: Transaction, claim: Claim, running: Task) -> None:
    """Let other processes see how far a turn has got."""
    record = stored(change, running.id)
    if claim.holds(change, record) and record.task.status.state not in SETTLED:
        record.task = running
        lease(record)
        change.put(record)


def finish(change: Transaction, claim: Claim, ending: Ending) -> Task:
    record, conversation = stored(change, claim.begun.id), change.conversation
    task, outcome = record.task, ending.outcome
    if not claim.holds(change, record):
        return task
    # A turn may pass the cap, as its work is done by now, but not by any amount.
    if ending.changes and len(ending.changes.state or b"") > 2 * change.most_bytes:
        outcome = too_large(change.most_bytes)
    elif ending.changes:
        contents.keep(change, ending.changes)
    if ending.usage is not None:
        add_usage(task, ending.usage)
    if task.status.state not in FINAL:
        set_status(task, outcome.state, outcome.says, outcome.metadata)
        # Files from before a pause belong to the answer too, after its text.
        parts = [*outcome.answer, *answer_parts(claim.begun)]
        set_answer(task, parts, truncated=outcome.truncated)
        if outcome.state in WAITING:
            conversation.waiting, conversation.requests = task.id, outcome.requests
        if outcome.state == TASK_STATE_AUTH_REQUIRED:
            conversation.sign_in = outcome.preface
    leave_queue(change, record)
    return task


def cancel(change: Transaction, task_id: str) -> tuple[TaskRecord, dict[str, str]]:
    """Returns the task and, if it was waiting, the remote conversations that it waited on.

    A running task keeps its place in the queue until its process has stopped it.
    """
    record, conversation = stored(change, task_id), change.conversation
    if record.task.status.state in FINAL:
        raise TaskNotCancelableError(f"Task {task_id} is already {state_name(record.task)}.")
    settle(change, record, TASK_STATE_CANCELED, "The caller canceled this task.")
    if task_id in conversation.queue:
        change.news.remove(task_id)  # Its webhooks are told once, when it leaves the queue.
    if conversation.waiting != task_id:
        return record, {}
    conversation.waiting = ""
    return record, dict(conversation.links)


def recover(
    change: Transaction, task_id: str, reserve: Callable[[int], None], *, can_resume: bool
) -> Admission | None:
    """Deal with a task whose process is gone: take its turn over, or end it and its webhooks.

    Gives `None` if another process has been quicker.
    """
    record = change.task(task_id)
    if record is None or record.due is None or record.due > time.time():
        return None
    if record.task.status.state not in SETTLED:
        reason = "The server stopped during this task. What it had begun is not run again."
        if can_resume and (pending := change.conversation.pending.get(task_id)):
            pending.crashes += bool(pending.opening and pending.claim != durable.LET_GO)
            if pending.crashes < MOST_CRASHES:
                lease(record)
                return durable.take_over(change, record, reserve)
            reason = f"{MOST_CRASHES} servers died during this task, so it is not tried again."
        settle(change, record, TASK_STATE_FAILED, reason)
    if task_id in change.conversation.queue or not record.webhooks:
        leave_queue(change, record)
    else:
        lease(record)
        change.put(record, news=True)
    return NoTurn(record)
