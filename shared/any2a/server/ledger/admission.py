"""Taking a message into its conversation, and starting its turn."""

from collections.abc import Callable
from typing import Any, NamedTuple

from a2a.types import TaskState
from a2a.types.a2a_pb2 import (
    TASK_STATE_CANCELED,
    TASK_STATE_FAILED,
    TASK_STATE_REJECTED,
    TASK_STATE_SUBMITTED,
    TASK_STATE_WORKING,
)
from a2a.utils.errors import InvalidParamsError, UnsupportedOperationError

from any2a.adapter.turn import DENIED, INTERRUPTED
from any2a.server.errors import Refusal
from any2a.server.ledger import contents, durable
from any2a.server.ledger.keys import key_of
from any2a.server.ledger.queue import Claim, lease, leave_queue, settle, stored
from any2a.server.ledger.starts import Admission, NoTurn, Queued, Start, Started
from any2a.server.ledger.webhooks import attach_webhook
from any2a.server.messages import answers
from any2a.server.messages.intake import Incoming
from any2a.server.messages.outcome import too_large
from any2a.server.messages.tasks import FINAL, WAITING, set_status, state_name
from any2a.store import Opening, TaskRecord, Transaction
from any2a.wire.pauses import once_answered

MOST_QUEUED = 100
"""In one conversation, so that one slow turn cannot fill the agent for everyone."""

_UNANSWERED = "The user moved on without answering or approving this call, so it did not run."
_NEEDED_SIGN_IN = (
    "This call did not finish, because the user had to sign in first. If it was only running "
    "beside the call that needed the sign-in, it may or may not have taken effect: do not repeat "
    "it unless the user asks."
)


class Arrival(NamedTuple):
    """A message, and the terms on which this process takes it."""

    incoming: Incoming
    new_task: TaskRecord | None
    """`None` if the message names its task."""
    deduplicate: bool
    durable: bool
    reserve: Callable[[int], None]


def admit(change: Transaction, arrival: Arrival) -> Admission:
    message_key = key_of(change.key, arrival.incoming.message.message_id)
    if arrival.deduplicate and (first_id := change.read_message(message_key)):
        return NoTurn(stored(change, first_id))
    new = arrival.new_task
    admission = _enqueue(change, arrival, new) if new else _resume(change, arrival)
    if arrival.deduplicate:
        change.new_messages[message_key] = admission.record.task.id
    return admission


def _enqueue(change: Transaction, arrival: Arrival, record: TaskRecord) -> Admission:
    incoming, conversation = arrival.incoming, change.conversation
    _need_content(incoming)
    if len(conversation.queue) > MOST_QUEUED:
        raise Refusal.for_now(f"This conversation has {MOST_QUEUED} messages queued, the limit.")
    if not conversation.queue and (problem := _misdirected(change, incoming)):
        raise InvalidParamsError(problem)
    if conversation.state_bytes and conversation.state_bytes + incoming.size > change.most_bytes:
        refusal = too_large(change.most_bytes)
        _join_queue(change, record, incoming, refusal.state)
        set_status(record.task, refusal.state, refusal.says, refusal.metadata)
        leave_queue(change, record)
        return NoTurn(record)
    if conversation.queue:
        _join_queue(change, record, incoming, TASK_STATE_SUBMITTED)
        return Queued(record, _claim(change, record, arrival))
    _join_queue(change, record, incoming, TASK_STATE_WORKING)
    claim = _claim(change, record, arrival)
    return Started(record, claim, _start(change, claim, arrival.reserve))


def _resume(change: Transaction, arrival: Arrival) -> Admission:
    incoming, conversation = arrival.incoming, change.conversation
    record = stored(change, incoming.message.task_id)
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
        settle(change, record, TASK_STATE_FAILED, reason)
        return NoTurn(record)
    if conversation.queue:
        raise UnsupportedOperationError(f"A newer message is taking over from task {task.id}.")

    given = None
    if conversation.requests:
        _need_content(incoming)
        given = answers.read_reply(conversation.requests, incoming)
    conversation.waiting = ""
    task.history.append(once_answered(task.status.message))
    _join_queue(change, record, incoming, TASK_STATE_WORKING)
    if task.id in conversation.pending and arrival.durable:
        return durable.take_over(change, record, arrival.reserve)
    claim = _claim(change, record, arrival)
    return Started(record, claim, _start(change, claim, arrival.reserve, given, same_task=True))


def take_turn(
    change: Transaction, claim: Claim, incoming: Incoming, reserve: Callable[[int], None]
) -> Admission:
    """Start a queued task, if it is first by now."""
    record = stored(change, claim.begun.id)
    if record.task.status.state in FINAL or not claim.holds(change, record):
        return NoTurn(record)
    if change.conversation.queue[0] != record.task.id:
        return Queued(record, claim)
    if problem := _misdirected(change, incoming):
        set_status(record.task, TASK_STATE_REJECTED, problem)
        leave_queue(change, record)
        return NoTurn(record)
    set_status(record.task, TASK_STATE_WORKING)
    change.put(record, news=True)
    return Started(record, claim, _start(change, claim, reserve))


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
        attach_webhook(record, incoming.webhook)
    lease(record)
    change.conversation.queue.append(task.id)
    change.put(record, news=True)


def _claim(change: Transaction, record: TaskRecord, arrival: Arrival) -> Claim:
    if arrival.durable:
        return durable.begin(change, record.task, arrival.incoming)
    change.conversation.pending.pop(record.task.id, None)
    return Claim(record.task)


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
    change: Transaction,
    claim: Claim,
    reserve: Callable[[int], None],
    given: dict[str, Any] | None = None,
    *,
    same_task: bool = False,
) -> Start:
    """Open requests are used up here, before any tool runs, so none can be approved twice."""
    conversation = change.conversation
    conversation.pending.pop(conversation.waiting, None)
    if conversation.waiting and (left := change.task(conversation.waiting)):
        reason = "A newer message in this conversation took over."
        settle(change, left, TASK_STATE_CANCELED, reason)
    requests, sign_in = conversation.requests, conversation.sign_in
    conversation.waiting, conversation.requests, conversation.sign_in = "", [], None

    if requests and given is None:
        note = DENIED if all(request.is_approval for request in requests) else _UNANSWERED
    else:
        note = INTERRUPTED if sign_in is None else _NEEDED_SIGN_IN
    opening = Opening(
        resumes=given is not None,
        requests=requests,
        answers=answers.unanswered(requests) if given is None else given,
        closing_note=note,
        preface=sign_in if same_task else None,
    )
    if pending := conversation.pending.get(claim.begun.id):
        pending.opening = opening
    return Start(contents.load(change, reserve), opening)
