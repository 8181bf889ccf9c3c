"""Every change to a stored task. Each function is one transaction on the task's conversation.

A conversation's queue is the only lock. A task enters it when its message is admitted, has the
turn while it is first, and leaves it when its process finishes the turn or is found dead.
"""

import time
from dataclasses import dataclass
from typing import Any

from a2a.types import Task, TaskState
from a2a.utils.errors import (
    InvalidParamsError,
    TaskNotCancelableError,
    TaskNotFoundError,
    UnsupportedOperationError,
)

from any2a.adapter.turn import DENIED, INTERRUPTED, Workspace
from any2a.server.errors import Refusal
from any2a.server.ledger.keys import key_of
from any2a.server.messages import answers
from any2a.server.messages.intake import Incoming
from any2a.server.messages.outcome import Outcome
from any2a.server.messages.tasks import (
    FINAL,
    SETTLED,
    WAITING,
    answer_parts,
    set_answer,
    set_status,
    state_name,
)
from any2a.store import TaskRecord, Transaction, Webhook
from any2a.wire.pauses import once_answered

LEASE_SECONDS = 15
"""A process that has not vouched for its task for this long is taken for dead."""

MOST_WEBHOOKS = 10
MOST_QUEUED = 100
"""In one conversation, so that one slow turn cannot fill the agent for everyone."""

_UNANSWERED = "The user moved on without answering or approving this call, so it did not run."
_NEEDED_SIGN_IN = "This call did not finish, because the user had to sign in first."


@dataclass(frozen=True, kw_only=True)
class Start:
    """What a task gets from its conversation when its turn comes."""

    state: bytes | None
    state_format: str | None
    links: dict[str, str]
    resumes: bool
    answers: dict[str, Any]
    closing_note: str
    preface: str | None


@dataclass(frozen=True)
class Admission:
    record: TaskRecord
    runs: bool
    start: Start | None = None
    """`None` while the task must wait for its turn."""


def not_found() -> TaskNotFoundError:
    return TaskNotFoundError("Task not found. Check its id; it may also have expired.")


def stored(change: Transaction, task_id: str) -> TaskRecord:
    if (record := change.task(task_id)) is None:
        raise not_found()
    return record


def admit(
    change: Transaction, incoming: Incoming, new: TaskRecord | None, *, deduplicate: bool
) -> Admission:
    """Take a message: for the task `new` or, without one, for the task that it names."""
    message_key = key_of(change.key, incoming.message.message_id)
    if deduplicate and (first_id := change.read_message(message_key)):
        return Admission(stored(change, first_id), runs=False)
    admission = _enqueue(change, incoming, new) if new else _resume(change, incoming)
    if deduplicate:
        change.new_messages[message_key] = admission.record.task.id
    return admission


def _enqueue(change: Transaction, incoming: Incoming, record: TaskRecord) -> Admission:
    _need_content(incoming)
    queue = change.conversation.queue
    if len(queue) > MOST_QUEUED:
        raise Refusal.for_now(f"This conversation has {MOST_QUEUED} messages queued, the limit.")
    if not queue and (problem := _misdirected(change, incoming)):
        raise InvalidParamsError(problem)
    start = None if queue else _start(change)
    state = TaskState.TASK_STATE_WORKING if start else TaskState.TASK_STATE_SUBMITTED
    _join_queue(change, record, incoming, state)
    return Admission(record, runs=True, start=start)


def _resume(change: Transaction, incoming: Incoming) -> Admission:
    record, conversation = stored(change, incoming.message.task_id), change.conversation
    task = record.task
    if task.status.state in FINAL:
        raise UnsupportedOperationError(
            f"Task {task.id} is {state_name(task)} and takes no more messages. "
            "Leave out taskId to go on in the same conversation."
        )
    if task.status.state not in WAITING:
        raise UnsupportedOperationError(
            f"Task {task.id} is still working. Wait for it, cancel it, or leave out taskId to "
            "queue the message behind it."
        )
    if conversation.waiting != task.id:
        reason = "This task's conversation has expired, so nothing was run. Ask again."
        _settle(change, record, TaskState.TASK_STATE_FAILED, reason)
        return Admission(record, runs=False)
    if conversation.queue:
        raise UnsupportedOperationError(f"A newer message is taking over from task {task.id}.")

    given = None
    if conversation.requests:
        _need_content(incoming)
        given = answers.read_reply(conversation.requests, incoming)
    conversation.waiting = ""
    task.history.append(once_answered(task.status.message))
    _join_queue(change, record, incoming, TaskState.TASK_STATE_WORKING)
    return Admission(record, runs=True, start=_start(change, given, same_task=True))


