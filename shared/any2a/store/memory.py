"""The default store: bounded, and gone when the process ends."""

import heapq
import logging
import math
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

from a2a.types import Task
from a2a.utils.constants import INTERRUPTED_TASK_STATES

from any2a._limits import Limits
from any2a.store.base import Mark, Overdue, Query, Store, Transaction
from any2a.store.records import Conversation, TaskRecord, TaskRow

T = TypeVar("T")

_log = logging.getLogger("any2a")
_LOG_SECONDS = 60


class _KeptTask(NamedTuple):
    row: TaskRow
    message_keys: tuple[str, ...]
    size: int
    updated: int
    busy: bool
    waiting: bool


class _KeptConversation(NamedTuple):
    record: str
    state: bytes | None
    blobs: Mapping[str, bytes]
    size: int
    updated: int
    busy: bool
    waiting: bool


K = TypeVar("K", _KeptTask, _KeptConversation)


class _Table(Generic[K]):
    """Records by key. Those that are not busy also stand in one of two lines, oldest first."""

    def __init__(self) -> None:
        self.all: dict[str, K] = {}
        self.idle: OrderedDict[str, K] = OrderedDict()
        self.waiting: OrderedDict[str, K] = OrderedDict()
        self.bytes = self.waiting_bytes = 0

    def put(self, key: str, kept: K) -> None:
        self.pop(key)
        self.all[key] = kept
        self.bytes += kept.size
        if kept.busy:
            return
        (self.waiting if kept.waiting else self.idle)[key] = kept
        self.waiting_bytes += kept.size * kept.waiting

    def pop(self, key: str) -> K | None:
        if kept := self.all.pop(key, None):
            self.bytes -= kept.size
            self.idle.pop(key, None)
            if self.waiting.pop(key, None):
                self.waiting_bytes -= kept.size
        return kept

    def oldest(self, *, waiting_too: bool) -> tuple[float, str]:
        """Its time and key. With no record to give, a time that never comes."""
        lines = [self.idle, self.waiting] if waiting_too else [self.idle]
        firsts = (next(iter(line.items())) for line in lines if line)
        return min(((kept.updated, key) for key, kept in firsts), default=(math.inf, ""))


class _MemoryTransaction(Transaction):
    def __init__(self, store: "MemoryStore", key: str) -> None:
        self._store = store
        self._kept = kept = store.conversations.all.get(key)
        conversation = Conversation.decode(kept.record) if kept else Conversation()
        super().__init__(key, conversation, store.conversation_bytes)

    def read_task(self, task_id: str) -> TaskRow | None:
        kept = self._store.tasks.all.get(task_id)
        return kept.row if kept else None

    def read_message(self, message_key: str) -> str | None:
        return self._store.messages.get(message_key)

    def read_state(self) -> bytes | None:
        return self._kept.state if self._kept else None

    def read_blob(self, digest: str) -> bytes:
        assert self._kept
        return self._kept.blobs[digest]

    def to_keep(self) -> _KeptConversation:
        talk = self.conversation
        record = talk.encode()
        state = self.read_state() if self.new_state is None else self.new_state
        new = self.new_blobs
        blobs = {name: new[name] if name in new else self.read_blob(name) for name in talk.blobs()}
        size = len(record) + len(state or b"") + sum(map(len, blobs.values()))
        busy, waiting = bool(talk.queue), bool(talk.waiting)
        return _KeptConversation(record, state, blobs, size, time.time_ns(), busy, waiting)


