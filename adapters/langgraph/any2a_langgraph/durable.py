"""A durable turn's checkpoints between nodes. `Calls` makes those around tool calls."""

import asyncio
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.constants import START
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from any2a_langgraph.calls import SEES_CALLS, Calls
from any2a_langgraph.structure import Graph, Path, path_of, reachable


def can_resume(graph: Graph) -> bool:
    """Under `durability="sync"`, LangGraph fails in a subgraph that keeps no checkpoints."""
    graphs = (part for part in reachable(graph) if isinstance(part, Pregel) and part is not graph)
    return SEES_CALLS and all(each.checkpointer is not False for each in graphs)


class Steps(BaseCallbackHandler):
    """Stores the turn before a node starts, if another has finished since it was last stored."""

    run_inline = raise_error = ignore_llm = ignore_chat_model = True

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._nodes: set[UUID] = set()

    @property
    def handlers(self) -> list[BaseCallbackHandler]:
        """A callback that waits must be async on the loop, and sync in a thread."""
        return [self, _OnTheLoop(self._calls)]

    def on_chain_start(self, *args: Any, run_id: UUID, **run: Any) -> None:
        if _is_step(self._calls, run):
            self._nodes.add(run_id)
            if self._calls.unsaved and _running_loop() is None:
                asyncio.run(self._calls.checkpoint())

    def on_chain_end(self, *args: Any, run_id: UUID, **run: Any) -> None:
        if run_id in self._nodes:
            self._calls.unsaved = True


class _OnTheLoop(BaseCallbackHandler):
    run_inline = raise_error = ignore_llm = ignore_chat_model = True

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._loop = asyncio.get_running_loop()

    async def on_chain_start(self, *args: Any, **run: Any) -> None:
        # For sync code, LangChain runs this on a loop of its own, while ours may be blocked.
        if self._calls.unsaved and _running_loop() is self._loop and _is_step(self._calls, run):
            await self._calls.checkpoint()


def _is_step(calls: Calls, run: dict[str, Any]) -> bool:
    """Whether this run is a node or a task, other than a `ToolNode` that `Calls` looks after."""
    metadata = run.get("metadata") or {}
    name = run.get("name")
    is_node = name == metadata.get("langgraph_node") and name != START
    return is_node and not _in_tool_node(calls.thread.graph, path_of(metadata))


def _in_tool_node(node: object, path: Path) -> bool:
    if isinstance(node, Pregel) and path and path[0] in node.nodes:
        return _in_tool_node(node.nodes[path[0]].bound, path[1:])
    return isinstance(node, ToolNode)


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
