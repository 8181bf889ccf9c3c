"""The store as the server uses it: callers see their own tasks, and changes are announced."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TypeAlias, TypeVar

from a2a.utils.errors import InvalidParamsError

from any2a.server.ledger.keys import key_of
from any2a.server.ledger.queue import not_found
from any2a.store import Mark, Store, TaskRecord, Transaction

T = TypeVar("T")

Listener: TypeAlias = Callable[[Mark | None], None]
"""Told how a task stands, perhaps twice or late, or `None` if it is gone."""

_TASK_ID = re.compile(r"[^\0]{1,256}")
_owner_key = lru_cache(maxsize=1024)(key_of)


class Records:
    """Owns the way to the store: its keys, who may see a task, and who hears of a change."""

    def __init__(self, store: Store, agent: str) -> None:
        self.store = store
        self.agent = agent
        self.on_news: Callable[[TaskRecord], None] = lambda record: None
        """Told of each task whose state this process changes, or that it takes over."""
        self._listeners: dict[str, set[Listener]] = {}

    def owner_key(self, caller: str | None) -> str:
        return _owner_key(self.agent, caller)

    def conversation_key(self, caller: str | None, context_id: str) -> str:
        return key_of(self.agent, caller, context_id)

    async def owned(self, task_id: str, caller: str | None) -> TaskRecord:
        """Another caller's task looks the same as one that does not exist."""
        if not task_id:
            raise InvalidParamsError("The task's id is required.")
        record = await self.store.task(task_id) if _TASK_ID.fullmatch(task_id) else None
        if record is None or record.owner != self.owner_key(caller):
            raise not_found()
        return record

    async def change(self, key: str, edit: Callable[[Transaction], T], *, new: bool = False) -> T:
        result, done = await self.store.change(key, lambda change: (edit(change), change), new=new)
        for task_id, record in done.written.items():
            if task_id in done.news:
                self.on_news(record)
            self._announce(task_id, Mark(record.revision, record.task.status.state))
        return result

    @contextmanager
    def listening(self, task_id: str, listener: Listener) -> Iterator[None]:
        listeners = self._listeners.setdefault(task_id, set())
        listeners.add(listener)
        try:
            yield
        finally:
            listeners.remove(listener)
            if not listeners:
                del self._listeners[task_id]

    async def poll(self) -> None:
        """Announce what other processes, or pruning, have done to the tasks listened to."""
        if task_ids := list(self._listeners):
            marks = await self.store.marks(task_ids)
            for task_id in task_ids:
                self._announce(task_id, marks.get(task_id))

    def _announce(self, task_id: str, mark: Mark | None) -> None:
        for listener in self._listeners.get(task_id, ()):
            listener(mark)
