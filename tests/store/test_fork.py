"""SQLite's locks belong to a process, and do not cross a fork."""

import subprocess
import sys

PARENT_LEAVES = """
import asyncio, os, sqlite3, sys
from any2a.store.database import Database

database = Database(f"sqlite:///{sys.argv[1]}")

def run(statement):
    asyncio.run(database.write(lambda connection: connection.exec_driver_sql(statement)))

run("CREATE TABLE notes (text)")
(child_wrote, tell_parent), (parent_left, tell_child) = os.pipe(), os.pipe()
if os.fork() == 0:
    run("INSERT INTO notes VALUES ('before')")
    os.write(tell_parent, b".")
    os.read(parent_left, 1)
    run("INSERT INTO notes VALUES ('after')")
    os._exit(0)
os.read(child_wrote, 1)
asyncio.run(database.close())
os.write(tell_child, b".")
os.wait()
print(*(text for text, in sqlite3.connect(sys.argv[1]).execute("SELECT text FROM notes")))
"""


def test_a_childs_writes_are_kept_when_its_parent_closes_the_file(tmp_path):
    command = [sys.executable, "-c", PARENT_LEAVES, tmp_path / "a.db"]
    assert subprocess.check_output(command, text=True, timeout=120).split() == ["before", "after"]
