"""Connections to SQLite and PostgreSQL, used from threads."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import sqlalchemy as sql
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_random

from any2a.store.base import StoreError

T = TypeVar("T")

_POSTGRES_CONNECTIONS = 8
_WAIT_SECONDS = 10
_SLOWEST_BYTES_PER_SECOND = 2**20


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
        else:
            from any2a.store.postgres import engine_for

            self._engine = engine_for(self._url, self._size, _WAIT_SECONDS, self._closing)
        self._threads = self._new_threads()

    def _new_threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._size, thread_name_prefix="any2a-store")

    async def read(self, work: Callable[[sql.Connection], T]) -> T:
        return await self._run(work, lock=False)

    async def write(self, work: Callable[[sql.Connection], T]) -> T:
        """After a `StoreError`, the work may or may not have been committed."""
        return await self._run(work, lock=self.is_sqlite)

    async def close(self) -> None:
        """Leave no thread waiting, as the process cannot exit with one. It can be used again."""
        old, self._threads = self._threads, self._new_threads()

        def let_go() -> None:
            self._closing.set()
            old.shutdown(cancel_futures=True)
            self._closing.clear()
            self._engine.dispose()

        await asyncio.get_running_loop().run_in_executor(self._threads, let_go)

    async def _run(self, work: Callable[[sql.Connection], T], *, lock: bool) -> T:
        def in_transaction() -> T:
            with self._engine.begin() as connection:
                if lock:
                    # SQLite has no row locks, and cannot wait to turn a read into a write.
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                return work(connection)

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
            raise StoreError(f"Cannot use {self._name}: {error.orig}") from error
        finally:
            timer.cancel()

    @property
    def _name(self) -> str:
        return f"the store at {self._url.set(query={}).render_as_string(hide_password=True)}"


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

    return engine
