"""Several processes that serve one socket.

uvicorn's own supervisor runs only its own `Server`, which neither starts nor drains mounted agents.
"""

import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, TypeAlias

from any2a.server.errors import log

Work: TypeAlias = Callable[[list[socket.socket], Callable[[str], None]], None]
"""Serves on the sockets until SIGTERM. Once it answers, it calls the function with its banner."""

_spawn = multiprocessing.get_context("spawn")
_LOOK_SECONDS = 0.2


class _Worker:
    def __init__(self, work: Work, sockets: list[socket.socket]) -> None:
        self.banner: str | None = None
        self.pipe, theirs = _spawn.Pipe(duplex=False)
        self.process = _spawn.Process(target=_run, args=[work, sockets, theirs])
        self.process.start()
        theirs.close()

    def hear(self) -> None:
        if self.banner is None and self.pipe.poll():
            with suppress(EOFError):
                self.banner = self.pipe.recv()


def _run(work: Work, sockets: list[socket.socket], pipe: Connection) -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=end_with_parent, daemon=True).start()
    with suppress(KeyboardInterrupt):
        work(sockets, pipe.send)


def run_workers(
    work: Work, sockets: list[socket.socket], count: int, on_ready: Callable[[str], None]
) -> int:
    """Keep `count` processes at `work`, which must pickle, until SIGTERM or SIGINT.

    `on_ready` gets one banner when all of them answer. A worker that dies is replaced, but one
    that dies before it has answered ends them all. Returns the exit code.
    """
    stop = threading.Event()
    stoppers = (signal.SIGINT, signal.SIGTERM)
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in stoppers}
    workers: list[_Worker] = []
    announced = False
    try:
        while not stop.is_set():
            while len(workers) < count:
                workers.append(_Worker(work, sockets))
            news: list[Any] = [worker.process.sentinel for worker in workers]
            wait(news + [worker.pipe for worker in workers if worker.banner is None], _LOOK_SECONDS)
            for worker in list(workers):
                code = worker.process.exitcode
                worker.hear()
                if code is None or stop.is_set():
                    continue
                if worker.banner is None:
                    return max(code, 1)
                log.warning("Worker %s ended with code %s. Starting one.", worker.process.pid, code)
                workers.remove(worker)
            banners = [worker.banner for worker in workers if worker.banner is not None]
            if len(banners) == count and not announced:
                announced = True
                on_ready(banners[0])
        return 0
    finally:
        for sock in sockets:
            sock.close()  # Left open, it would queue callers that no worker is going to take.
        for worker in workers:
            worker.process.terminate()
        for worker in workers:
            worker.process.join()
        for number, handler in before.items():
            signal.signal(number, handler)