class MemoryStore(Store):
    """Holds records encoded, which is compact and lets nobody change them from outside."""

    shared = False

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.conversation_bytes = min(limits.conversation_bytes, limits.memory_bytes // 4)
        self.tasks = _Table[_KeptTask]()
        self.conversations = _Table[_KeptConversation]()
        self.messages: dict[str, str] = {}
        self._unlogged = 0
        self._next_log = -math.inf

    async def open(self, agent: str) -> None:
        pass

    async def close(self) -> None:
        pass

    async def check(self) -> None:
        pass

    async def change(self, key: str, edit: Callable[[Transaction], T], *, new: bool = False) -> T:
        transaction = _MemoryTransaction(self, key)
        result = edit(transaction)
        self._commit(transaction)
        self._make_room()
        return result

    def _commit(self, transaction: _MemoryTransaction) -> None:
        # All that can fail comes first, so that a failure changes nothing.
        rows = [record.to_row() for record in transaction.written.values()]
        self.conversations.put(transaction.key, transaction.to_keep())
        self.messages.update(transaction.new_messages)
        for row in rows:
            keys = tuple(key for key, id in transaction.new_messages.items() if id == row.id)
            if old := self.tasks.all.get(row.id):
                keys += old.message_keys
            busy, waiting = row.due is not None, row.state in INTERRUPTED_TASK_STATES
            self.tasks.put(row.id, _KeptTask(row, keys, row.size, row.updated, busy, waiting))

    async def task(self, task_id: str) -> TaskRecord | None:
        kept = self.tasks.all.get(task_id)
        return TaskRecord.from_row(kept.row) if kept else None

    async def blob(self, key: str, digest: str) -> bytes | None:
        kept = self.conversations.all.get(key)
        return kept.blobs.get(digest) if kept else None

    async def find(self, query: Query, read: Callable[[Iterator[Task]], T]) -> tuple[T, int]:
        rows = [
            row
            for kept in self.tasks.all.values()
            if (row := kept.row).owner == query.owner
            and query.conversation in (None, row.conversation)
            and query.state in (None, row.state)
            and (query.since is None or row.updated >= query.since)
        ]
        later = (row for row in rows if not query.before or (row.updated, row.id) < query.before)
        page = heapq.nlargest(query.size, later, key=lambda row: (row.updated, row.id))
        return read(row.task(query.bodies) for row in page), len(rows)

    async def marks(self, task_ids: Collection[str]) -> dict[str, Mark]:
        rows = (self.tasks.all[id].row for id in task_ids if id in self.tasks.all)
        return {row.id: Mark(row.revision, row.state) for row in rows}

    async def postpone(self, task_ids: Collection[str], seconds: float) -> None:
        """Nothing falls due here: these records cannot outlive their process."""

    async def overdue(self, now: float) -> list[Overdue]:
        return []

    async def prune(self) -> None:
        limits, now = self._limits, time.time_ns()
        for table, seconds in (
            (self.tasks, limits.task_seconds),
            (self.conversations, limits.conversation_seconds),
        ):
            while (oldest := table.oldest(waiting_too=True))[0] < now - seconds * 1e9:
                self._drop(table, oldest[1])
        self._make_room()

    def _make_room(self) -> None:
        """What waits for an answer is spared, for as long as it fills at most half the store."""
        limits, tasks, talks = self._limits, self.tasks, self.conversations
        for table, most in ((tasks, limits.tasks), (talks, limits.conversations)):
            while len(table.all) > most:
                if not self._evict([table], waiting_too=len(table.waiting) > most / 2):
                    break
        while tasks.bytes + talks.bytes > limits.memory_bytes:
            crowding = tasks.waiting_bytes + talks.waiting_bytes > limits.memory_bytes / 2
            if not self._evict([tasks, talks], waiting_too=crowding):
                break
        if self._unlogged and time.monotonic() >= self._next_log:
            _log.warning(
                "The memory store is full, and has dropped its %d oldest tasks and conversations. "
                "Raise Limits.memory_bytes, .tasks or .conversations, or pass store=.",
                self._unlogged,
            )
            self._unlogged, self._next_log = 0, time.monotonic() + _LOG_SECONDS

    def _evict(self, tables: list["_AnyTable"], *, waiting_too: bool) -> bool:
        table = min(tables, key=lambda table: table.oldest(waiting_too=waiting_too)[0])
        if key := table.oldest(waiting_too=waiting_too)[1]:
            self._drop(table, key)
            self._unlogged += 1
        return bool(key)

    def _drop(self, table: "_AnyTable", key: str) -> None:
        if isinstance(kept := table.pop(key), _KeptTask):
            for message_key in kept.message_keys:
                del self.messages[message_key]


_AnyTable = _Table[_KeptTask] | _Table[_KeptConversation]
