"""The tables, and the version of their format."""

import sqlalchemy as sql

from any2a.store.base import StoreError

VERSION = 1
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
    sql.Column("state", sql.LargeBinary),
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
    sql.Column("task", sql.LargeBinary, nullable=False),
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


def prepare(connection: sql.Connection) -> None:
    """Make the tables once, however many processes start together, and check their version."""
    if connection.dialect.name == "postgresql":
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_CREATION_LOCK)))
    if not sql.inspect(connection).has_table(versions.name):
        _metadata.create_all(connection)
        connection.execute(versions.insert().values(version=VERSION))
    found = connection.scalar(sql.select(versions.c.version))
    if found != VERSION:
        raise StoreError(
            f"The store has format {found}, but this release of any2a reads format {VERSION}. "
            "Upgrade any2a."
        )
