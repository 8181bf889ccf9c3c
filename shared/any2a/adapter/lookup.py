"""Finding the adapter for an agent."""

import inspect
from functools import partial

from any2a.adapter.contract import Adapter
from any2a.adapter.function import FunctionAdapter
from any2a.adapter.registry import plugin_serving, plugins, plugins_for


def adapter_for(agent: object) -> Adapter:
    """Match the agent's class hierarchy against installed adapters, and import only the match."""
    if isinstance(agent, Adapter):
        return agent
    if inspect.isroutine(agent.func if isinstance(agent, partial) else agent):
        assert callable(agent)
        return FunctionAdapter(agent)
    if inspect.isclass(agent):
        raise TypeError(f"any2a needs an agent, but got the class {agent.__name__}. Create one.")

    if matches := plugins_for(type(agent)):
        # If none serves it, the nearest says why: it is no agent, or the extra is missing.
        adapter: Adapter = (plugin_serving(agent) or matches[0]).load()(agent)
        return adapter
    known = ", ".join(sorted(plugin.name for plugin in plugins()))
    raise TypeError(
        f"any2a cannot serve an object of type {type(agent).__qualname__}. Pass an agent of "
        f"{known}, a function that takes the text, or your own any2a.adapter.Adapter."
    )
