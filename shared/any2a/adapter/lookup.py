"""Finding the adapter for an agent."""

import inspect
from functools import partial
from importlib.metadata import entry_points

from any2a.adapter.contract import Adapter
from any2a.adapter.function import FunctionAdapter


def adapter_for(agent: object) -> Adapter:
    """Match the agent's class hierarchy against installed adapters, and import only the match."""
    if isinstance(agent, Adapter):
        return agent
    if inspect.isroutine(agent.func if isinstance(agent, partial) else agent):
        assert callable(agent)
        return FunctionAdapter(agent)
    if inspect.isclass(agent):
        raise TypeError(f"any2a needs an agent, but got the class {agent.__name__}. Create one.")

    plugins = sorted(entry_points(group="any2a.adapters"), key=lambda plugin: -len(plugin.name))
    for ancestor in type(agent).__mro__:
        for plugin in plugins:
            if f"{ancestor.__module__}.".startswith(f"{plugin.name}."):
                adapter: Adapter = plugin.load()(agent)
                return adapter
    known = ", ".join(sorted(plugin.name for plugin in plugins))
    raise TypeError(
        f"any2a cannot serve an object of type {type(agent).__qualname__}. Pass an agent of "
        f"{known}, a function that takes the text, or your own any2a.adapter.Adapter."
    )
