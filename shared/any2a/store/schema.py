"""The tables, and the version of their format."""

import sqlalchemy as sql

from any2a.store.base import StoreError

VERSION = 2
_CREATION_LOCK = 0x616E793261  # "any2a"

_metadata = sql.MetaData()

versions = sql.Table("any2a_version", _metadata, sql.Column("version", sql.Integer, nullable=False))

# Names that callers choose are stored as digests, so any length and any character fits.
conversations = sql.Table(
    "any2a_conversations",
    _metadata,
    sql.Column("key", sql.Text, primary_key=True),
    sql.Column("agent", sql.Text, nullable=False),
    sql.Column("updated", sql.BigInteger, nullable=False),
    sql.Column("busy", sql.Boolean, nullable=False),
    sql.Column("record", sql.Text, nullable=False),
    sql.Column("tail", sql.LargeBinary),
    sql.Index("any2a_conversations_by_age", "agent", "updated"),
)

tasks = sql.Table(
    "any2a_tasks",
    _metadata,
    sql.Column("id", sql.Text, primary_key=True),
    sql.Column("agent", sql.Text, nullable=False),
    sql.Column("owner", sql.Text, nullable=False),
    sql.Column("conversation", sql.Text, nullable=False),
    sql.Column("state", sql.Integer, nullable=False),
    sql.Column("updated", sql.BigInteger, nullable=False),
    sql.Column("revision", sql.Integer, nullable=False),
    sql.Column("due", sql.Double),
    sql.Column("webhooks", sql.Text),
    sql.Column("head", sql.LargeBinary, nullable=False),
    sql.Index("any2a_tasks_by_age", "agent", "updated"),
    sql.Index("any2a_tasks_by_owner", "owner", "updated"),
    sql.Index("any2a_tasks_by_conversation", "conversation"),
    sql.Index(
        "any2a_tasks_due",
        "agent",
        "due",
        sqlite_where=sql.text("due IS NOT NULL"),
        postgresql_where=sql.text("due IS NOT NULL"),
    ),
)

messages = sql.Table(
    "any2a_messages",
    _metadata,
    sql.Column("key", sql.Text, primary_key=True),
    sql.Column("task", sql.ForeignKey(tasks.c.id, ondelete="CASCADE"), nullable=False, index=True),
)

bodies = sql.Table(
    "any2a_task_bodies",
    _metadata,
    sql.Column("task", sql.ForeignKey(tasks.c.id, ondelete="CASCADE"), primary_key=True),
    sql.Column("field", sql.Text, primary_key=True),
    sql.Column("data", sql.LargeBinary, nullable=False),
)

blobs = sql.Table(
    "any2a_blobs",
    _metadata,
    sql.Column(
        "conversation", sql.ForeignKey(conversations.c.key, ondelete="CASCADE"), primary_key=True
    ),
    sql.Column("digest", sql.Text, primary_key=True),
    sql.Column("data", sql.LargeBinary, nullable=False),
)


def prepare(connection: sql.Connection) -> None:
    """Make or upgrade the tables once, however many processes start together."""
    if connection.dialect.name == "postgresql":
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_CREATION_LOCK)))
    if not sql.inspect(connection).has_table(versions.name):
        _metadata.create_all(connection)
        connection.execute(versions.insert().values(version=VERSION))
    found = connection.scalar(sql.select(versions.c.version))
    if found == 1:
        _upgrade_from_1(connection)
    elif found != VERSION:
        raise StoreError(
            f"The store has format {found}, but this release of any2a reads format {VERSION}. "
            "Upgrade any2a."
        )


def _upgrade_from_1(connection: sql.Connection) -> None:
    """No row changes: a whole state is a tail with no chunks, and a whole task a head.

    The new names also stop a replica of format 1 that still runs. It would take a part for the
    whole.
    """
    connection.exec_driver_sql(f"ALTER TABLE {conversations.name} RENAME COLUMN state TO tail")
    connection.exec_driver_sql(f"ALTER TABLE {tasks.name} RENAME COLUMN task TO head")
    _metadata.create_all(connection)
    connection.execute(versions.update().values(version=VERSION))
