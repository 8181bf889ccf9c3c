"""A store that outlives its process, and that replicas share.

a2a-sdk's SQL stores save a task by itself. A turn's task, its conversation and its webhooks must
change in one transaction, or a crash between them could run an approved tool twice.
"""

import time
from collections.abc import Callable, Collection
from typing import Any, TypeVar

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from any2a._limits import Limits
from any2a.store import schema
from any2a.store.base import Mark, Query, Store, Transaction
from any2a.store.database import Database, allow_bytes, allow_silence
from any2a.store.records import Conversation, TaskRecord, TaskRow
from any2a.store.schema import conversations, messages, tasks

T = TypeVar("T")

_BATCH = 1000
_PRUNE_SECONDS = 600
"""For one batch, which can hold gigabytes."""

# Built once: building a statement costs more than running it.
_THIS_CONVERSATION = conversations.c.key == sql.bindparam("this")
_THESE_TASKS = tasks.c.id.in_(sql.bindparam("ids", expanding=True))
_TASK_ROWS = sql.select(*(tasks.c[name] for name in TaskRow._fields))
_READ_TASK = _TASK_ROWS.where(
    tasks.c.id == sql.bindparam("id"), tasks.c.agent == sql.bindparam("agent")
)
_READ_MARKS = sql.select(tasks.c.id, tasks.c.revision, tasks.c.state).where(_THESE_TASKS)
_READ_MESSAGE = sql.select(messages.c.task).where(messages.c.key == sql.bindparam("key"))
_READ_STATE = sql.select(conversations.c.state).where(_THIS_CONVERSATION)
_LOCK_CONVERSATION = sql.select(conversations.c.record).where(_THIS_CONVERSATION).with_for_update()
_ADD_CONVERSATION = conversations.insert()
_ADD_TASK = tasks.insert()
_ADD_MESSAGE = messages.insert()
_UPDATE_CONVERSATION = conversations.update().where(_THIS_CONVERSATION)
_UPDATE_TASK = tasks.update().where(tasks.c.id == sql.bindparam("this"))


class _SqlTransaction(Transaction):
    def __init__(self, connection: sql.Connection, agent: str, key: str, *, new: bool) -> None:
        self._connection, self._agent, self._new = connection, agent, new
        super().__init__(key, Conversation() if new else self._lock(key))

    def _lock(self, key: str) -> Conversation:
        dialect = sqlite if self._connection.dialect.name == "sqlite" else postgresql
        while (record := self._connection.scalar(_LOCK_CONVERSATION, {"this": key})) is None:
            blank = {"key": key, "agent": self._agent, "updated": 0, "busy": False, "record": "{}"}
            self._connection.execute(dialect.insert(conversations).on_conflict_do_nothing(), blank)
        return Conversation.decode(record)

    def read_task(self, task_id: str) -> TaskRow | None:
        return _read_task(self._connection, self._agent, task_id)

    def read_message(self, message_key: str) -> str | None:
        return None if self._new else self._connection.scalar(_READ_MESSAGE, {"key": message_key})

    def read_state(self) -> bytes | None:
        state: bytes | None = self._connection.scalar(_READ_STATE, {"this": self.key})
        return state

    def flush(self) -> None:
        execute = self._connection.execute
        rows = [record.to_row() for record in self.written.values()]
        size = len(self.new_state or b"") + sum(len(row.task) for row in rows)
        allow_bytes(self._connection, size)
        values: dict[str, Any] = {
            "updated": time.time_ns(),
            "busy": bool(self.conversation.queue),
            "record": self.conversation.encode(),
        }
        if self.new_state is not None:
            values["state"] = self.new_state
        if self._new:
            execute(_ADD_CONVERSATION, {"key": self.key, "agent": self._agent, **values})
        else:
            execute(_UPDATE_CONVERSATION, {"this": self.key, **values})

        for row in rows:
            columns = row._asdict()
            if row.id in self.added:
                execute(_ADD_TASK, {"agent": self._agent, **columns})
            else:
                del columns["id"], columns["owner"], columns["conversation"]
                execute(_UPDATE_TASK, {"this": row.id, **columns})
        for key, task_id in self.new_messages.items():
            execute(_ADD_MESSAGE, {"key": key, "task": task_id})


def _read_task(connection: sql.Connection, agent: str, task_id: str) -> TaskRow | None:
    row = connection.execute(_READ_TASK, {"id": task_id, "agent": agent}).first()
    return TaskRow(*row) if row else None


