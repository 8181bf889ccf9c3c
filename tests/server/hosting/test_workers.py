"""Several processes on one socket."""

import os
import signal
import socket
import subprocess
import sys

import pytest

from tests.support import ROOT, eventually, listens

SUPERVISOR = """
import os, sys

def work(sockets, ready):
    if sys.argv[1] == "broken":
        sys.exit(3)
    print(os.getpid(), flush=True)
    ready("banner")
    while True:
        with sockets[0].accept()[0] as connection:
            connection.sendall(b"%d" % os.getpid())

if __name__ == "__main__":
    from any2a.server.hosting import listen, run_workers

    listener = listen("127.0.0.1", 0)
    print(listener.getsockname()[1], flush=True)
    sys.exit(run_workers(work, [listener], 2, lambda banner: print(banner, flush=True)))
"""


@pytest.fixture
def supervise(tmp_path):
    started = []

    def start(mode):
        (script := tmp_path / "supervisor.py").write_text(SUPERVISOR)
        command = [sys.executable, script, mode]
        started.append(subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True))
        return started[-1], int(started[-1].stdout.readline())

    yield start
    for process in started:
        process.terminate()
        process.communicate()


async def test_a_dead_worker_is_replaced_and_none_outlives_a_killed_parent(supervise):
    parent, port = supervise("sound")
    first, second, banner = (parent.stdout.readline().strip() for _ in range(3))
    assert banner == "banner"

    os.kill(int(first), signal.SIGKILL)
    third = parent.stdout.readline().strip()
    with socket.create_connection(("127.0.0.1", port)) as connection:
        assert connection.recv(20).decode() in (second, third)

    parent.kill()
    await eventually(lambda: not listens(port))


def test_a_worker_that_cannot_start_ends_them_all(supervise):
    parent, port = supervise("broken")
    assert (parent.wait(60), parent.stdout.read(), listens(port)) == (3, "", False)
