"""Empty, throw-away stores."""

import tempfile
from contextlib import ExitStack
from functools import cached_property
from uuid import uuid4

from benchmarks.results import Note
from tests.postgres import Postgres, find_postgres

MEMORY, SQLITE, POSTGRES = "memory", "SQLite", "PostgreSQL"


class Stores(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.kinds = [MEMORY, SQLITE, POSTGRES] if find_postgres() else [MEMORY, SQLITE]

    def new(self, kind: str) -> str | None:
        """A value for `store=`."""
        if kind == POSTGRES:
            return str(self._postgres.new_database())
        return f"sqlite:///{self._folder}/{uuid4().hex}.db" if kind == SQLITE else None

    def notes(self) -> list[Note]:
        if POSTGRES not in self.kinds:
            return [Note("Left out: the rows that need PostgreSQL, which is not installed.")]
        return [Note("PostgreSQL runs with fsync off. Its own CPU is not counted, on either side.")]

    @cached_property
    def _folder(self) -> str:
        return self.enter_context(tempfile.TemporaryDirectory(prefix="any2a-bench-"))

    @cached_property
    def _postgres(self) -> Postgres:
        return self.enter_context(Postgres())
