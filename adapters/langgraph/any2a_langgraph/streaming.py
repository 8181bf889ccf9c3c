"""Which nodes write the answer, so that their text may reach the caller as it is written."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, PIIMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool
from langgraph.constants import END, TAG_NOSTREAM
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from any2a.adapter import Emit, Turn
from any2a_langchain.watch import ModelCall, Watch
from any2a_langgraph.calls import Calls
from any2a_langgraph.structure import (
    Graph,
    Path,
    is_users,
    messages_in,
    path_of,
    reachable,
    subgraph,
    successors,
)

# LangChain's and Deep Agents' middleware that runs after the model, and leaves its text alone.
_OBSERVERS = {
    "AsyncSubAgentMiddleware",
    "HumanInTheLoopMiddleware",
    "ModelCallLimitMiddleware",
    "ShellToolMiddleware",
    "TodoListMiddleware",
    "ToolCallLimitMiddleware",
    "_ParentNotifierMiddleware",
}


class Speakers:
    """The nodes that the owner has `named`, or else those after which no node can change the text.

    With `named=None` and `by_default=False`, there are none.
    """

    def __init__(self, graph: Graph, named: Collection[str] | None, *, by_default: bool) -> None:
        if isinstance(named, str):
            raise TypeError(f"stream_nodes= takes a list. Pass [{named!r}].")
        known = sorted(set(_node_names(graph)))
        # An entrypoint's tasks are not known until they run.
        if isinstance(graph, CompiledStateGraph) and (unknown := set(named or ()) - set(known)):
            raise ValueError(
                f"stream_nodes= names {min(unknown)!r}, but the nodes are: {', '.join(known)}."
            )
        self._graph, self._named = graph, named
        self.exist = by_default if named is None else bool(named)
        self.include = lru_cache(self._include)

    def _include(self, path: Path, has_tools: bool, late: frozenset[Path]) -> bool:
        """`late` are the nodes that began when the messages already ended in an answer."""
        if self._named is None:
            return self.exist and _speaks_last(self._graph, path, 0, has_tools, late)
        graph: Graph | None = self._graph
        for depth, node in enumerate(path, 1):
            graph = graph and subgraph(graph, node)
            if node in self._named and _speaks_last(graph, path, depth, has_tools, late):
                return True
        return False


class GraphWatch(Watch):
    """Streams the model calls of a graph's `Speakers`, and tells `Calls` of its tools' errors."""

    def __init__(self, turn: Turn, emit: Emit, speakers: Speakers, calls: Calls) -> None:
        super().__init__(turn, emit)
        self._speakers, self._tool_calls = speakers, calls
        self._late: frozenset[Path] = frozenset()

    def streams(self, call: ModelCall) -> bool:
        # Middleware marks its own requests, such as for a summary, with their source.
        if TAG_NOSTREAM in call.tags or "lc_source" in call.metadata:
            return False
        return self._speakers.include(path_of(call.metadata), call.has_tools, self._late)

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        super().on_chain_start(serialized, inputs, **run)
        metadata = run.get("metadata") or {}
        if run.get("name") == metadata.get("langgraph_node"):
            node = {path_of(metadata)}
            self._late = self._late | node if _is_answered(inputs) else self._late - node

    def on_tool_error(self, error: BaseException, **run: Any) -> None:
        self._tool_calls.note_error(run.get("tool_call_id"), error)


def _is_answered(state: Any) -> bool:
    match messages_in(state):
        case [*_, AIMessage(tool_calls=[])]:
            return True
    return False


def _node_names(graph: Graph) -> Iterator[str]:
    for name in graph.nodes:
        if not name.startswith("__"):
            yield name
        if inner := subgraph(graph, name):
            yield from _node_names(inner)


def _speaks_last(
    graph: Graph | None, path: Path, depth: int, has_tools: bool, late: frozenset[Path]
) -> bool:
    """`graph` holds the node at that `depth` of the path."""
    if depth == len(path):
        return True
    if graph is None or (node := path[depth]) not in (leads := successors(graph)):
        return False
    if _is_agent(graph):
        return node == "model" and not any(map(_guards, _middleware(graph)))

    # Such a function more likely writes a summary or a memory than a second answer.
    if path[: depth + 1] in late and not isinstance(graph.nodes[node].bound, Pregel):
        return False

    def runs_tools(name: str) -> bool:
        by_hand = has_tools and leads[name] == {node}
        return by_hand or isinstance(graph.nodes[name].bound, ToolNode)

    return (
        END in leads[node]
        and all(map(runs_tools, leads[node] - {END, node}))
        and _speaks_last(subgraph(graph, node), path, depth + 1, has_tools, late)
    )


def _is_agent(graph: Graph) -> bool:
    """Whether `create_agent` made it, perhaps for another function such as `create_deep_agent`."""
    function = getattr(graph.nodes["model"].bound, "func", None) if "model" in graph.nodes else None
    return getattr(function, "__module__", None) == create_agent.__module__


def _middleware(agent: Graph) -> Iterator[AgentMiddleware]:
    for name, node in agent.nodes.items():
        if name == "model" or name.endswith((".after_model", ".after_agent")):
            parts = reachable(node.bound, into=lambda part: not isinstance(part, BaseTool))
            yield from (part for part in parts if isinstance(part, AgentMiddleware))


def _guards(middleware: AgentMiddleware) -> bool:
    """Whether it may change or block the model's text."""
    if isinstance(middleware, PIIMiddleware):
        return middleware.apply_to_output

    def hooks(*names: str) -> list[object]:
        found = ((name, getattr(type(middleware), name)) for name in names)
        return [hook for name, hook in found if hook is not getattr(AgentMiddleware, name)]

    after = hooks("after_model", "aafter_model", "after_agent", "aafter_agent")
    if after and (type(middleware).__name__ not in _OBSERVERS or any(map(is_users, after))):
        return True
    return any(
        is_users(hook) or getattr(hook, "__qualname__", "").startswith("wrap_model_call.")
        for hook in hooks("wrap_model_call", "awrap_model_call")
    )
