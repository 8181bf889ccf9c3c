"""What every store does."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from a2a.types import Task

from any2a.store.records import BODIES, Conversation, TaskRecord, TaskRow

T = TypeVar("T")

AT_ONCE = 0.0
"""The `due` of a task that its process has let go, for the next one to take."""


class StoreError(Exception):
    """The database cannot be used now. The text is for its owner, not for callers."""


class UnwritableError(StoreError):
    """The database answers, but its disk is full or it is read-only."""


class Mark(NamedTuple):
    """Enough of a task to tell that it has changed."""

    revision: int
    state: int


class Overdue(NamedTuple):
    task_id: str
    conversation: str
    due: float


@dataclass(frozen=True, kw_only=True)
class Query:
    """Selects one owner's tasks. They come newest first, by `(updated, id)`."""

    owner: str
    conversation: str | None = None
    state: int | None = None
    since: int | None = None
    before: tuple[int, str] | None = None
    size: int
    bodies: Sequence[str] = BODIES
    """Which of `history` and `artifacts` to load."""


class Transaction(ABC):
    """Sole access to one conversation and its tasks. Writes count only if the edit returns."""

    def __init__(self, key: str, conversation: Conversation, most_bytes: int) -> None:
        self.key = key
        self.conversation = conversation
        self.most_bytes = most_bytes
        """The cap on the conversation's size."""
        self.written: dict[str, TaskRecord] = {}
        self.news: set[str] = set()
        """The written tasks whose webhooks should hear of it."""
        self.new_messages: dict[str, str] = {}
        """Message keys to remember, each with the task that it went to."""
        self.new_state: bytes | None = None
        self.new_blobs: dict[str, bytes] = {}

    def task(self, task_id: str) -> TaskRecord | None:
        if task_id in self.written:
            return self.written[task_id]
        row = self.read_task(task_id)
        return TaskRecord.from_row(row) if row else None

    def put(self, record: TaskRecord, *, news: bool = False) -> None:
        if news:
            self.news.add(record.task.id)
        record.revision += 1
        self.written[record.task.id] = record

    def put_blob(self, data: bytes) -> str:
        """Gives its name. It is kept only if the conversation's record then holds that."""
        digest = hashlib.sha256(data).hexdigest()[:32]
        self.new_blobs[digest] = data
        return digest

    @abstractmethod
    def read_blob(self, digest: str) -> bytes:
        """One that the conversation named when this transaction began."""

    @abstractmethod
    def read_task(self, task_id: str) -> TaskRow | None: ...

    @abstractmethod
    def read_message(self, message_key: str) -> str | None:
        """The id of the task that this message went to, if it came before."""

    @abstractmethod
    def read_state(self) -> bytes | None: ...


class Store(ABC):
    """One agent's records."""

    shared: bool
    """Whether other processes may change them."""
    conversation_bytes: int
    """The cap on one conversation's size."""

    @abstractmethod
    async def open(self, agent: str) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def check(self) -> None:
        """Raise `StoreError` unless writes are being kept."""

    @abstractmethod
    async def change(self, key: str, edit: Callable[[Transaction], T], *, new: bool = False) -> T:
        """Run `edit`, perhaps in a thread, and store all that it wrote or nothing.

        `new` promises that nobody has seen this key before, which spares the reads.
        After a `StoreError`, it is unknown which of the two happened.
        """

    @abstractmethod
    async def task(self, task_id: str) -> TaskRecord | None: ...

    @abstractmethod
    async def blob(self, key: str, digest: str) -> bytes | None: ...

    @abstractmethod
    async def find(self, query: Query, read: Callable[[Iterator[Task]], T]) -> tuple[T, int]:
        """What `read` makes of one page of tasks, and how many match on all pages.

        It may run in a thread. A large task is loaded only when `read` comes to it.
        """

    @abstractmethod
    async def marks(self, task_ids: Collection[str]) -> dict[str, Mark]: ...

    @abstractmethod
    async def postpone(self, task_ids: Collection[str], seconds: float) -> None:
        """Move `due` to `seconds` after the write, for those tasks that a process still holds."""

    @abstractmethod
    async def overdue(self, now: float) -> list[Overdue]:
        """The tasks that are past `due`.

        It answers only when the store would let their processes `postpone` them.
        """

    @abstractmethod
    async def prune(self) -> None:
        """Drop what is past the limits, oldest first, and nothing that is in use."""