def _need_content(incoming: Incoming) -> None:
    if not (incoming.prompt.strip() or incoming.media):
        raise InvalidParamsError("The message is empty. Send text, data or a file.")


def _join_queue(
    change: Transaction, record: TaskRecord, incoming: Incoming, state: TaskState
) -> None:
    task = record.task
    task.history.append(incoming.for_history(task.id, task.context_id))
    set_status(task, state)
    if incoming.webhook:
        _attach(record, incoming.webhook)
    record.due = time.time() + LEASE_SECONDS
    change.conversation.queue.append(task.id)
    change.put(record, news=True)


def _misdirected(change: Transaction, incoming: Incoming) -> str | None:
    """An answer that names no task may be meant for an older request, so it never counts."""
    conversation = change.conversation
    asked = conversation.waiting and conversation.requests and change.task(conversation.waiting)
    if asked and answers.is_only_an_answer(incoming):
        return (
            f"Task {conversation.waiting} waits for an answer. Send the answer again with that "
            "taskId; the task still waits."
        )
    return None


def _start(
    change: Transaction, given: dict[str, Any] | None = None, *, same_task: bool = False
) -> Start:
    """Open requests are used up here, before any tool runs, so none can be approved twice."""
    conversation = change.conversation
    if conversation.waiting and (left := change.task(conversation.waiting)):
        reason = "A newer message in this conversation took over."
        _settle(change, left, TaskState.TASK_STATE_CANCELED, reason)
    requests, sign_in = conversation.requests, conversation.sign_in
    conversation.waiting, conversation.requests, conversation.sign_in = "", [], None

    if requests and given is None:
        note = _UNANSWERED if answers.has_questions(requests) else DENIED
    else:
        note = INTERRUPTED if sign_in is None else _NEEDED_SIGN_IN
    return Start(
        state=None if conversation.state_format is None else change.read_state(),
        state_format=conversation.state_format,
        links=dict(conversation.links),
        resumes=given is not None,
        answers=answers.unanswered(requests) if given is None else given,
        closing_note=note,
        preface=sign_in if same_task else None,
    )


def take_turn(change: Transaction, task_id: str, incoming: Incoming) -> Admission:
    """Start a queued task, if it is first by now."""
    record = stored(change, task_id)
    if record.task.status.state in FINAL:
        return Admission(record, runs=False)
    if change.conversation.queue[:1] != [task_id]:
        return Admission(record, runs=True)
    if problem := _misdirected(change, incoming):
        set_status(record.task, TaskState.TASK_STATE_REJECTED, problem)
        _leave_queue(change, record)
        return Admission(record, runs=False)
    set_status(record.task, TaskState.TASK_STATE_WORKING)
    change.put(record, news=True)
    return Admission(record, runs=True, start=_start(change))


def _has_turn(change: Transaction, record: TaskRecord, running: Task) -> bool:
    """False once the process that runs it was taken for dead, or this turn has been finished."""
    same_turn = len(record.task.history) == len(running.history)
    return same_turn and running.id in change.conversation.queue


def show_progress(change: Transaction, running: Task) -> None:
    """Let other processes see how far a turn has got."""
    record = stored(change, running.id)
    if _has_turn(change, record, running) and record.task.status.state not in SETTLED:
        record.task = running
        record.due = time.time() + LEASE_SECONDS
        change.put(record)


