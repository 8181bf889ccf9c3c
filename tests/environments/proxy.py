"""An object that lives in another environment's process.

Run as a program, this is that process. It ends when the test's end of the connection closes.
"""

import os
import pkgutil
import subprocess
import sys
import traceback
from functools import partial
from multiprocessing.connection import Connection, Pipe
from threading import Lock

from tests import environments


class Proxy:
    """Calls the methods of `maker(*arguments)`, one at a time. Values travel by pickle."""

    def __init__(self, environment, maker, *arguments):
        python = environments.python_of(environment)
        self._lock = Lock()
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [python, "-m", __name__, str(theirs.fileno())],
                cwd=environments.ROOT,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        self._call(f"{maker.__module__}:{maker.__qualname__}", *arguments)

    def __getattr__(self, method):
        return partial(self._call, method)

    def close(self):
        try:
            self._call("close")
        finally:
            self._connection.close()
            self._process.wait()

    def _call(self, method, /, *arguments, **options):
        with self._lock:
            self._connection.send((method, arguments, options))
            result, failure = self._connection.recv()
        if failure:
            raise RuntimeError(f"In the other environment:\n{failure}")
        return result


def _answer_calls(connection):
    target = None
    while True:
        method, arguments, options = connection.recv()
        try:
            if target is None:
                target, result = pkgutil.resolve_name(method)(*arguments), None
            else:
                result = getattr(target, method)(*arguments, **options)
            connection.send((result, None))
        except Exception:
            connection.send((None, traceback.format_exc()))


if __name__ == "__main__":
    try:
        _answer_calls(Connection(int(sys.argv[1])))
    except EOFError:
        os._exit(0)  # A framework's own threads must not keep it alive.
