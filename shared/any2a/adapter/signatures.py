"""Telling a function that makes an agent from one that is an agent, without calling it.

A wrong guess would refuse an agent that works, so a name alone never decides: `create_graph(text)`
may draw a chart, and `lint(config)` may read one. A factory that gets by fails its first turn with
the same cure.
"""

import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_origin

from any2a.adapter.contract import Adapter
from any2a.adapter.registry import plugins_for

_MAKER = re.compile(r"((make|create|build|get|load|init|setup)_(\w+_)?)?(agent|graph|workflow|app)")
_SETTINGS = {"config", "runtime", "settings", "model", "model_name", "llm", "checkpointer"}
_AGENT_CLASS_ENDINGS = ("Agent", "Graph", "Pregel", "Workflow", "Crew", "Swarm", "AgentExecutor")


def makes_an_agent(name: str, function: Callable[..., Any]) -> bool:
    signature = inspect.signature(function)
    with suppress(Exception):  # Annotations may name what only a type checker imports.
        signature = inspect.signature(function, eval_str=True)
    if signature.return_annotation is str:
        return False
    if _is_agent_class(signature.return_annotation):
        return True
    first = next(iter(signature.parameters), None)
    if not (maker := _MAKER.fullmatch(name)):
        return False
    return first in _SETTINGS or (first == "turn" and bool(maker[1]) and maker[4] == "agent")


def _is_agent_class(annotation: object) -> bool:
    kind = get_origin(annotation) or annotation
    if not isinstance(kind, type):
        return False
    named_so = kind.__name__.endswith(_AGENT_CLASS_ENDINGS)
    return issubclass(kind, Adapter) or (named_so and bool(plugins_for(kind)))


def factory_cure(name: str, signature: inspect.Signature) -> str:
    needed = [
        each.name
        for each in signature.parameters.values()
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    name = name if name.isidentifier() else "make_agent"
    make = name if needed in ([], ["turn"]) else f"lambda: {name}({', '.join(needed)})"
    return f"serve any2a.Factory({make}) to make one for each turn, or call it and pass the result"