class SqlStore(Store):
    shared = True

    def __init__(self, url: str, limits: Limits) -> None:
        self._database = Database(url)
        self._limits = limits
        self._agent = ""

    async def open(self, agent: str) -> None:
        self._agent = agent
        await self._database.write(schema.prepare)

    async def close(self) -> None:
        await self._database.close()

    async def change(self, key: str, edit: Callable[[Transaction], T], *, new: bool = False) -> T:
        def work(connection: sql.Connection) -> T:
            transaction = _SqlTransaction(connection, self._agent, key, new=new)
            result = edit(transaction)
            transaction.flush()
            return result

        return await self._database.write(work)

    async def task(self, task_id: str) -> TaskRecord | None:
        row = await self._database.read(lambda db: _read_task(db, self._agent, task_id))
        return TaskRecord.from_row(row) if row else None

    async def find(self, query: Query) -> tuple[list[TaskRecord], int]:
        wanted = [tasks.c.owner == query.owner]
        if query.conversation is not None:
            wanted.append(tasks.c.conversation == query.conversation)
        if query.state is not None:
            wanted.append(tasks.c.state == query.state)
        if query.since is not None:
            wanted.append(tasks.c.updated >= query.since)
        count = sql.select(sql.func.count()).select_from(tasks).where(*wanted)
        if query.before:
            wanted.append(sql.tuple_(tasks.c.updated, tasks.c.id) < query.before)
        newest = _TASK_ROWS.where(*wanted).order_by(tasks.c.updated.desc(), tasks.c.id.desc())

        def work(connection: sql.Connection) -> tuple[list[TaskRecord], int]:
            rows = connection.execute(newest.limit(query.size))
            records = [TaskRecord.from_row(TaskRow(*row)) for row in rows]
            return records, connection.execute(count).scalar_one()

        return await self._database.read(work)

    async def marks(self, task_ids: Collection[str]) -> dict[str, Mark]:
        ids = {"ids": list(task_ids)}
        rows = await self._database.read(lambda db: db.execute(_READ_MARKS, ids).all())
        return {id: Mark(revision, state) for id, revision, state in rows}

    async def postpone(self, task_ids: Collection[str], seconds: float) -> None:
        # Rows that a turn has locked are skipped: waiting for several could deadlock.
        free = sql.select(tasks.c.id).where(_THESE_TASKS, tasks.c.due.is_not(None))
        update = tasks.update().where(tasks.c.id.in_(free.with_for_update(skip_locked=True)))
        ids = {"ids": list(task_ids)}
        await self._database.write(
            lambda db: db.execute(update.values(due=time.time() + seconds), ids).close()
        )

    async def overdue(self, now: float) -> list[tuple[str, str]]:
        late = (
            sql.select(tasks.c.id, tasks.c.conversation)
            .where(tasks.c.agent == self._agent, tasks.c.due < now)
            .with_for_update(skip_locked=True)
        )
        # It changes nothing, but is held up by whatever would hold up `postpone`.
        touch = tasks.update().where(tasks.c.id.in_(late.with_only_columns(tasks.c.id)))

        def work(connection: sql.Connection) -> list[tuple[str, str]]:
            connection.execute(touch.values(due=tasks.c.due))
            return [(id, conversation) for id, conversation in connection.execute(late)]

        return await self._database.write(work)

    async def prune(self) -> None:
        limits = self._limits
        await self._prune(tasks.c.id, tasks.c.due.is_(None), limits.tasks, limits.task_seconds)
        await self._prune(
            conversations.c.key,
            ~conversations.c.busy,
            limits.conversations,
            limits.conversation_seconds,
        )

    async def _prune(
        self, key: sql.ColumnElement[str], idle: sql.ColumnElement[bool], most: int, seconds: float
    ) -> None:
        table = key.table
        ours, updated = table.c.agent == self._agent, table.c.updated
        surplus = sql.select(updated).where(ours).order_by(updated.desc()).offset(most).limit(1)

        def slowly(statement: sql.Executable, db: sql.Connection) -> sql.CursorResult[Any]:
            allow_silence(db, _PRUNE_SECONDS)
            return db.execute(statement)

        newest_surplus = await self._database.read(lambda db: slowly(surplus, db).scalar())
        cutoff = max(newest_surplus or 0, time.time_ns() - int(seconds * 1e9))
        old = sql.select(key).where(ours, idle, updated <= sql.literal(cutoff, sql.BigInteger))
        delete = table.delete().where(key.in_(old.limit(_BATCH).with_for_update(skip_locked=True)))
        while await self._database.write(lambda db: slowly(delete, db).rowcount) == _BATCH:
            pass
