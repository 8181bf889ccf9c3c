"""Filling a store with what many finished calls would have left in it."""

from collections.abc import Iterator
from functools import partial
from uuid import NAMESPACE_OID, uuid4, uuid5

from a2a.types import Message, Role, Task, TaskState

from any2a import Limits
from any2a.server.ledger.keys import key_of
from any2a.server.ledger.records import Records
from any2a.server.messages.tasks import set_answer, set_status
from any2a.store import Conversation, Store, TaskRecord, Transaction, store_at
from any2a.wire.parts import text_part
from benchmarks.agents import echo, reply_to

QUESTION = "How many of item 00000000 are left?"


def task_id(number: int) -> str:
    """Known to the harness, yet scattered over an index as real ids are."""
    return str(uuid5(NAMESPACE_OID, str(number)))


async def fill_memory(store: Store, count: int) -> None:
    def add(record: TaskRecord, change: Transaction) -> None:
        change.put(record)
        change.new_messages[_message_key(record)] = record.task.id

    for record in _records(store, count):
        await store.change(record.conversation, partial(add, record), new=True)


async def fill_database(url: str, count: int) -> None:
    """Inserts any2a's own rows in bulk: a transaction for each task would take minutes."""
    import sqlalchemy as sql

    from any2a.store import schema
    from any2a.store.sql_transaction import COLUMNS

    store, agent = store_at(url, Limits()), key_of(echo.__name__)
    await store.open(agent)
    await store.close()
    idle = {"agent": agent, "busy": False, "record": Conversation().encode()}
    tasks, conversations, messages = [], [], []
    for record in _records(store, count):
        row = record.to_row()
        tasks.append({"agent": agent, **{c.name: getattr(row, c.name) for c in COLUMNS}})
        conversations.append({"key": row.conversation, "updated": row.updated, **idle})
        messages.append({"key": _message_key(record), "task": row.id})

    engine = sql.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        connection.execute(schema.conversations.insert(), conversations)
        connection.execute(schema.tasks.insert(), tasks)
        connection.execute(schema.messages.insert(), messages)
    if engine.name == "postgresql":
        # Otherwise autovacuum would do it in the middle of a round.
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
    engine.dispose()


def _records(store: Store, count: int) -> Iterator[TaskRecord]:
    keys = Records(store, echo.__name__)
    for number in range(count):
        task = Task(id=task_id(number), context_id=str(uuid4()))
        asked = Message(
            message_id=str(uuid4()),
            task_id=task.id,
            context_id=task.context_id,
            role=Role.ROLE_USER,
            parts=[text_part(QUESTION)],
        )
        task.history.append(asked)
        set_answer(task, [text_part(reply_to(QUESTION))])
        set_status(task, TaskState.TASK_STATE_COMPLETED)
        conversation = keys.conversation_key(None, task.context_id)
        yield TaskRecord(task, keys.owner_key(None), conversation, revision=2)


def _message_key(record: TaskRecord) -> str:
    return key_of(record.conversation, record.task.history[0].message_id)
