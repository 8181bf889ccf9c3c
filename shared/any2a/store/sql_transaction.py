"""One conversation's transaction in SQL. It writes only the large values that have changed."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from any2a.store import chunks
from any2a.store.base import Transaction
from any2a.store.database import allow_bytes
from any2a.store.records import BODIES, Conversation, TaskRow
from any2a.store.schema import blobs, bodies, conversations, messages, tasks

_MOST_PARAMETERS = 1000

COLUMNS = [tasks.c[name] for name in TaskRow._fields if name not in BODIES]


def select_task(wanted: Sequence[str]) -> sql.Select[Any]:
    """One statement, so that the head and the bodies are of one moment."""
    body = sql.select(bodies.c.data).where(bodies.c.task == tasks.c.id)
    apart = (
        body.where(bodies.c.field == name).scalar_subquery() if name in wanted else sql.null()
        for name in BODIES
    )
    this = tasks.c.id == sql.bindparam("id"), tasks.c.agent == sql.bindparam("agent")
    return sql.select(*COLUMNS, *apart).where(*this)


# Built once: building a statement costs more than running it.
_THIS_CONVERSATION = conversations.c.key == sql.bindparam("this")
_THESE_BLOBS = sql.and_(
    blobs.c.conversation == sql.bindparam("this"),
    blobs.c.digest.in_(sql.bindparam("digests", expanding=True)),
)
_READ_TASK = select_task(BODIES)
_READ_MESSAGE = sql.select(messages.c.task).where(messages.c.key == sql.bindparam("key"))
_READ_TAIL = sql.select(conversations.c.tail).where(_THIS_CONVERSATION)
_READ_BLOBS = sql.select(blobs.c.digest, blobs.c.data).where(_THESE_BLOBS)
_LOCK_CONVERSATION = sql.select(conversations.c.record).where(_THIS_CONVERSATION).with_for_update()
_ADD_CONVERSATION = conversations.insert()
_ADD_TASK = tasks.insert()
_ADD_BODY = bodies.insert()
_ADD_BLOB = blobs.insert()
_ADD_MESSAGE = messages.insert()
_UPDATE_CONVERSATION = conversations.update().where(_THIS_CONVERSATION)
_UPDATE_TASK = tasks.update().where(tasks.c.id == sql.bindparam("this"))
_DROP_BLOBS = blobs.delete().where(_THESE_BLOBS)
_DROP_BODY = bodies.delete().where(
    bodies.c.task == sql.bindparam("task"), bodies.c.field == sql.bindparam("field")
)


class SqlTransaction(Transaction):
    def __init__(
        self, connection: sql.Connection, agent: str, key: str, most_bytes: int, *, new: bool
    ) -> None:
        self._connection, self._agent, self._new = connection, agent, new
        super().__init__(key, Conversation() if new else self._lock(key), most_bytes)
        self._stored_blobs = self.conversation.blobs()
        self._stored_rows: dict[str, TaskRow | None] = {}

    def _lock(self, key: str) -> Conversation:
        dialect = sqlite if self._connection.dialect.name == "sqlite" else postgresql
        while (record := self._connection.scalar(_LOCK_CONVERSATION, {"this": key})) is None:
            blank = {"key": key, "agent": self._agent, "updated": 0, "busy": False, "record": "{}"}
            self._connection.execute(dialect.insert(conversations).on_conflict_do_nothing(), blank)
        return Conversation.decode(record)

    def read_task(self, task_id: str) -> TaskRow | None:
        row = self._stored_rows[task_id] = read_task(self._connection, self._agent, task_id)
        return row

    def read_message(self, message_key: str) -> str | None:
        return None if self._new else self._connection.scalar(_READ_MESSAGE, {"key": message_key})

    def read_state(self) -> bytes | None:
        tail: bytes | None = self._connection.scalar(_READ_TAIL, {"this": self.key})
        digests = self.conversation.state_chunks
        found = read_blobs(self._connection, self.key, digests)
        return None if tail is None else b"".join([*(found[name] for name in digests), tail])

    def read_blob(self, digest: str) -> bytes:
        return read_blobs(self._connection, self.key, [digest])[digest]

    def flush(self) -> None:
        execute, conversation = self._connection.execute, self.conversation
        values: dict[str, Any] = {"updated": time.time_ns(), "busy": bool(conversation.queue)}
        if self.new_state is not None:
            pieces, values["tail"] = chunks.split(self.new_state)
            conversation.state_chunks = [self.put_blob(piece) for piece in pieces]
        values["record"] = conversation.encode()
        named = conversation.blobs()
        new_blobs = {name: self.new_blobs[name] for name in named - self._stored_blobs}
        rows = [record.to_row() for record in self.written.values()]
        allow_bytes(self._connection, sum(map(len, new_blobs.values())) + sum(r.size for r in rows))

        if self._new:
            execute(_ADD_CONVERSATION, {"key": self.key, "agent": self._agent, **values})
        else:
            execute(_UPDATE_CONVERSATION, {"this": self.key, **values})
        for digests in _batches(list(self._stored_blobs - named)):
            execute(_DROP_BLOBS, {"this": self.key, "digests": digests})
        if new_blobs:
            own = {"conversation": self.key}
            execute(_ADD_BLOB, [{**own, "digest": n, "data": new_blobs[n]} for n in new_blobs])
        for row in rows:
            self._write_task(row)
        for key, task_id in self.new_messages.items():
            execute(_ADD_MESSAGE, {"key": key, "task": task_id})

    def _write_task(self, row: TaskRow) -> None:
        execute, stored = self._connection.execute, self._stored_rows.get(row.id)
        columns = {column.name: getattr(row, column.name) for column in COLUMNS}
        if stored:
            del columns["id"], columns["owner"], columns["conversation"]
            execute(_UPDATE_TASK, {"this": row.id, **columns})
        else:
            execute(_ADD_TASK, {"agent": self._agent, **columns})
        for name in BODIES:
            old, new = getattr(stored, name, None), getattr(row, name)
            if old and old != new:
                execute(_DROP_BODY, {"task": row.id, "field": name})
            if new and old != new:
                execute(_ADD_BODY, {"task": row.id, "field": name, "data": new})


def read_task(
    connection: sql.Connection, agent: str, task_id: str, select: sql.Select[Any] = _READ_TASK
) -> TaskRow | None:
    row = connection.execute(select, {"id": task_id, "agent": agent}).first()
    return TaskRow._make(row) if row else None


def read_blobs(connection: sql.Connection, key: str, digests: Sequence[str]) -> dict[str, bytes]:
    return {
        digest: data
        for batch in _batches(digests)
        for digest, data in connection.execute(_READ_BLOBS, {"this": key, "digests": batch})
    }


def _batches(names: Sequence[str]) -> Iterator[Sequence[str]]:
    return (names[at : at + _MOST_PARAMETERS] for at in range(0, len(names), _MOST_PARAMETERS))
