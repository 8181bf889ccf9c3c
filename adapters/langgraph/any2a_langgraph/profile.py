"""What a graph is made of, and what its card says."""

import inspect
from collections.abc import Iterator, Sequence

from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from any2a.adapter import Profile, Tool
from any2a_langgraph.calls import Graph


def describe(graph: Graph, media_types: Sequence[str]) -> Profile:
    # No url_types: some of LangChain's model classes download a URL themselves.
    return Profile(
        name=None if graph.name == "LangGraph" else graph.name,
        description=(graph.config or {}).get("metadata", {}).get("description"),
        tools=[Tool(tool.name, tool.description) for tool in _tools(graph, {})],
        media_types=media_types,
    )


def _tools(part: object, seen: dict[int, object]) -> Iterator[BaseTool]:
    if id(part) not in seen:
        seen[id(part)] = part
        if isinstance(part, BaseTool):
            yield part
        for inner in _parts(part):
            yield from _tools(inner, seen)


def _parts(part: object) -> Iterator[object]:
    """A graph's nodes, a node's tools, and the tools and graphs that a function names."""
    if isinstance(part, Pregel):
        for node in part.nodes.values():
            yield from (node.bound, *node.subgraphs)
    elif isinstance(part, ToolNode):
        yield from part.tools_by_name.values()
    elif inspect.isfunction(part):
        try:
            names = inspect.getclosurevars(inspect.unwrap(part))
        except (TypeError, ValueError):  # It wraps a builtin, or names a variable not yet set.
            return
        for value in (*names.nonlocals.values(), *names.globals.values()):
            values = list(value.values()) if isinstance(value, dict) else value
            for named in values if isinstance(values, list | tuple) else [value]:
                if isinstance(named, BaseTool | ToolNode | Pregel):
                    yield named
    else:
        functions = (getattr(part, name, None) for name in ("func", "afunc", "coroutine"))
        yield from filter(inspect.isfunction, functions)
