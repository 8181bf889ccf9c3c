"""Every kind of TARGET as a `Project`: settings first, then something to load."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from pathlib import Path

from any2a.adapter import Adapter, Event, Profile, Project, Turn
from any2a.cli.targets.choice import choose
from any2a.cli.targets.imports import import_target, loading
from any2a.cli.targets.layouts import Layout, Target, reader_of


def project_of(target: Target) -> Project:
    path = Path(target.source)
    if target.layout is not Layout.PROJECT or not (reader := reader_of(path.name)):
        return Project(load=lambda: choose(import_target(target), target.source, target.name))
    with loading(target.source):
        project: Project = reader.load()(path, target.name or None)
        return project


class Described(Adapter):
    """Fills what an agent does not say of itself from its project's file."""

    def __init__(self, adapter: Adapter, project: Project) -> None:
        self._adapter = adapter
        self._project = project

    async def describe(self) -> Profile:
        inner, profile = self._adapter, await self._adapter.describe()
        # A factory knows these only now.
        vars(self).update(
            state_format=inner.state_format, older_state_formats=inner.older_state_formats
        )
        return replace(
            profile,
            name=profile.name or self._project.name,
            description=profile.description or self._project.description,
        )

    def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        return self._adapter.run(turn)

    async def aclose(self) -> None:
        await self._adapter.aclose()
