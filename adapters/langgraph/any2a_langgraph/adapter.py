"""Runs a compiled graph, one turn at a time."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from typing import Any, Literal, cast
from weakref import WeakSet

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessageChunk
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from any2a.adapter import (
    Adapter,
    Answer,
    AuthRequired,
    Delta,
    Event,
    Paused,
    PerTurn,
    Profile,
    Progress,
    Turn,
    from_turn,
)
from any2a_langgraph import mappers
from any2a_langgraph.calls import DENIED_CALLS, Graph, with_separate_calls
from any2a_langgraph.pauses import Pause, reopen
from any2a_langgraph.profile import profile_of
from any2a_langgraph.state import Thread

MAX_STEPS = 500
_CREATE_AGENT_STEPS = 9_999  # What create_agent sets when its user has chosen no limit.

_widened_loops: WeakSet[asyncio.AbstractEventLoop] = WeakSet()


class LangGraphAdapter(Adapter):
    """Serves a compiled graph: a `StateGraph`, `create_agent` or an `@entrypoint`.

    Args:
        to_input: Makes the graph's input from the turn. Not needed if it takes `messages`.
        to_answer: Makes text, data or an `Answer` from what `invoke` would return.
        context: Makes the run's `context` from the turn.
        config: Makes the run's `RunnableConfig` from the turn. Its `thread_id` is ignored.
        checkpointer: Holds the conversations, in place of the graph's own. With neither, or with
            `False`, any2a's store holds them.
        media_types: The files to accept besides text. By default images and PDFs for a graph
            that takes `messages` with no `to_input`, and otherwise none.
    """

    state_format = "langgraph/1"

    def __init__(
        self,
        agent: Graph,
        *,
        to_input: PerTurn[Any] | None = None,
        to_answer: Callable[[Any], Any] | None = None,
        context: PerTurn[Any] | None = None,
        config: PerTurn[RunnableConfig] | None = None,
        checkpointer: BaseCheckpointSaver[Any] | Literal[False] | None = None,
        media_types: Sequence[str] | None = None,
    ) -> None:
        _check_graph(agent)
        _check_functions(to_input=to_input, to_answer=to_answer, context=context, config=config)
        if isinstance(media_types, str):
            raise TypeError(f"media_types= takes a list. Pass [{media_types!r}].")
        self._agent = agent
        self._graph = with_separate_calls(agent)
        self._graph.checkpointer = _owners_saver(agent, checkpointer)
        self._to_input = to_input or mappers.default_to_input(agent)
        self._to_answer = to_answer or mappers.default_to_answer(agent)
        self._context = context
        self._config = config
        if media_types is None:
            media_types = mappers.MEDIA_TYPES if self._to_input is mappers.to_messages else ()
        self._media_types = tuple(media_types)
        steps = (agent.config or {}).get("recursion_limit", _CREATE_AGENT_STEPS)
        self._max_steps = MAX_STEPS if steps == _CREATE_AGENT_STEPS else steps

    async def describe(self) -> Profile:
        return profile_of(self._agent, self._media_types)

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        _widen_thread_pool(asyncio.get_running_loop())
        context = await from_turn(self._context, turn)
        options = await from_turn(self._config, turn)
        thread = await Thread.open(self._graph, turn)
        if turn.resumes:
            await thread.claim_pause()
            graph_input, denied = (await Pause.of(thread)).resume(turn.answers)
        else:
            graph_input = await from_turn(self._to_input, turn)
            graph_input, denied = await reopen(thread, graph_input, turn.closing_note), set()

        watch = _Watch()
        config = merge_configs(
            options, thread.start, {"callbacks": [watch], "configurable": {DENIED_CALLS: denied}}
        )
        config["recursion_limit"] = (options or {}).get("recursion_limit", self._max_steps)
        stream = thread.graph.astream(
            graph_input,
            config,
            context=context,
            stream_mode=["messages", "tools", "custom", "updates", "values"],
            output_keys=thread.graph.output_channels,
            subgraphs=True,
            # "exit" would forget a finished sub-agent, and run it again after a later pause.
            durability="sync",
        )
        output, interrupted = None, False
        try:
            async with aclosing(cast(AsyncGenerator[Any, None], stream)) as parts:
                async for part in parts:
                    match part:
                        case _, "messages", (AIMessageChunk() as chunk, metadata):
                            # What a model writes inside a tool is that tool's business.
                            if "lc_tool_call_id" not in metadata and (text := chunk.text):
                                yield Delta(str(text))
                        case _, "tools", {"event": "tool-started", "tool_name": tool}:
                            yield Progress.using(tool)
                        case _, "custom", str(note):
                            yield Progress(note)
                        case (), "updates", {"__interrupt__": _}:
                            interrupted = True
                        case (), "values", values:
                            output = values
        except BaseException as error:
            if turn.resumes or watch.tool_started or isinstance(error, AuthRequired):
                thread.save()
            else:
                # The model may have refused the input, and would in every later turn.
                await thread.undo()
            raise

        if interrupted and (pause := await Pause.of(thread)).requests:
            thread.save(paused_at=pause.checkpoint_id)
            yield Paused(pause.requests)
        else:
            thread.save(finished=True)
            yield _as_answer(self._to_answer(output))


class _Watch(BaseCallbackHandler):
    """Sees into the run while the graph's own stream is silent."""

    run_inline = ignore_chain = ignore_chat_model = True

    def __init__(self) -> None:
        self.tool_started = False
        self._task = asyncio.current_task()

    def on_tool_start(self, *args: Any, **kwargs: Any) -> None:
        self.tool_started = True

    def on_llm_new_token(self, *args: Any, **kwargs: Any) -> None:
        # Cancelling does not reach a model in a sync node's thread. On Python 3.11 it is also
        # lost if a chunk arrives at the same moment, in the wait_for that ChatOpenAI uses.
        if self._task and self._task.cancelling():
            raise asyncio.CancelledError


