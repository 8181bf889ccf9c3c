"""Tool calls: each a task of its own, which runs once, and only if it was not denied."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import replace
from typing import Any, cast

from langchain_core.messages import ToolCall, ToolMessage
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.func import task
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.pregel import Pregel

from any2a.adapter import DENIED, INTERRUPTED, AuthRequired, Failed, Rejected, Turn
from any2a_langgraph.state import SERDE, Thread
from any2a_langgraph.structure import Graph

SEES_CALLS = hasattr(ToolNode, "_arun_one") and hasattr(ToolNode, "_afunc")
"""Whether this LangGraph has the private methods that `_separated` overrides."""

PICKS_UP = "any2a_picks_up"
"""In a tool's metadata: it may start again after a crash, as it picks its remote task up."""

_running: ContextVar["Calls | None"] = ContextVar("any2a_langgraph_calls", default=None)


class Calls:
    """Owns the calls that go through a graph's `ToolNode`s in one turn."""

    def __init__(self, turn: Turn, thread: Thread) -> None:
        self.turn, self.thread = turn, thread
        self.unsaved = not thread.in_own_store
        """Whether a durable turn has done work that its last checkpoint does not know of."""
        self.stored = False
        self._denied = set(thread.record.denied)
        self._interrupted = {*turn.interrupted, *(thread.record.interrupted or ())}
        self._finished_earlier = dict(thread.record.results)
        self._endings: dict[str | None, Exception] = {}

    @staticmethod
    def current() -> "Calls | None":
        return _running.get()

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _running.set(self)
        try:
            yield
        finally:
            _running.reset(token)

    async def checkpoint(self, *, starting: str | None = None, ended: str | None = None) -> None:
        self.unsaved, self.stored = False, True
        await self.turn.checkpoint(self.thread.encode, starting=starting, ended=ended)

    async def run(self, call: ToolCall, invoke: Callable[[], Awaitable[Any]], once: bool) -> Any:
        if call["id"] in self._denied:
            self._denied.remove(call["id"])
            return unanswered(call, DENIED)

        async def run() -> Any:
            result = await invoke()
            # Even where the node or its middleware would tell the model instead.
            if ending := self._endings.pop(call["id"], None):
                raise ending
            return result

        return await (self._once(call, run) if once and self.turn.durable else run())

    def note_error(self, call_id: str | None, error: BaseException) -> None:
        if isinstance(error, Rejected | AuthRequired | Failed):
            self._endings[call_id] = error

    async def _once(self, call: ToolCall, invoke: Callable[[], Awaitable[Any]]) -> Any:
        id = f"{task_id()}/{call['id']}"
        if id in self._finished_earlier:
            return SERDE.loads_typed(self._finished_earlier[id])
        result = unanswered(call, INTERRUPTED)
        if id not in self._interrupted:
            await self.checkpoint(starting=id)
            # An error leaves the call running. At a checkpoint, a handover would lose the error.
            try:
                result = await invoke()
            except GraphBubbleUp:
                await self.checkpoint(ended=id)  # It starts again, as after any pause.
                raise
        await self._end(id, result)
        return result

    async def _end(self, id: str, result: Any) -> None:
        record = self.thread.record
        record.results = {**record.results, id: SERDE.dumps_typed(result)}
        await self.checkpoint(ended=id)


def task_id() -> str:
    """Of the running node or `@task`. A process that takes the turn over comes to the same one."""
    return str(get_config()["configurable"]["checkpoint_ns"])


def unanswered(call: ToolCall, note: str) -> ToolMessage:
    """The result of a call that gave none."""
    return ToolMessage(note, name=call["name"], tool_call_id=call["id"], status="error")


def with_separate_calls(graph: Graph) -> Graph:
    """A copy of the graph, and of the subgraphs that are its nodes, whose calls `Calls` runs.

    A hand-built `ToolNode` runs all its calls as one task. When one of them pauses, the others run
    again on resume, and an answer can reach the wrong call. LangGraph remembers a task's result
    and keeps its answers apart.
    """
    graph = copy(graph)
    graph.nodes = dict(graph.nodes)
    for name, node in graph.nodes.items():
        if isinstance(node.bound, ToolNode) and SEES_CALLS:
            graph.nodes[name] = node.copy({"bound": _separated(node.bound)})
        elif isinstance(node.bound, Pregel):
            graph.nodes[name] = node.copy({"bound": with_separate_calls(node.bound)})
    return graph


def _separated(node: ToolNode) -> ToolNode:
    """Overrides private methods: the public `awrap_tool_call` cannot change a call's config."""

    async def run_one(call: ToolCall, shape: Any, runtime: ToolRuntime[Any, Any]) -> Any:
        tool = node.tools_by_name.get(call["name"])
        once = not (tool and PICKS_UP in (tool.metadata or {}))

        async def run(runtime: ToolRuntime[Any, Any]) -> Any:
            calls = cast(Calls, Calls.current())
            return await calls.run(call, lambda: node._arun_one(call, shape, runtime), once)

        # A stored pause knows this task by its name.
        async def tool_call() -> Any:
            config = get_config().copy()
            config["metadata"] = {**config["metadata"], "lc_tool_call_id": call["id"]}
            return await run(replace(runtime, config=config))

        # A call that is sent by itself, as create_agent does, is a task already.
        return await (run(runtime) if shape == "tool_calls" else task(tool_call)())

    separated: Any = copy(node)
    separated._arun_one = run_one
    separated.afunc = separated._afunc
    return cast(ToolNode, separated)
