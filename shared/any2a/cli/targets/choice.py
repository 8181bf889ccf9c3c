"""Which of a module's objects to serve."""

import importlib
import importlib.util
import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import IntEnum, auto
from functools import reduce
from types import ModuleType

from any2a.adapter import Adapter
from any2a.adapter.lookup import adapter_for
from any2a.adapter.registry import is_agent, plugins_for
from any2a.cli.exits import BadInput
from any2a.server.app import AgentApp
from any2a.server.hosting import agents_in

_USUAL_NAMES = ("app", "root_agent", "crew", "agent_executor", "agent", "graph")
_MESSAGE_NAMES = ("text", "turn", "message", "prompt", "question")


class _Rank(IntEnum):
    """The higher wins. Beside an agent or any other part of a framework, a function is a tool."""

    NOTHING = auto()
    FUNCTION = auto()
    PART = auto()
    AGENT = auto()
    USUAL_FUNCTION = auto()
    USUAL_AGENT = auto()
    ADAPTER = auto()
    APP = auto()
    HOST = auto()


def choose(module: ModuleType, source: str, name: str) -> object:
    """The object called `name`, or else the obvious one, of a module or a package's `agent`."""
    if name:
        with suppress(AttributeError):
            return _named(module, name)
    rank, names = _best(module)
    if (name or rank < _Rank.AGENT) and (inner := _agent_module(module)):
        with suppress(AttributeError):
            return _named(inner, name)
        if (inside := _best(inner))[0] > rank:
            module, (rank, names) = inner, inside
    if name:
        servable = names and rank is not _Rank.PART
        cure = f"Try {_choices(source, names)}." if servable else "Name a variable with an agent."
        raise BadInput(f"{source} has no {name!r}. {cure}")
    if rank in (_Rank.NOTHING, _Rank.PART):
        why = _why_not(names[-1], getattr(module, names[-1])) if names else ""
        raise BadInput(
            f"Found no agent in {source}. Give it a top-level one, and name it {source}:NAME.{why}"
        )
    if rank is _Rank.FUNCTION and names == ["main"] and not _first_parameter(module.main):
        raise BadInput(
            f"Found no agent in {source}, only main(). If that builds and runs the agent, move "
            "the lines that build it to the top level."
        )
    usual = [each for each in _USUAL_NAMES if each in names]
    if not usual and len({id(getattr(module, each)) for each in names}) > 1:
        if rank is _Rank.FUNCTION and not all(_first_parameter(vars(module)[n]) for n in names):
            raise BadInput(
                f"Found no agent in {source}, only functions: {', '.join(names)}. If one builds "
                "the agent, keep what it gives in a top-level variable, or any2a.Factory(function) "
                f"to make one for each turn. If one answers messages, name it {source}:NAME."
            )
        raise BadInput(
            f"{source} holds several things to serve. Name one: {_choices(source, names)}."
        )
    return getattr(module, (usual or names)[0])


def _named(module: ModuleType, name: str) -> object:
    found = reduce(getattr, name.split("."), module)
    if isinstance(found, ModuleType):
        raise AttributeError(name)
    return found


def _agent_module(package: ModuleType) -> ModuleType | None:
    name = f"{package.__name__}.agent"
    if hasattr(package, "__path__") and importlib.util.find_spec(name):
        return importlib.import_module(name)
    return None


def _best(module: ModuleType) -> tuple[_Rank, list[str]]:
    values = {name: value for name, value in vars(module).items() if not name.startswith("_")}
    # Where one framework builds on another, the lower one's objects are the upper one's parts.
    lower = {each.name for value in values.values() for each in plugins_for(type(value))[1:]}
    ranks = {name: _rank(name, value, module, lower) for name, value in values.items()}
    best = max(ranks.values(), default=_Rank.NOTHING)
    functions = [name for name in ranks if ranks[name] is _Rank.FUNCTION]
    is_alone = best is _Rank.PART and len(functions) == 1
    if is_alone and _first_parameter(values[functions[0]]) in _MESSAGE_NAMES:
        # A function that asks a framework's model.
        best = _Rank.FUNCTION
    return best, [name for name in ranks if ranks[name] is best is not _Rank.NOTHING]


def _rank(name: str, value: object, module: ModuleType, lower: set[str]) -> _Rank:
    # By its type, since isinstance would wake a lazy proxy.
    kind, usual = type(value), name in _USUAL_NAMES
    if issubclass(kind, type | ModuleType):
        return _Rank.NOTHING
    if issubclass(kind, AgentApp):
        return _Rank.APP
    if issubclass(kind, Adapter):
        return _Rank.ADAPTER
    if matches := plugins_for(kind):
        if matches[0].name in lower or not is_agent(value):
            return _Rank.PART
        return _Rank.USUAL_AGENT if usual else _Rank.AGENT
    if mounts_agents(value):
        return _Rank.HOST
    with suppress(Exception):
        if inspect.isfunction(value) and value.__module__ == module.__name__:
            # A graph's node is often called `agent`, and takes the graph's state.
            is_node = _first_parameter(value) == "state"
            return _Rank.USUAL_FUNCTION if usual and not is_node else _Rank.FUNCTION
    return _Rank.NOTHING


def _first_parameter(function: Callable[..., object]) -> str:
    return next(iter(inspect.signature(function).parameters), "")


def mounts_agents(value: object) -> bool:
    with suppress(Exception):  # A lazy proxy may raise anything for an attribute.
        return callable(value) and bool(agents_in(value))
    return False


def _why_not(name: str, part: object) -> str:
    try:
        adapter_for(part)
    except (TypeError, ValueError, ImportError) as error:
        return f" As for {name}: {error}"
    return ""


def _choices(source: str, names: Iterable[str]) -> str:
    return " or ".join(f"{source}:{name}" for name in names)
