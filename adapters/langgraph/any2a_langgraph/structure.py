"""What a graph is made of: its edges, and the functions, tools and graphs that it holds."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType
from typing import Any, TypeAlias

from langchain.agents.middleware import AgentMiddleware
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.constants import END
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

Graph: TypeAlias = Pregel[Any, Any, Any, Any]
Path: TypeAlias = tuple[str, ...]
"""A node's name, after those of the nodes that it runs in."""

_LIBRARIES = ("any2a", "deepagents", "langchain", "langgraph", "langsmith")


def path_of(metadata: Mapping[str, Any]) -> Path:
    """Of the node in which something runs."""
    places = str(metadata.get("langgraph_checkpoint_ns", "")).split("|")
    return tuple(place.partition(":")[0] for place in places if place and not place.isdigit())


def messages_in(state: Any) -> Any:
    """Of a state that is a mapping or an object. Empty if it has none."""
    held = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", ())
    return held or ()


def subgraph(graph: Graph, node: str) -> Graph | None:
    """The graph that a node is, or that its function calls."""
    inner = graph.nodes[node].subgraphs if node in graph.nodes else ()
    return next((each for each in inner if isinstance(each, Pregel)), None)


def successors(graph: Graph) -> dict[str, set[str]]:
    """By node, where it may lead, with `END`. An entrypoint has no edges, and gives nothing."""
    if not isinstance(graph, CompiledStateGraph):
        return {}
    builder = graph.builder
    anywhere = {*builder.nodes, END}
    leads: dict[str, set[str]] = {
        name: set(node.ends or ()) for name, node in builder.nodes.items()
    }
    joins = ((start, end) for starts, end in builder.waiting_edges for start in starts)
    for start, end in (*builder.edges, *joins):
        leads.setdefault(start, set()).add(end)
    for start, branches in builder.branches.items():
        for branch in branches.values():
            leads.setdefault(start, set()).update(branch.ends.values() if branch.ends else anywhere)
    # A node that no edge reaches is the target of a `Command` that was not declared.
    undeclared = builder.nodes.keys() - set().union(*leads.values())
    return {name: leads[name] or {END, *undeclared} for name in builder.nodes}


def tools_in(graph: Graph) -> list[BaseTool]:
    return [part for part in reachable(graph) if isinstance(part, BaseTool)]


def reachable(root: object, into: Callable[[object], bool] = lambda part: True) -> Iterator[object]:
    """`root` and its parts at any depth, each once. `into` says which parts to open."""
    seen, waiting = {}, [root]
    while waiting:
        part = waiting.pop()
        if id(part) not in seen:
            seen[id(part)] = part
            yield part
            waiting += reversed(list(parts_of(part))) if into(part) else ()


def parts_of(part: object) -> Iterator[object]:
    """A graph's nodes, a node's tools and middleware, and the code that a function names."""
    held: Iterable[object]
    if isinstance(part, Pregel):
        held = [each for node in part.nodes.values() for each in (node.bound, *node.subgraphs)]
    elif isinstance(part, FunctionType):
        held = [*named_by(part).values(), getattr(part, "__wrapped__", None)]
    elif inspect.ismethod(part):
        owner, function = part.__self__, part.__func__
        names = _names(function.__code__) if is_users(function) else ()
        held = [function, *(inspect.getattr_static(owner, name, None) for name in names)]
        held += [owner] if isinstance(owner, AgentMiddleware) else []
    elif isinstance(part, partial):
        held = [part.func, *part.args, *part.keywords.values()]
    elif isinstance(part, ToolNode):
        held = [*part.tools_by_name.values(), *filter(inspect.isroutine, vars(part).values())]
    elif isinstance(part, AgentMiddleware):
        held = []
    else:
        own = (value for base in type(part).__mro__ for value in vars(base).values())
        held = [*getattr(part, "__dict__", {}).values(), *filter(is_users, own)]
    for value in held:
        values = list(value.values()) if isinstance(value, dict) else value
        yield from filter(_is_code, values if isinstance(values, list | tuple) else [value])


def named_by(function: FunctionType) -> dict[str, object]:
    """Its closure, and for a user's function the globals that it names, also in other modules."""
    named = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # Not yet set.
            named[name] = cell.cell_contents
    if is_users(function):
        names = _names(function.__code__)
        named |= {name: function.__globals__[name] for name in names & function.__globals__.keys()}
        for module in [value for value in named.values() if inspect.ismodule(value)]:
            named = {name: vars(module)[name] for name in names & vars(module).keys()} | named
    return dict(sorted(named.items()))


def is_users(function: object) -> bool:
    """Whether this is a function from outside LangChain's own packages."""
    if not isinstance(function, FunctionType):
        return False
    # Not `__module__`, which a decorator copies from the function that it wraps.
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    return not any(package == each or package.startswith(f"{each}_") for each in _LIBRARIES)


def _names(code: CodeType) -> set[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _is_code(value: object) -> bool:
    kinds = (FunctionType, partial, Runnable, AgentMiddleware)
    return isinstance(value, kinds) or inspect.ismethod(value)
