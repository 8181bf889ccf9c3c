"""A real, throw-away PostgreSQL on loopback, and a PgBouncer in front of it."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from tests.support import free_port


def find_postgres():
    """The folder with the server's programs: on PATH, or where Debian keeps them."""
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    for initdb in [*on_path, *Path("/usr/lib/postgresql").glob("*/bin/initdb")]:
        if (initdb.parent / "postgres").exists():
            return initdb.parent
    return None


def find_pgbouncer():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


_POOLER = """
[databases]
* = host=127.0.0.1 port={upstream} user=agent
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {sessions}
server_round_robin = 1
"""


class Postgres:
    def __enter__(self):
        self._folder = tempfile.mkdtemp(prefix="any2a-postgres-")
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self._port = free_port()
        self._run("initdb", "-D", "data", "-U", "agent", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *exception):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "stop", check=False)
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -c fsync=off"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def crash(self):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def new_database(self):
        import psycopg

        name, server = f"db_{uuid4().hex}", f"postgresql://agent@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    @contextmanager
    def pooler(self, sessions):
        """Starts PgBouncer in transaction mode, and gives the port that it will listen on."""
        port, settings = free_port(), Path(self._folder, "pgbouncer.ini")
        settings.write_text(_POOLER.format(upstream=self._port, port=port, sessions=sessions))
        with subprocess.Popen([find_pgbouncer(), "-q", settings], user=self._user) as process:
            try:
                yield port
            finally:
                process.kill()

    def _run(self, program, *arguments, check=True):
        command = [find_postgres() / program, *arguments]
        subprocess.run(
            command, cwd=self._folder, user=self._user, check=check, stdout=subprocess.DEVNULL
        )
