"""A task's webhooks, and the lease of the process that owes them news."""

from a2a.types import Task
from a2a.utils.errors import InvalidParamsError

from any2a.server.ledger.queue import lease, stored
from any2a.server.messages.tasks import FINAL
from any2a.store import TaskRecord, Transaction, Webhook

MOST_WEBHOOKS = 10


def attach_webhook(record: TaskRecord, webhook: Webhook) -> None:
    webhook.config.task_id = record.task.id
    others = [hook for hook in record.webhooks if hook.config.id != webhook.config.id]
    if len(others) >= MOST_WEBHOOKS:
        raise InvalidParamsError(f"A task can have {MOST_WEBHOOKS} webhooks. Delete one first.")
    record.webhooks = [*others, webhook]


def add_webhook(change: Transaction, task_id: str, webhook: Webhook) -> tuple[Task | None, bool]:
    """Returns the task if this webhook has missed its ending, and whether that began a lease."""
    record = stored(change, task_id)
    attach_webhook(record, webhook)
    # The task may have ended while its webhook was on the way.
    ended = record.task.status.state in FINAL and task_id not in change.conversation.queue
    leased = ended and record.due is None
    if leased:
        lease(record)
    change.put(record)
    return record.task if ended else None, leased


def remove_webhook(change: Transaction, task_id: str, webhook_id: str) -> None:
    record = stored(change, task_id)
    record.webhooks = [hook for hook in record.webhooks if hook.config.id != webhook_id]
    if not record.webhooks and task_id not in change.conversation.queue:
        record.due = None
    change.put(record)


def mark_delivered(change: Transaction, delivered: Task) -> None:
    record = change.task(delivered.id)
    idle = delivered.id not in change.conversation.queue
    if record and idle and record.task.status == delivered.status:
        record.due = None
        change.put(record)
