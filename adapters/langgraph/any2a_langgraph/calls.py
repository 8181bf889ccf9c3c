"""Tool calls: each a task of its own, with a thread if it needs one."""

import asyncio
import gc
from concurrent.futures import Executor, ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from typing import Any, TypeAlias, cast

from langchain_core.messages import ToolCall, ToolMessage
from langgraph.config import get_config
from langgraph.func import task
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.pregel import Pregel

from any2a.adapter import DENIED

Graph: TypeAlias = Pregel[Any, Any, Any, Any]

DENIED_CALLS = "any2a_denied_calls"
"""The key in `configurable` of the ids of calls that were denied at a breakpoint."""


def with_separate_calls(graph: Graph) -> Graph:
    """A copy of the graph, and of the subgraphs that are its nodes.

    A hand-built `ToolNode` runs all its calls as one task. When one of them pauses, the others run
    again on resume, and an answer can reach the wrong call. LangGraph remembers a task's result
    and keeps its answers apart.
    """
    graph = copy(graph)
    graph.nodes = dict(graph.nodes)
    for name, node in graph.nodes.items():
        if isinstance(node.bound, ToolNode):
            graph.nodes[name] = node.copy({"bound": _separated(node.bound)})
        elif isinstance(node.bound, Pregel):
            graph.nodes[name] = node.copy({"bound": with_separate_calls(node.bound)})
    return graph


def unanswered(call: ToolCall, note: str) -> ToolMessage:
    """The result of a call that gave none."""
    return ToolMessage(note, name=call["name"], tool_call_id=call["id"], status="error")


def _separated(node: ToolNode) -> ToolNode:
    """Overrides private methods: the public `awrap_tool_call` cannot change a call's config."""

    async def run_one(call: ToolCall, shape: Any, runtime: ToolRuntime[Any, Any]) -> Any:
        async def tool_call() -> Any:
            config = get_config().copy()
            config["metadata"] = {**config["metadata"], "lc_tool_call_id": call["id"]}
            return await node._arun_one(call, shape, replace(runtime, config=config))

        if call["id"] in runtime.config["configurable"].get(DENIED_CALLS, ()):
            return unanswered(call, DENIED)
        if shape == "tool_calls":  # Sent by itself, as create_agent does: a task already.
            return await node._arun_one(call, shape, runtime)
        return await task(tool_call)()

    separated: Any = copy(node)
    separated._arun_one = run_one
    separated.afunc = separated._afunc
    return cast(ToolNode, separated)


def widen_thread_pool() -> None:
    """LangGraph runs sync nodes and tools in the loop's default pool, which a few slow ones fill.

    A pool that somebody chose stays. A loop has no public way to show its pool: asyncio's keeps it
    in an attribute, and uvloop's shows it only to the garbage collector.
    """
    loop = asyncio.get_running_loop()
    held = [getattr(loop, "_default_executor", None), *gc.get_referents(loop)]
    pool = next((each for each in held if isinstance(each, Executor)), None)
    if pool is None or getattr(pool, "_thread_name_prefix", "") == "asyncio":
        loop.set_default_executor(ThreadPoolExecutor(max_workers=1000, thread_name_prefix="any2a"))
