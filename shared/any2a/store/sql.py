"""A store that outlives its process, and that replicas share.

a2a-sdk's SQL stores save a task by itself. A turn's task, its conversation and its webhooks must
change in one transaction, or a crash between them could run an approved tool twice.
"""

import time
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

import sqlalchemy as sql
from a2a.types import Task

from any2a._limits import Limits
from any2a.store import schema
from any2a.store.base import AT_ONCE, Mark, Overdue, Query, Store, Transaction
from any2a.store.database import Database, allow_silence
from any2a.store.records import LARGEST_HEAD, TaskRecord, TaskRow
from any2a.store.schema import bodies, conversations, tasks
from any2a.store.sql_transaction import COLUMNS, SqlTransaction, read_blobs, read_task, select_task

T = TypeVar("T")

_BATCH = 1000
_PRUNE_SECONDS = 600
"""For one batch, which can hold gigabytes."""

_THESE_TASKS = tasks.c.id.in_(sql.bindparam("ids", expanding=True))
_READ_MARKS = sql.select(tasks.c.id, tasks.c.revision, tasks.c.state).where(_THESE_TASKS)
_SMALL_HEAD = sql.case((sql.func.length(tasks.c.head) <= LARGEST_HEAD, tasks.c.head))


class SqlStore(Store):
    shared = True

    def __init__(self, url: str, limits: Limits) -> None:
        self._database = Database(url)
        self._limits = limits
        self.conversation_bytes = limits.conversation_bytes
        self._agent = ""

    async def open(self, agent: str) -> None:
        self._agent = agent
        await self._database.write(schema.prepare)

    async def close(self) -> None:
        await self._database.close()

    async def check(self) -> None:
        await self._database.check()

    async def change(self, key: str, edit: Callable[[Transaction], T], *, new: bool = False) -> T:
        def work(connection: sql.Connection) -> T:
            transaction = SqlTransaction(
                connection, self._agent, key, self.conversation_bytes, new=new
            )
            result = edit(transaction)
            transaction.flush()
            return result

        return await self._database.write(work)

    async def task(self, task_id: str) -> TaskRecord | None:
        row = await self._database.read(lambda db: read_task(db, self._agent, task_id))
        return TaskRecord.from_row(row) if row else None

    async def blob(self, key: str, digest: str) -> bytes | None:
        return (await self._database.read(lambda db: read_blobs(db, key, [digest]))).get(digest)

    async def find(self, query: Query, read: Callable[[Iterator[Task]], T]) -> tuple[T, int]:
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
        has_more = sql.exists().where(bodies.c.task == tasks.c.id, bodies.c.field.in_(query.bodies))
        page = (
            sql.select(has_more, *COLUMNS[:-1], _SMALL_HEAD)
            .where(*wanted)
            .order_by(tasks.c.updated.desc(), tasks.c.id.desc())
            .limit(query.size)
        )

        def found(db: sql.Connection) -> Iterator[Task]:
            for more, *columns in db.execute(page).all():
                row: TaskRow | None = TaskRow(*columns)
                if row and (more or not row.head):
                    row = read_task(db, self._agent, row.id, select_task(query.bodies))
                if row:
                    yield row.task(query.bodies)

        return await self._database.read(
            lambda db: (read(found(db)), db.execute(count).scalar_one())
        )

    async def marks(self, task_ids: Collection[str]) -> dict[str, Mark]:
        ids = {"ids": list(task_ids)}
        rows = await self._database.read(lambda db: db.execute(_READ_MARKS, ids).all())
        return {id: Mark(revision, state) for id, revision, state in rows}

    async def postpone(self, task_ids: Collection[str], seconds: float) -> None:
        # Rows that a turn has locked are skipped: waiting for several could deadlock.
        free = sql.select(tasks.c.id).where(_THESE_TASKS, tasks.c.due > AT_ONCE)
        update = tasks.update().where(tasks.c.id.in_(free.with_for_update(skip_locked=True)))
        ids = {"ids": list(task_ids)}
        await self._database.write(
            lambda db: db.execute(update.values(due=time.time() + seconds), ids).close()
        )

    async def overdue(self, now: float) -> list[Overdue]:
        late = (
            sql.select(tasks.c.id, tasks.c.conversation, tasks.c.due)
            .where(tasks.c.agent == self._agent, tasks.c.due < now)
            .with_for_update(skip_locked=True)
        )
        # It changes nothing, but is held up by whatever would hold up `postpone`.
        touch = tasks.update().where(tasks.c.id.in_(late.with_only_columns(tasks.c.id)))

        def work(connection: sql.Connection) -> list[Overdue]:
            connection.execute(touch.values(due=tasks.c.due))
            return [Overdue(*row) for row in connection.execute(late)]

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
