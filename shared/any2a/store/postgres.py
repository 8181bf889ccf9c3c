"""Connections to PostgreSQL that give up when it goes silent."""

import threading
import time
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sql
from psycopg.abc import PQGen

T = TypeVar("T")

_CLOSING_SECONDS = 1


class _Connection(psycopg.Connection[Any]):
    """TCP's timeouts miss a stopped server or a stuck proxy, whose kernel still acknowledges."""

    patience: float
    closing: threading.Event

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        try:
            return super().wait(self._watched(gen), *args, **kwargs)
        except TimeoutError as error:
            self.close()  # SQLAlchemy then replaces the pool's other connections too.
            raise psycopg.OperationalError(str(error)) from None

    def _watched(self, exchange: PQGen[T]) -> PQGen[T]:
        """Times silence, not the whole exchange, so that a long transfer can finish."""
        try:
            wanted, heard = next(exchange), time.monotonic()
            while True:
                # psycopg, from 3.2.11, also wakes this ten times a second with nothing ready.
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif (silent := time.monotonic() - heard) > (
                    _CLOSING_SECONDS if self.closing.is_set() else self.patience
                ):
                    raise TimeoutError(f"no answer for {silent:.0f} s")
                wanted = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result


def begin(seconds: float) -> str:
    """Starts a transaction and sets its limits, in one round trip."""
    # A replica that freezes must not keep its conversation locked. And the server must give up
    # on a lock before we hang up: it would go on waiting, and run out of connections.
    return (
        f"BEGIN; SET LOCAL idle_in_transaction_session_timeout = '{seconds}s';"
        f"SET LOCAL lock_timeout = '{0.8 * seconds}s'"
    )


def engine_for(url: sql.URL, size: int, seconds: float, closing: threading.Event) -> sql.Engine:
    """`size` connections, which bear `seconds` of silence until `closing` is set."""
    # These notice a lost network even while a long statement is allowed its silence.
    tcp = {"connect_timeout": "5", "tcp_user_timeout": "10000", "keepalives_idle": "5"}
    engine = sql.create_engine(
        url.set(drivername="postgresql+psycopg", query={**tcp, **url.query}),
        pool_size=size,
        max_overflow=0,
        pool_pre_ping=True,
        hide_parameters=True,
    )

    @sql.event.listens_for(engine, "do_connect")
    def connect(dialect: object, record: object, args: Any, options: Any) -> _Connection:
        # A pooler may hand each transaction to another session, so nothing may outlive one:
        # no prepared statement, and no setting. Transactions start with `begin`.
        connection = _Connection.connect(*args, **options, autocommit=True, prepare_threshold=None)
        connection.patience, connection.closing = seconds, closing
        return connection

    @sql.event.listens_for(engine, "checkin")
    def forget_allowance(connection: _Connection | None, record: object) -> None:
        if connection:
            connection.patience = seconds

    return engine