def _as_answer(result: Any) -> Answer:
    if isinstance(result, Answer):
        return result
    return Answer(result) if isinstance(result, str) else Answer(data=result)


def _widen_thread_pool(loop: asyncio.AbstractEventLoop) -> None:
    """LangGraph runs sync nodes and tools in the loop's own pool, which a few slow ones fill."""
    if loop not in _widened_loops:
        _widened_loops.add(loop)
        loop.set_default_executor(ThreadPoolExecutor(max_workers=1000, thread_name_prefix="any2a"))


def _check_graph(agent: object) -> None:
    if isinstance(agent, StateGraph):
        raise TypeError(
            "any2a needs a compiled graph, but got a StateGraph. Pass graph.compile() instead."
        )
    if not isinstance(agent, Pregel):
        raise TypeError(
            f"any2a needs a graph that runs in this process, but got a {type(agent).__name__}. "
            "Pass the result of create_agent(), StateGraph.compile() or @entrypoint."
        )


def _check_functions(**options: object) -> None:
    for name, option in options.items():
        if option is not None and not callable(option):
            raise TypeError(
                f"{name}= takes a function, but got a {type(option).__name__}. "
                f"For a fixed value, pass {name}=lambda _: value."
            )


def _owners_saver(agent: Graph, given: object) -> BaseCheckpointSaver[Any] | None:
    saver = agent.checkpointer if given is None else given
    if saver is None or isinstance(saver, bool):
        return None
    if getattr(type(saver), "aget_tuple", None) in (None, BaseCheckpointSaver.aget_tuple):
        raise TypeError(
            f"any2a needs an async checkpointer, but got a {type(saver).__name__}. Pass an open "
            "one, such as an AsyncPostgresSaver, or checkpointer=False to use any2a's store."
        )
    return cast(BaseCheckpointSaver[Any], saver)
