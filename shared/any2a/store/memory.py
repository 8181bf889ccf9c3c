"""The default store: bounded, and gone when the process ends."""

import heapq
import time
from collections import OrderedDict
from collections.abc import Callable, Collection
from typing import NamedTuple, TypeVar

from any2a._limits import Limits
from any2a.store.base import Mark, Query, Store, Transaction
from any2a.store.records import Conversation, TaskRecord, TaskRow

T = TypeVar("T")


class _KeptTask(NamedTuple):
    row: TaskRow
    message_keys: tuple[str, ...]

    @property
    def size(self) -> int:
        return len(self.row.task) + len(self.row.webhooks or "")


class _KeptConversation(NamedTuple):
    record: str
    state: bytes | None
    updated: int
    busy: bool

    @property
    def size(self) -> int:
        return len(self.record) + len(self.state or b"")


class _MemoryTransaction(Transaction):
    def __init__(self, store: "MemoryStore", key: str) -> None:
        self._store = store
        self._kept = kept = store.conversations.get(key)
        super().__init__(key, Conversation.decode(kept.record) if kept else Conversation())

    def read_task(self, task_id: str) -> TaskRow | None:
        kept = self._store.tasks.get(task_id)
        return kept.row if kept else None

    def read_message(self, message_key: str) -> str | None:
        return self._store.messages.get(message_key)

    def read_state(self) -> bytes | None:
        return self._kept.state if self._kept else None


class MemoryStore(Store):
    """Holds records encoded, which is compact and lets nobody change them from outside."""

    shared = False

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._bytes = 0
        # Both in order of last change.
        self.tasks: OrderedDict[str, _KeptTask] = OrderedDict()
        self.conversations: OrderedDict[str, _KeptConversation] = OrderedDict()
        self.messages: dict[str, str] = {}

    async def open(self, agent: str) -> None:
        pass

    async def close(self) -> None:
        pass

    async def change(self, key: str, edit: Callable[[Transaction], T], *, new: bool = False) -> T:
        transaction = _MemoryTransaction(self, key)
        result = edit(transaction)
        self._commit(transaction)
        await self.prune()
        return result

    def _commit(self, transaction: Transaction) -> None:
        # All that can fail comes first, so that a failure changes nothing.
        rows = {task_id: record.to_row() for task_id, record in transaction.written.items()}
        record = transaction.conversation.encode()

        self.messages.update(transaction.new_messages)
        for task_id, row in rows.items():
            keys = tuple(key for key, id in transaction.new_messages.items() if id == task_id)
            if old := self.tasks.pop(task_id, None):
                self._bytes -= old.size
                keys += old.message_keys
            self.tasks[task_id] = kept = _KeptTask(row, keys)
            self._bytes += kept.size

        state = transaction.read_state() if transaction.new_state is None else transaction.new_state
        if previous := self.conversations.pop(transaction.key, None):
            self._bytes -= previous.size
        self.conversations[transaction.key] = current = _KeptConversation(
            record, state, time.time_ns(), bool(transaction.conversation.queue)
        )
        self._bytes += current.size

    async def task(self, task_id: str) -> TaskRecord | None:
        kept = self.tasks.get(task_id)
        return TaskRecord.from_row(kept.row) if kept else None

    async def find(self, query: Query) -> tuple[list[TaskRecord], int]:
        rows = [
            row
            for row, _ in self.tasks.values()
            if row.owner == query.owner
            and query.conversation in (None, row.conversation)
            and query.state in (None, row.state)
            and (query.since is None or row.updated >= query.since)
        ]
        later = (row for row in rows if not query.before or (row.updated, row.id) < query.before)
        page = heapq.nlargest(query.size, later, key=lambda row: (row.updated, row.id))
        return [TaskRecord.from_row(row) for row in page], len(rows)

    async def marks(self, task_ids: Collection[str]) -> dict[str, Mark]:
        rows = (self.tasks[id].row for id in task_ids if id in self.tasks)
        return {row.id: Mark(row.revision, row.state) for row in rows}

    async def postpone(self, task_ids: Collection[str], seconds: float) -> None:
        """Nothing falls due here: these records cannot outlive their process."""

    async def overdue(self, now: float) -> list[tuple[str, str]]:
        return []

    async def prune(self) -> None:
        limits, now = self._limits, time.time_ns()
        while True:
            task = next((kept for kept in self.tasks.values() if kept.row.due is None), None)
            key, talk = next(
                ((key, kept) for key, kept in self.conversations.items() if not kept.busy),
                ("", None),
            )
            full = self._bytes > limits.memory_bytes
            if task and (
                len(self.tasks) > limits.tasks
                or task.row.updated < now - limits.task_seconds * 1e9
                or (full and (not talk or task.row.updated <= talk.updated))
            ):
                self._bytes -= self.tasks.pop(task.row.id).size
                for message_key in task.message_keys:
                    del self.messages[message_key]
            elif talk and (
                len(self.conversations) > limits.conversations
                or talk.updated < now - limits.conversation_seconds * 1e9
                or full
            ):
                self._bytes -= self.conversations.pop(key).size
            else:
                return
