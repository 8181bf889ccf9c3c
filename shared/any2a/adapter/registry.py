"""The installed adapters, by the packages whose objects they run."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from any2a.adapter.contract import Adapter


def plugins() -> Sequence[EntryPoint]:
    """The most specific package first."""
    return _read_plugins(tuple(sys.path))


@cache
def _read_plugins(path: tuple[str, ...]) -> Sequence[EntryPoint]:
    """Each result of a function is looked up, and reading the entry points takes milliseconds."""
    return sorted(entry_points(group="any2a.adapters"), key=lambda plugin: -len(plugin.name))


def plugins_for(kind: type) -> list[EntryPoint]:
    """The adapters that a class hierarchy matches, the nearest first. None is imported.

    There may be several: one framework can build on another, and a user's own package can have
    the name of a framework's.
    """
    matches = {
        plugin.name: plugin
        for ancestor in kind.__mro__
        for plugin in plugins()
        if f"{ancestor.__module__}.".startswith(f"{plugin.name}.")
    }
    return list(matches.values())


def plugin_serving(candidate: object) -> EntryPoint | None:
    """The nearest adapter that can be imported, and takes this object for an agent."""
    for plugin in plugins_for(type(candidate)):
        with suppress(ImportError):
            # An entry point may also be a function that makes the adapter.
            if getattr(plugin.load(), "serves", Adapter.serves)(candidate):
                return plugin
    return None


def is_agent(candidate: object) -> bool:
    """Whether this is an adapter, or an object that its framework's adapter serves."""
    if type(candidate).__module__ == "builtins":
        return False
    return isinstance(candidate, Adapter) or plugin_serving(candidate) is not None
