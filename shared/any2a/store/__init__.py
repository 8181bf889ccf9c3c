"""Tasks and conversations, in memory or in a SQL database."""

from any2a._limits import Limits
from any2a.adapter import needs_extra
from any2a.store.base import (
    AT_ONCE,
    Mark,
    Overdue,
    Query,
    Store,
    StoreError,
    Transaction,
    UnwritableError,
)
from any2a.store.memory import MemoryStore
from any2a.store.records import (
    Checkpoint,
    Conversation,
    Opening,
    OpenRequest,
    PendingTurn,
    StoredFile,
    TaskRecord,
    Webhook,
)

__all__ = [
    "AT_ONCE",
    "Checkpoint",
    "Conversation",
    "Mark",
    "OpenRequest",
    "Opening",
    "Overdue",
    "PendingTurn",
    "Query",
    "Store",
    "StoreError",
    "StoredFile",
    "TaskRecord",
    "Transaction",
    "UnwritableError",
    "Webhook",
    "store_at",
]


def store_at(url: str | None, limits: Limits) -> Store:
    if url is None:
        return MemoryStore(limits)
    dialect = str(url).partition("://")[0].partition("+")[0]
    if dialect not in ("sqlite", "postgres", "postgresql") or "://" not in url:
        # The value is not repeated: it may hold a password.
        raise ValueError(
            "store= takes a URL such as 'sqlite:///agents.db' or 'postgresql://user@host/db'."
        )
    with needs_extra("sqlite" if dialect == "sqlite" else "postgres"):
        from any2a.store.sql import SqlStore

        return SqlStore(url, limits)
