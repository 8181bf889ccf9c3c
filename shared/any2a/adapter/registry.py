"""The installed adapters, by the packages whose objects they run."""

from functools import lru_cache
from importlib.metadata import EntryPoint, entry_points

from any2a.adapter.contract import Adapter


def plugins() -> list[EntryPoint]:
    """The most specific package first."""
    return sorted(entry_points(group="any2a.adapters"), key=lambda plugin: -len(plugin.name))


def plugin_for(kind: type, among: list[EntryPoint]) -> EntryPoint | None:
    """Match a class hierarchy against the adapters, and import none."""
    for ancestor in kind.__mro__:
        for plugin in among:
            if f"{ancestor.__module__}.".startswith(f"{plugin.name}."):
                return plugin
    return None


def is_agent(candidate: object) -> bool:
    """Whether this is an adapter, or an object that its framework's adapter serves."""
    if isinstance(candidate, Adapter):
        return True
    kind: type = type(candidate)
    plugin = None if kind.__module__ == "builtins" else _remembered_plugin(kind)
    # An entry point may also be a function that makes the adapter.
    return plugin is not None and getattr(plugin.load(), "serves", Adapter.serves)(candidate)


@lru_cache(maxsize=256)
def _remembered_plugin(kind: type) -> EntryPoint | None:
    """Each result of a function is looked up, and reading the entry points takes milliseconds."""
    return plugin_for(kind, plugins())
