"""Servers that fork, after their parent has already used the app."""

import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager

from any2a.server.hosting import listen
from tests.support import ROOT, Wire, answer, eventually

APP = """
import os
from starlette.applications import Starlette
from any2a import serve, to_a2a
import httpx

def counter(turn):
    count = (turn.load(int) or 0) + 1
    turn.save(b"%d" % count)
    return f"{count} {os.getpid()}"

app = Starlette()
for name, store in STORES.items():
    agent = to_a2a(counter, store=store)
    app.mount(f"/{name}", agent)
    # As a smoke test at import would, but left running: its threads, loop and connections are live.
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "hi"}]}
    url = f"{serve(agent).url}/message:send?A2A-Version=1.0"
    httpx.post(url, json={"message": message}, timeout=60).raise_for_status()
"""


@asynccontextmanager
async def gunicorn(folder, stores):
    (folder / "site_app.py").write_text(APP.replace("STORES", repr(stores)))
    with listen("127.0.0.1", 0) as listener, (folder / "log").open("w") as log:
        command = [sys.executable, "-m", "gunicorn", "site_app:app", "--preload", "--workers", "2"]
        command += ["-k", "uvicorn.workers.UvicornWorker", "--bind", f"fd://{listener.fileno()}"]
        command += ["--pythonpath", folder, "--no-control-socket", "--timeout", "120"]
        with subprocess.Popen(
            command, cwd=ROOT, pass_fds=[listener.fileno()], stderr=log
        ) as master:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                master.terminate()
    assert master.returncode == 0


async def test_gunicorns_workers_share_a_database_and_warn_of_memory(tmp_path, sql_store):
    async with gunicorn(tmp_path, {"shared": sql_store, "own": None}) as url:
        wire, workers = Wire(f"{url}/shared"), set()

        async def converse():
            task = None
            for turn in range(1, 4):
                task = await wire.send("count", after=task)
                count, worker = answer(task).split()
                assert count == str(turn)
                workers.add(worker)

        async def both_have_served():
            await asyncio.gather(*(converse() for _ in range(4)))
            return len(workers) == 2

        await eventually(both_have_served)
        before = (tmp_path / "log").read_text().count("keeps its tasks to itself")
        assert answer(await Wire(f"{url}/own").send("count")).startswith("1 ")
    log = (tmp_path / "log").read_text()
    assert log.count("keeps its tasks to itself") == before + 1 == 2  # The parent's own is first.
    assert "Traceback" not in log