def finish(
    change: Transaction, begun: Task, outcome: Outcome, work: Workspace | None, state_format: str
) -> TaskRecord:
    """Store the end of a turn. `work` is `None` if the conversation must stay as it is."""
    record, conversation = stored(change, begun.id), change.conversation
    task = record.task
    if not _has_turn(change, record, begun):
        return record
    if work:
        conversation.links = dict(work.links)
        if work.state is not None:
            change.new_state, conversation.state_format = work.state, state_format
    if task.status.state not in FINAL:
        set_status(task, outcome.state, outcome.says)
        # Files from before a pause belong to the answer too, after its text.
        set_answer(task, [*outcome.answer, *answer_parts(begun)])
        if outcome.state in WAITING:
            conversation.waiting, conversation.requests = task.id, outcome.requests
        if outcome.state == TaskState.TASK_STATE_AUTH_REQUIRED:
            conversation.sign_in = outcome.preface
    _leave_queue(change, record)
    return record


def cancel(change: Transaction, task_id: str) -> tuple[TaskRecord, dict[str, str]]:
    """Returns the task and, if it was waiting, the remote conversations that it waited on.

    A running task keeps its place in the queue until its process has stopped it.
    """
    record, conversation = stored(change, task_id), change.conversation
    if record.task.status.state in FINAL:
        raise TaskNotCancelableError(f"Task {task_id} is already {state_name(record.task)}.")
    _settle(change, record, TaskState.TASK_STATE_CANCELED, "The caller canceled this task.")
    if task_id in conversation.queue:
        change.news.remove(task_id)  # Its webhooks are told once, when it leaves the queue.
    if conversation.waiting != task_id:
        return record, {}
    conversation.waiting = ""
    return record, dict(conversation.links)


def replace_links(change: Transaction, old: dict[str, str], new: dict[str, str]) -> None:
    if change.conversation.links == old:
        change.conversation.links = new


def recover(change: Transaction, task_id: str) -> TaskRecord | None:
    """End a task whose process is dead, or take over the webhooks that it owed."""
    record = change.task(task_id)
    if record is None or record.due is None or record.due > time.time():
        return None
    if record.task.status.state not in SETTLED:
        reason = "The server stopped during this task. What it had begun is not run again."
        _settle(change, record, TaskState.TASK_STATE_FAILED, reason)
    _leave_queue(change, record)
    return record


def mark_delivered(change: Transaction, delivered: Task) -> None:
    record = change.task(delivered.id)
    idle = delivered.id not in change.conversation.queue
    if record and idle and record.task.status == delivered.status:
        record.due = None
        change.put(record)


def add_webhook(change: Transaction, task_id: str, webhook: Webhook) -> tuple[Task | None, bool]:
    """Returns the task if this webhook has missed its ending, and whether that began a lease."""
    record = stored(change, task_id)
    _attach(record, webhook)
    # The task may have ended while its webhook was on the way.
    ended = record.task.status.state in FINAL and task_id not in change.conversation.queue
    leased = ended and record.due is None
    if leased:
        record.due = time.time() + LEASE_SECONDS
    change.put(record)
    return record.task if ended else None, leased


def remove_webhook(change: Transaction, task_id: str, webhook_id: str) -> None:
    record = stored(change, task_id)
    record.webhooks = [hook for hook in record.webhooks if hook.config.id != webhook_id]
    if not record.webhooks and task_id not in change.conversation.queue:
        record.due = None
    change.put(record)


def _attach(record: TaskRecord, webhook: Webhook) -> None:
    webhook.config.task_id = record.task.id
    others = [hook for hook in record.webhooks if hook.config.id != webhook.config.id]
    if len(others) >= MOST_WEBHOOKS:
        raise InvalidParamsError(f"A task can have {MOST_WEBHOOKS} webhooks. Delete one first.")
    record.webhooks = [*others, webhook]


def _settle(change: Transaction, record: TaskRecord, state: TaskState, why: str) -> None:
    if record.task.status.state not in WAITING:
        set_answer(record.task, [])  # Only provisional text can be there.
    set_status(record.task, state, why)
    if record.webhooks:
        record.due = time.time() + LEASE_SECONDS
    change.put(record, news=True)


def _leave_queue(change: Transaction, record: TaskRecord) -> None:
    record.due = time.time() + LEASE_SECONDS if record.webhooks else None
    change.put(record, news=True)
    queue = change.conversation.queue
    was_first = queue[:1] == [record.task.id]
    if record.task.id in queue:
        queue.remove(record.task.id)
    if was_first and queue:
        # A new revision is what tells the next task's process to look.
        change.put(stored(change, queue[0]))
