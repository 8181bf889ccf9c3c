"""Storing a durable turn as it goes, and passing it from one process to the next."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from uuid import uuid4

from a2a.types import Task

from any2a.adapter import File, Usage
from any2a.server.ledger import contents
from any2a.server.ledger.contents import Changes
from any2a.server.ledger.queue import Claim, leave_queue, stored
from any2a.server.ledger.starts import Queued, Start, Started, StoredMessage
from any2a.server.messages.intake import Incoming
from any2a.server.messages.outcome import Outcome
from any2a.server.messages.tasks import FINAL, answer_parts, set_answer, set_status
from any2a.store import AT_ONCE, Checkpoint, PendingTurn, TaskRecord, Transaction

LET_GO = ""
"""The claim on a turn that no process has."""


@dataclass(frozen=True, kw_only=True)
class Step:
    """How far a running turn has got."""

    changes: Changes
    running: Sequence[str]
    remote_calls: Mapping[str, str]
    attached: Sequence[File]
    usage: Usage


def begin(change: Transaction, task: Task, incoming: Incoming) -> Claim:
    earlier = task.artifacts and Task(artifacts=task.artifacts).SerializeToString()
    pending = change.conversation.pending[task.id] = PendingTurn(
        claim=uuid4().hex,
        request=change.put_blob(incoming.to_store()),
        earlier_files=change.put_blob(earlier) if earlier else None,
        caller=incoming.caller,
        had_credentials=incoming.has_credentials,
    )
    return Claim(task, pending.claim)


def save_step(change: Transaction, claim: Claim, step: Step) -> bool:
    """False if another process has the turn by now, or has ended it."""
    pending = change.conversation.pending.get(claim.begun.id)
    if pending is None or pending.claim != claim.token:
        return False
    contents.keep(change, step.changes)
    last = pending.checkpoint
    fresh = step.attached[len(last.attached) :]
    pending.checkpoint = Checkpoint(
        has_state=last.has_state or step.changes.state is not None,
        running=step.running,
        remote_calls=step.remote_calls,
        attached=[*last.attached, *(contents.put_file(change, file) for file in fresh)],
        usage=step.usage,
    )
    return True


def hand_over(change: Transaction, claim: Claim, step: Step | None) -> Task:
    """Let the turn go, for the first process that looks."""
    record = stored(change, claim.begun.id)
    if claim.holds(change, record):
        _let_go(change, record, claim, step)
        if record.task.status.state in FINAL:
            leave_queue(change, record)
        else:
            record.due = AT_ONCE
            change.put(record)
    return record.task


def wait_for_sign_in(change: Transaction, claim: Claim, step: Step, outcome: Outcome) -> Task:
    """Set the turn aside as it is, to go on when a message brings its caller's credentials."""
    record, conversation = stored(change, claim.begun.id), change.conversation
    if claim.holds(change, record):
        pending = _let_go(change, record, claim, step)
        leave_queue(change, record)
        if record.task.status.state not in FINAL:
            set_status(record.task, outcome.state, outcome.says)
            conversation.waiting = record.task.id
            conversation.pending[record.task.id] = pending
    return record.task


def _let_go(
    change: Transaction, record: TaskRecord, claim: Claim, step: Step | None
) -> PendingTurn:
    if step:
        save_step(change, claim, step)
    if record.task.status.state not in FINAL:
        set_answer(record.task, answer_parts(claim.begun))
        set_status(record.task, record.task.status.state)
    pending = change.conversation.pending[record.task.id]
    pending.claim = LET_GO
    return pending


def take_over(
    change: Transaction, record: TaskRecord, reserve: Callable[[int], None]
) -> Queued | Started:
    """Claim a turn that another process had. That one can write no more of it."""
    task = record.task
    pending = change.conversation.pending[task.id]
    pending.claim = uuid4().hex
    del task.artifacts[:]
    if pending.earlier_files:
        task.MergeFromString(change.read_blob(pending.earlier_files))
    change.put(record)

    claim = Claim(task, pending.claim)
    request = change.read_blob(pending.request)
    original = StoredMessage(request, pending.caller, pending.had_credentials)
    if pending.opening is None:
        return Queued(record, claim, original)
    checkpoint = pending.checkpoint
    attached = [contents.as_file(file, change.read_blob(file.blob)) for file in checkpoint.attached]
    start = Start(contents.load(change, reserve), pending.opening, checkpoint, attached)
    return Started(record, claim, start, original)
