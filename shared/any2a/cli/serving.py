"""`any2a serve`."""

import logging
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click
import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors.statreload import StatReload

from any2a.cli.exits import BadInput
from any2a.cli.targets import Target, explained, holds_source, is_project_file, load_app
from any2a.cli.terminal import note, show
from any2a.server.app import AgentApp
from any2a.server.hosting import DrainingServer, SideBySide, agents_in, listen, run_workers
from any2a.wire.hosts import is_loopback, own_authority


@dataclass(frozen=True)
class Job:
    targets: Sequence[Target]
    log_level: str
    workers: int
    app_options: dict[str, Any]


class _Reload(StatReload):
    """Leaves out virtual environments, whose thousands of files would keep a core busy."""

    def iter_py_files(self) -> Iterator[Path]:
        for root in self.config.reload_dirs:
            for folder, inner, files in os.walk(root):
                inner[:] = [name for name in inner if holds_source(Path(folder, name))]
                yield from (Path(folder, name) for name in files if _is_watched(name))


def _is_watched(name: str) -> bool:
    return name.endswith(".py") or name == ".env" or is_project_file(name)


def serve(job: Job, *, host: str, port: int, reload: bool) -> None:
    # Before the slow import of the agent, so that a busy port is reported at once.
    try:
        sock = listen(host, port)
    except OSError as error:
        raise click.ClickException(str(error)) from error
    with sock:
        if reload:
            folders = [str(Path.cwd()), *(str(target.folder) for target in job.targets)]
            config = uvicorn.Config(str(job.targets[0]), reload=True, reload_dirs=folders)
            _Reload(config, target=partial(_run_in_child, job), sockets=[sock]).run()
        elif job.workers > 1:
            raise SystemExit(run_workers(partial(_run_in_child, job), [sock], job.workers, show))
        else:
            _run(job, [sock], show)


def _run_in_child(
    job: Job, sockets: list[socket.socket] | None, announce: Callable[[str], None] = show
) -> None:
    try:
        _run(job, sockets or [], announce)
    except click.ClickException as error:
        error.show()
        raise SystemExit(error.exit_code) from error


def _run(job: Job, sockets: list[socket.socket], announce: Callable[[str], None]) -> None:
    host, port = sockets[0].getsockname()[:2]
    grpc_host = host if job.app_options["grpc_port"] else None
    app = load_app(job.targets, **job.app_options, grpc_host=grpc_host)
    agents = app.agents if isinstance(app, SideBySide) else list(agents_in(app))
    if job.workers > 1 and not all(agent.shares_store for agent in agents):
        raise BadInput(
            "--workers needs a store, or each worker would know only its own conversations. "
            "Pass --store sqlite:///agent.db, or store= to each to_a2a() call."
        )
    if not is_loopback(host) and not all(agent.has_auth for agent in agents):
        note(
            f"Warning: anyone who can reach {host} can use an agent that has no auth. "
            "Set A2A_TOKEN, or pass auth= to to_a2a().",
            fg="yellow",
        )
    logging.basicConfig(format="%(levelname)s: %(name)s: %(message)s")
    logging.getLogger("any2a").setLevel(job.log_level.upper())

    server = DrainingServer(app, log_level=job.log_level)
    # Scripts take the banner to mean that the agent is ready.
    server.ready.add_done_callback(lambda _: announce(_banner(job, app, host, port)))
    with explained():
        server.run(sockets=sockets)
    if not server.started:
        raise click.ClickException("The app's own start-up failed. Its error is above.")


def _banner(job: Job, app: ASGIApp, host: str, port: int) -> str:
    url, grpc_port = f"http://{own_authority(host, port)}", job.app_options["grpc_port"]
    lines = [f"Serving {', '.join(map(str, job.targets))} at {url}\n"]
    for agent, path in agents_in(app).items():
        details = {
            "Agent": path and url + path,
            "Card": f"{url}{path}/.well-known/agent-card.json",
            "Playground": _has_playground(agent) and f"{url}{path}/",
            "gRPC": grpc_port and own_authority(host, grpc_port),
            "Public URL": job.app_options["url"],
            "Chat": f"any2a chat {url}{path}",
        }
        lines += [f"  {label:12}{value}\n" for label, value in details.items() if value]
    return "".join(lines)


def _has_playground(agent: AgentApp) -> bool:
    return any(getattr(route, "name", "") == "playground" for route in agent.routes)
