"""The adapter for LangGraph."""

import logging
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Literal
from uuid import uuid4

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore

from any2a.adapter import (
    Adapter,
    AgentChanged,
    Answer,
    AuthRequired,
    Emit,
    Event,
    Paused,
    PerTurn,
    Profile,
    Tool,
    Turn,
    as_events,
    as_result,
    per_turn,
)
from any2a_langchain.messages import MEDIA_TYPES, answers_as_input
from any2a_langgraph import content
from any2a_langgraph.calls import SEES_CALLS, with_separate_calls
from any2a_langgraph.durable import can_resume
from any2a_langgraph.handover import received
from any2a_langgraph.history import after_message, ends_on_call, last_message_id, reopen
from any2a_langgraph.pauses import Pause
from any2a_langgraph.run import GraphRun
from any2a_langgraph.runtime import callers_store, default_context
from any2a_langgraph.state import Thread
from any2a_langgraph.streaming import Speakers
from any2a_langgraph.structure import Graph, tools_in

log = logging.getLogger("any2a")

_MAX_STEPS = 500
_CREATE_AGENT_STEPS = 9_999  # What create_agent sets when its user has chosen no limit.


class LangGraphAdapter(Adapter):
    """Serves a compiled graph: a `StateGraph`, `create_agent` or an `@entrypoint`.

    Args:
        to_input: Makes the graph's input from the turn. Not needed if it takes `messages`.
        to_answer: Makes text, data, an `Answer` or a `Question` from what `invoke` would return.
        context: Makes the run's `context` from the turn. By default, the schema's defaults.
        config: Makes the run's `RunnableConfig` from the turn. Its `thread_id` is ignored.
        checkpointer: Holds the conversations, in place of the graph's own. With neither, or with
            `False`, any2a's store holds them.
        store: Is `runtime.store`, in place of the graph's own. With neither, each caller has one
            in this process's memory.
        media_types: The files to accept besides text. By default images and PDFs for a graph
            that takes `messages` with no `to_input`, and otherwise none.
        stream_nodes: The nodes whose models write the answer. By default, those after which
            nothing can change it.
        send_files: Whether the files that a deep agent writes to its state go to the caller.
    """

    state_format = "langgraph/2"
    older_state_formats = ("langgraph/1",)

    def __init__(
        self,
        agent: Graph,
        *,
        to_input: PerTurn[Any] | None = None,
        to_answer: Callable[[Any], Any] | None = None,
        context: PerTurn[Any] | None = None,
        config: PerTurn[RunnableConfig] | None = None,
        checkpointer: BaseCheckpointSaver[Any] | Literal[False] | None = None,
        store: BaseStore | None = None,
        media_types: Sequence[str] | None = None,
        stream_nodes: Collection[str] | None = None,
        send_files: bool = False,
    ) -> None:
        _check_graph(agent)
        if isinstance(media_types, str):
            raise TypeError(f"media_types= takes a list. Pass [{media_types!r}].")
        if not isinstance(store, BaseStore | None):
            raise TypeError(
                f"store= takes an open LangGraph store, but got {type(store).__name__}. The "
                "address of any2a's own store goes to to_a2a()."
            )
        if send_files and "files" not in agent.output_channels:
            raise ValueError("send_files= needs a graph with `files` in its output: a deep agent.")
        to_input = to_input or content.default_to_input(agent)
        self._to_input = per_turn("to_input", to_input)
        self._to_answer = per_turn("to_answer", to_answer or content.default_to_answer(agent))
        self._sends_artifacts = to_answer is None
        self._needs_start = to_answer is None and to_input is not content.to_messages
        self._send_files = send_files
        self._context = per_turn("context", context or default_context(agent))
        self._config = per_turn("config", config)
        self._agent = agent
        self._graph = with_separate_calls(agent)
        self._graph.checkpointer = _owners_saver(agent, checkpointer)
        self._store = agent.store if store is None else store
        if media_types is None:
            media_types = MEDIA_TYPES if to_input is content.to_messages else ()
        self._media_types = media_types
        ends_in_text = to_answer is None and content.answers_with_messages(agent)
        self._speakers = Speakers(agent, stream_nodes, by_default=ends_in_text)
        steps = (agent.config or {}).get("recursion_limit", _CREATE_AGENT_STEPS)
        self._max_steps = _MAX_STEPS if steps == _CREATE_AGENT_STEPS else steps

    @classmethod
    def serves(cls, candidate: object) -> bool:
        return isinstance(candidate, Pregel)

    async def describe(self) -> Profile:
        agent = self._agent
        if not SEES_CALLS:
            log.warning(
                "any2a cannot see single tool calls in this version of LangGraph. So durable=True "
                "is refused, and a ToolNode pauses and restarts as a whole. Upgrade any2a."
            )
        return Profile(
            name=None if agent.name == "LangGraph" else agent.name,
            description=(agent.config or {}).get("metadata", {}).get("description"),
            tools=[Tool(tool.name, tool.description) for tool in tools_in(agent)],
            media_types=self._media_types,
            resumable=can_resume(agent),
        )

    def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        return as_events(partial(self._take_turn, turn))

    async def _take_turn(self, turn: Turn, emit: Emit) -> Answer | Paused:
        context = await self._context(turn)
        config: RunnableConfig = {"recursion_limit": self._max_steps}
        config.update(await self._config(turn) or {})
        thread = await Thread.open(self._graph, turn)
        if turn.resumes and thread.before.asked:
            graph_input = await self._new_input(answers_as_input(turn), thread)
        elif turn.resumes or turn.recovers:
            pause, answers = await _open_pause(turn, thread), turn.answers if turn.resumes else {}
            if not pause.is_decided(answers):
                cut_short = [*turn.interrupted, *(thread.record.interrupted or ())]
                return _paused(thread, pause, interrupted=cut_short)
            graph_input = pause.resume(answers)
        else:
            graph_input = await self._new_input(turn, thread)

        run = GraphRun(turn, thread, self._speakers, emit)
        with callers_store(turn) if self._store is None else nullcontext(self._store) as store:
            thread.graph.store = store
            try:
                await run.to_end(graph_input, config, context)
            except AuthRequired:
                # The answer after the sign-in looks no further back than the caller's last message.
                for file in content.files_so_far(run.output) if self._sends_artifacts else ():
                    turn.attach(file)
                raise
        if run.interrupted and (pause := await Pause.of(thread)).requests:
            return _paused(thread, pause)
        return await self._finish(turn, thread, run)

    async def _new_input(self, turn: Turn, thread: Thread) -> Any:
        thread.begin_anew()
        thread.record.received = received(turn)
        if self._needs_start:
            thread.record.last_old_message = await last_message_id(thread)
        return await reopen(thread, await self._to_input(turn), turn.closing_note)

    async def _finish(self, turn: Turn, thread: Thread, run: GraphRun) -> Answer | Paused:
        try:
            if self._send_files:
                files, digests = content.written_files(run.output, thread.record.sent_files)
                thread.record.sent_files = digests
                for file in files:
                    turn.attach(file)
            thread.record.has_blanks |= ends_on_call(run.output)
            output = after_message(run.output, thread.record.last_old_message)
            result = as_result(await self._to_answer(output))
            thread.record.asked = isinstance(result, Paused)
        finally:
            thread.save(finished=True, received={})
        if isinstance(result, Answer) and run.watch.was_cut_off(result):
            return replace(result, truncated=True)
        return result


async def _open_pause(turn: Turn, thread: Thread) -> Pause:
    if not turn.recovers:
        await thread.claim_pause()
    pause = await Pause.of(thread, cut_short=turn.recovers or thread.record.interrupted is not None)
    # Only the owner's checkpointer can be ahead of the turn, and so at the graph's end.
    if thread.in_own_store and not pause.has_tasks:
        raise AgentChanged
    pause.check_unchanged(turn)
    return pause


def _paused(thread: Thread, pause: Pause, interrupted: list[str] | None = None) -> Paused:
    where = {"paused_at": pause.checkpoint_id, "pause_id": str(uuid4()), "gates": pause.gates}
    thread.save(**where, interrupted=interrupted)
    return Paused(pause.requests)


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
