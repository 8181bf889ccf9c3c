"""The adapter for LangGraph."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from typing import Any, Literal

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from any2a.adapter import (
    Adapter,
    AuthRequired,
    Event,
    Paused,
    PerTurn,
    Profile,
    Turn,
    as_answer,
    per_turn,
)
from any2a_langgraph import content
from any2a_langgraph.calls import Graph, widen_thread_pool, with_separate_calls
from any2a_langgraph.pauses import Pause, reopen
from any2a_langgraph.profile import describe
from any2a_langgraph.run import Run
from any2a_langgraph.state import Thread

_MAX_STEPS = 500
_CREATE_AGENT_STEPS = 9_999  # What create_agent sets when its user has chosen no limit.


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
        if isinstance(media_types, str):
            raise TypeError(f"media_types= takes a list. Pass [{media_types!r}].")
        to_input = to_input or content.default_to_input(agent)
        self._to_input = per_turn("to_input", to_input)
        self._to_answer = per_turn("to_answer", to_answer or content.default_to_answer(agent))
        self._sends_files = to_answer is None
        self._context = per_turn("context", context)
        self._config = per_turn("config", config)
        self._agent = agent
        self._graph = with_separate_calls(agent)
        self._graph.checkpointer = _owners_saver(agent, checkpointer)
        if media_types is None:
            media_types = content.MEDIA_TYPES if to_input is content.to_messages else ()
        self._media_types = media_types
        steps = (agent.config or {}).get("recursion_limit", _CREATE_AGENT_STEPS)
        self._max_steps = _MAX_STEPS if steps == _CREATE_AGENT_STEPS else steps

    @classmethod
    def serves(cls, candidate: object) -> bool:
        return isinstance(candidate, Pregel)

    async def describe(self) -> Profile:
        widen_thread_pool()
        return describe(self._agent, self._media_types)

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        context = await self._context(turn)
        config: RunnableConfig = {"recursion_limit": self._max_steps}
        config.update(await self._config(turn) or {})
        thread = await Thread.open(self._graph, turn)
        if turn.resumes:
            await thread.claim_pause()
            graph_input, denied = (await Pause.of(thread)).resume(turn.answers)
        else:
            graph_input = await reopen(thread, await self._to_input(turn), turn.closing_note)
            denied = set()

        run = Run(turn, thread)
        try:
            async with aclosing(run.events(graph_input, config, context, denied)) as events:
                async for event in events:
                    yield event
        except AuthRequired:
            # The answer after the sign-in looks no further back than the caller's last message.
            for file in content.files_so_far(run.output) if self._sends_files else ():
                turn.attach(file)
            raise
        if run.interrupted and (pause := await Pause.of(thread)).requests:
            thread.save(paused_at=pause.checkpoint_id, old_response=run.old_response)
            yield Paused(pause.requests)
        else:
            thread.save(finished=True)
            yield as_answer(await self._to_answer(run.output))


def _check_graph(agent: object) -> None:
    if isinstance(agent, StateGraph):
        raise TypeError("any2a needs a compiled graph, but got StateGraph. Pass graph.compile().")
    if not isinstance(agent, Pregel):
        raise TypeError(
            f"any2a needs a graph that runs in this process, but got {type(agent).__name__}. "
            "Pass the result of create_agent(), StateGraph.compile() or @entrypoint."
        )


def _owners_saver(agent: Graph, given: object) -> BaseCheckpointSaver[Any] | None:
    saver = agent.checkpointer if given is None else given
    if saver is None or isinstance(saver, bool):
        return None
    if not isinstance(saver, BaseCheckpointSaver):
        raise TypeError(
            f"checkpointer= takes an open checkpointer, but got {type(saver).__name__}. Pass one, "
            "such as a PostgresSaver inside its `with`, or False to use any2a's store."
        )
    return saver
