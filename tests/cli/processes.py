"""The command in a process of its own."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def running(*arguments, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = [sys.executable, "-m", "any2a", *map(str, arguments)]
    # A test run in a shell's background ignores Ctrl+C, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, **pipes | options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(40)
            finally:
                process.kill()


def read_until(descriptor, wanted):
    """All that is printed up to and with `wanted`. The test's own time limit bounds the wait."""
    printed = b""
    while not printed.endswith(wanted.encode()):
        byte = os.read(descriptor, 1)
        assert byte, f"It ended without {wanted!r}, after:\n{printed.decode()}"
        printed += byte
    return printed.decode()


def wait_until_served(process):
    """The address that `any2a serve` prints, and all that it has printed."""
    output = process.stdout.fileno()
    before, banner = read_until(output, "Serving "), read_until(output, "\n\n")
    return banner.splitlines()[0].split()[-1], before + banner
