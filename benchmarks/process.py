"""A server in a process of its own, metered from outside. The meters are Linux's."""

import asyncio
import atexit
import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Self

from benchmarks.client import Client
from tests.environments import python_of
from tests.support import ROOT, free_port

# Everything runs on its defaults, whatever the shell has set.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("A2A_", "ADK_", "OTEL_", "LOGFIRE_", "UVICORN_"))
} | {"PYTHONHASHSEED": "0"}

# With no bytecode, timing an import would time the compiler. Keep it aside, for this run only.
if ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None):
    ENVIRONMENT["PYTHONPYCACHEPREFIX"] = tempfile.mkdtemp(prefix="any2a-bytecode-")
    atexit.register(shutil.rmtree, ENVIRONMENT["PYTHONPYCACHEPREFIX"])


class Server:
    """`app` is `module:function` in `benchmarks.servers`, and is called with `options`.

    `environment` names one of `tests/environments` to run it in.
    """

    def __init__(
        self, label: str, app: str, *, environment: str | None = None, **options: object
    ) -> None:
        self.label = label
        self._python = python_of(environment) if environment else sys.executable
        self._arguments = [app, json.dumps(options)]

    async def __aenter__(self) -> Self:
        self._port = free_port()
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        command = [self._python, "-m", "benchmarks.servers", str(self._port), *self._arguments]
        self._process = subprocess.Popen(
            command, cwd=ROOT, env=ENVIRONMENT, stdout=self._log, stderr=self._log
        )
        self.pid = self._process.pid
        self.url = f"http://127.0.0.1:{self._port}"
        self.client = Client(self.url)
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._process.kill()
        self._process.wait()
        with self._log as log:
            log.seek(0)
            if error and (said := log.read()):
                error.add_note(f"The log of {self.label} ends:\n{said[-2000:]}")
        await self.client.close()

    async def ready(self) -> None:
        while self._process.poll() is None:
            try:
                _, writer = await asyncio.open_connection("127.0.0.1", self._port)
            except ConnectionRefusedError:
                await asyncio.sleep(0.05)
            else:
                writer.close()
                return
        raise RuntimeError(f"{self.label} did not start.")

    async def cpu_ms(self) -> float:
        """All threads' CPU so far. Waits for rest, so that work done after a reply counts."""
        clock = ctypes.c_int()
        if error := ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock)):
            raise OSError(error, f"Cannot read the CPU clock of {self.label}")
        before = -1.0
        while (now := time.clock_gettime(clock.value) * 1000) - before > 0.1:
            before = now
            await asyncio.sleep(0.01)
        return now

    def resident_mb(self) -> float:
        return self._status_mb("VmRSS")

    def peak_mb(self) -> float:
        return self._status_mb("VmHWM")

    def written_kb(self) -> float:
        """What it has passed to `write` and its kin so far."""
        return int(re.findall(r"wchar: (\d+)", Path(f"/proc/{self.pid}/io").read_text())[0]) / 1000

    def reset_peak(self) -> None:
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")

    def _status_mb(self, name: str) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(rf"{name}:\s+(\d+)", status)[0]) * 1024 / 1e6


@asynccontextmanager
async def running(*servers: Server) -> AsyncIterator[tuple[Server, ...]]:
    async with AsyncExitStack() as stack:
        for server in servers:
            await stack.enter_async_context(server)
        for server in servers:
            await server.ready()
        yield servers
