"""Connections to SQLite and PostgreSQL, used from threads."""

import asyncio
import math
import os
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from weakref import WeakSet

import sqlalchemy as sql
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_random

from any2a.store.base import StoreError, UnwritableError

T = TypeVar("T")

_POSTGRES_CONNECTIONS = 8
_WAIT_SECONDS = 10
_SLOWEST_BYTES_PER_SECOND = 2**20
_UNWRITABLE_SECONDS = 10
"""How long a write that found no room counts against `check`, whose own write is smaller."""
_SQLITE_UNWRITABLE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY)
_POSTGRES_UNWRITABLE = ("53100", "58030", "25006")  # A full disk, an I/O error, and read-only.


class Database:
    """Runs each unit of work in one hop to a thread: async drivers pay for one per statement."""

    def __init__(self, url: str) -> None:
        try:
            self._url = sql.make_url(url)
        except (sql.exc.ArgumentError, ValueError):
            raise ValueError("store= is not a valid database URL. Check its port.") from None
        self.is_sqlite = self._url.get_backend_name() == "sqlite"
        self._size = 1 if self.is_sqlite else _POSTGRES_CONNECTIONS
        self._closing = threading.Event()
        if self.is_sqlite:
            self._engine = _sqlite(self._url)
            # SQLite has no row locks, and cannot wait to turn a read into a write.
            self._begin_read, self._begin_write = "", "BEGIN IMMEDIATE"
        else:
            from any2a.store.postgres import begin, engine_for

            self._engine = engine_for(self._url, self._size, _WAIT_SECONDS, self._closing)
            self._begin_read = self._begin_write = begin(_WAIT_SECONDS)
        self._threads = self._new_threads()
        self._process = os.getpid()
        self._inherited: list[sql.Pool] = []
        self._unwritable = -math.inf, ""
        """When a write last found no room, and its error."""

    def _leave_parent(self) -> None:
        """A forked child has none of its parent's threads, and must not touch its connections."""
        if self._process != os.getpid():
            self._process = os.getpid()
            self._threads = self._new_threads()
            self._inherited.append(self._engine.pool)  # Collecting them would close them.
            self._engine.dispose(close=False)

    def _new_threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._size, thread_name_prefix="any2a-store")

    async def read(self, work: Callable[[sql.Connection], T]) -> T:
        return await self._run(work, self._begin_read)

    async def write(self, work: Callable[[sql.Connection], T]) -> T:
        """After a `StoreError`, the work may or may not have been committed."""
        return await self._run(work, self._begin_write)

    async def check(self) -> None:
        """Raise `StoreError` unless writes reach the disk. It changes no record."""
        since, error = self._unwritable
        if time.monotonic() - since < _UNWRITABLE_SECONDS:
            raise UnwritableError(error)
        await self.write(_touch_sqlite if self.is_sqlite else _touch_postgres)

    async def close(self) -> None:
        """Leave no thread waiting, as the process cannot exit with one. It can be used again."""
        self._leave_parent()
        old, self._threads = self._threads, self._new_threads()

        def let_go() -> None:
            self._closing.set()
            old.shutdown(cancel_futures=True)
            self._closing.clear()
            self._engine.dispose()

        await asyncio.get_running_loop().run_in_executor(self._threads, let_go)

    async def _run(self, work: Callable[[sql.Connection], T], begin: str) -> T:
        def in_transaction() -> T:
            with self._engine.begin() as connection:
                if begin:
                    connection.exec_driver_sql(begin)
                return work(connection)

        self._leave_parent()
        job = self._threads.submit(in_transaction)
        # Work that has not started by then never will: an outage must not pile up requests.
        loop = asyncio.get_running_loop()
        timer = loop.call_later(_WAIT_SECONDS, job.cancel)
        outcome = asyncio.wrap_future(job)
        try:
            return await outcome
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise StoreError(f"{self._name} is not answering.") from None
        except sql.exc.DBAPIError as error:
            problem = f"Cannot use {self._name}: {error.orig}"
            if _is_unwritable(error.orig):
                self._unwritable = time.monotonic(), problem
                raise UnwritableError(problem) from error
            raise StoreError(problem) from error
        finally:
            timer.cancel()

    @property
    def _name(self) -> str:
        return f"the store at {self._url.set(query={}).render_as_string(hide_password=True)}"


def _is_unwritable(error: BaseException | None) -> bool:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return primary_code in _SQLITE_UNWRITABLE or (
        getattr(error, "sqlstate", None) in _POSTGRES_UNWRITABLE
    )


def _touch_sqlite(connection: sql.Connection) -> None:
    """Setting a field of the file's header writes its page, even if the value is the same."""
    version = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
    connection.exec_driver_sql(f"PRAGMA user_version = {version:d}")


def _touch_postgres(connection: sql.Connection) -> None:
    """A transaction that has an id writes its commit to the log, which a standby refuses."""
    connection.exec_driver_sql("SELECT txid_current()")


def allow_silence(connection: sql.Connection, seconds: float) -> None:
    """Wait longer for each of this transaction's remaining statements."""
    if connection.dialect.name == "postgresql":
        driver: Any = connection.connection.driver_connection
        driver.patience = seconds


def allow_bytes(connection: sql.Connection, size: int) -> None:
    """Give this transaction the time to send and store `size` bytes."""
    if (more := size // _SLOWEST_BYTES_PER_SECOND) and connection.dialect.name == "postgresql":
        seconds = _WAIT_SECONDS + more
        # To PostgreSQL, a transaction is idle until all of its next statement has arrived.
        connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{seconds}s'")
        allow_silence(connection, seconds)


def _sqlite(url: sql.URL) -> sql.Engine:
    if url.database in (None, "", ":memory:"):
        raise ValueError(
            "store= needs a file, as in 'sqlite:///agents.db'. For memory, leave store= out."
        )
    engine = sql.create_engine(
        url.set(drivername="sqlite"),
        connect_args={"isolation_level": None, "timeout": _WAIT_SECONDS},
        hide_parameters=True,
    )

    # The switch to WAL does not wait for a process that starts at the same moment.
    @sql.event.listens_for(engine, "connect")
    @retry(
        retry=retry_if_exception_type(sqlite3.OperationalError),
        stop=stop_after_delay(3),
        wait=wait_random(0.01, 0.1),
        reraise=True,
    )
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")

    _sqlite_engines.add(engine)
    return engine


def _close_before_fork() -> None:
    """A child would inherit SQLite's belief that it holds the file's locks, but not the locks.
    Another process could then delete the log that it writes to."""
    for engine in list(_sqlite_engines):
        engine.dispose()


_sqlite_engines: WeakSet[sql.Engine] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_before_fork)
