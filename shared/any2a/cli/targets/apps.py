"""Loading TARGETs, and making one app of them."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import click
from starlette.applications import Starlette
from starlette.types import ASGIApp

from any2a._serving import to_a2a
from any2a.adapter import Project
from any2a.adapter.lookup import adapter_for
from any2a.cli.exits import BadInput
from any2a.cli.targets.choice import mounts_agents
from any2a.cli.targets.environment import Settings, nearest_env_file, set_environment
from any2a.cli.targets.imports import is_refusal, loading, refuse_shared_modules
from any2a.cli.targets.layouts import Target
from any2a.cli.targets.projects import Described, project_of
from any2a.server.app import AgentApp
from any2a.server.hosting import SideBySide
from any2a.store import StoreError


def load_app(targets: Sequence[Target], **options: Any) -> ASGIApp:
    """Options that are not `None` go to `to_a2a`."""
    given = {name: value for name, value in options.items() if value is not None}
    path_before = set(sys.path)
    projects = [(target, project_of(target)) for target in targets]
    set_environment(dict(source for each in projects for source in _settings(*each)))
    apps = [_app(target, project, given) for target, project in projects]
    if len(apps) == 1:
        return apps[0]

    refuse_shared_modules({*sys.path, str(Path.cwd())} - path_before)
    for target, app in zip(targets, apps, strict=True):
        if not isinstance(app, AgentApp):
            raise BadInput(f"{target} mounts agents at paths of its own. Serve it by itself.")
    return SideBySide(cast(list[AgentApp], apps))


def _settings(target: Target, project: Project) -> Iterator[tuple[str, Settings]]:
    settings = nearest_env_file(target.folder) if project.env is None else project.env
    if isinstance(settings, Path):
        yield os.path.relpath(settings), settings
    elif settings:
        yield f"the env of {target.source}", settings


def _app(target: Target, project: Project, options: Mapping[str, Any]) -> ASGIApp:
    with loading(target.source):
        found = project.load()
    if mounts_agents(found):
        if name := next(iter(options), None):
            flag = f"--{'no-' * (options[name] is False)}{name.replace('_', '-')}"
            raise BadInput(
                f"{target} is already an app, so {flag} cannot change it. "
                f"Pass {name}= to its to_a2a() call, or name the agent: {target.source}:NAME."
            )
        return cast(ASGIApp, found)
    if isinstance(found, Starlette):
        raise BadInput(f'{target} mounts no agent. Add app.mount("/agent", to_a2a(agent)).')
    try:
        if project.name or project.description:
            found = Described(adapter_for(found), project)
        return to_a2a(found, **options)
    except (TypeError, ValueError, ModuleNotFoundError) as error:
        raise BadInput(f"Cannot serve {target}: {error}") from error


@contextmanager
def explained() -> Iterator[None]:
    """Around an app's start: what has a cure is shown without a traceback."""
    try:
        yield
    except (OSError, StoreError) as error:
        raise click.ClickException(str(error)) from error
    except Exception as error:
        if is_refusal(error):
            raise BadInput(f"Cannot start: {error}") from error
        raise
