"""`any2a serve`."""

import logging
import os
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click
import uvicorn
from uvicorn.supervisors.statreload import StatReload

from any2a.cli import targets
from any2a.cli.terminal import note, show
from any2a.server.app import AgentApp
from any2a.server.hosting import DrainingServer, listen
from any2a.store import StoreError
from any2a.wire.hosts import is_loopback, own_authority


@dataclass(frozen=True)
class Job:
    target: str
    log_level: str
    app_options: dict[str, Any]


class _Reload(StatReload):
    """Leaves out virtual environments, whose thousands of files would keep a core busy."""

    def iter_py_files(self) -> Iterator[Path]:
        for root in self.config.reload_dirs:
            for folder, inner, files in os.walk(root):
                inner[:] = [name for name in inner if _holds_source(Path(folder, name))]
                yield from (Path(folder, name) for name in files if name.endswith(".py"))


def _holds_source(folder: Path) -> bool:
    foreign = folder.name.startswith(".") or folder.name == "node_modules"
    return not foreign and not os.path.exists(folder / "pyvenv.cfg")


def serve(job: Job, *, host: str, port: int, reload: bool) -> None:
    # Before the slow import of the agent, so that a busy port is reported at once.
    try:
        sock = listen(host, port)
    except OSError as error:
        raise click.ClickException(str(error)) from error
    with sock:
        if reload:
            config = uvicorn.Config(job.target, reload=True, reload_dirs=_watched(job.target))
            _Reload(config, target=partial(_run_until_edited, job), sockets=[sock]).run()
        else:
            _run(job, [sock])


def _watched(target: str) -> list[str]:
    source, _ = targets.split(target)
    return [str(Path.cwd()), str(Path(source).resolve().parent if source.endswith(".py") else ".")]


def _run_until_edited(job: Job, sockets: list[socket.socket] | None) -> None:
    try:
        _run(job, sockets or [])
    except click.ClickException as error:
        error.show()


def _run(job: Job, sockets: list[socket.socket]) -> None:
    host, port = sockets[0].getsockname()[:2]
    grpc_host = host if job.app_options["grpc_port"] else None
    app = targets.load_app(job.target, **job.app_options, grpc_host=grpc_host)
    if not is_loopback(host) and not app.has_auth:
        note(
            f"Warning: anyone who can reach {host} can use this agent, as it has no auth. "
            "Set A2A_TOKEN, or pass auth= to to_a2a().",
            fg="yellow",
        )
    logging.basicConfig(format="%(levelname)s: %(name)s: %(message)s")
    logging.getLogger("any2a").setLevel(job.log_level.upper())

    server = DrainingServer(app, log_level=job.log_level)
    # Scripts take the banner to mean that the agent is ready.
    server.ready.add_done_callback(lambda _: show(_banner(job, app, host, port)))
    try:
        server.run(sockets=sockets)
    except (OSError, StoreError) as error:
        raise click.ClickException(str(error)) from error


def _banner(job: Job, app: AgentApp, host: str, port: int) -> str:
    url, grpc_port = f"http://{own_authority(host, port)}", job.app_options["grpc_port"]
    has_playground = any(getattr(route, "name", "") == "playground" for route in app.routes)
    details = {
        "Card": f"{url}/.well-known/agent-card.json",
        "Playground": has_playground and f"{url}/",
        "gRPC": grpc_port and own_authority(host, grpc_port),
        "Public URL": job.app_options["url"],
        "Chat": f"any2a chat {url}",
    }
    lines = [f"  {label:12}{value}\n" for label, value in details.items() if value]
    return "".join([f"Serving {job.target} at {url}\n", *lines])
