"""One run of a graph."""

from asyncio import CancelledError
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.types import StreamMode

from any2a.adapter import AuthRequired, Delta, Emit, Progress, Turn, contained_tasks
from any2a_langchain.threads import enough_threads
from any2a_langchain.watch import explain_cut_off
from any2a_langgraph.calls import Calls
from any2a_langgraph.content import has_same_response
from any2a_langgraph.durable import Steps
from any2a_langgraph.handover import REMOTE_TEXT
from any2a_langgraph.state import Thread
from any2a_langgraph.streaming import GraphWatch, Speakers


class GraphRun:
    """Owns a run's output. On failure, it leaves a state that the next turn can go on from."""

    def __init__(self, turn: Turn, thread: Thread, speakers: Speakers, emit: Emit) -> None:
        self.output: Any = None
        self.interrupted = False
        self._calls = Calls(turn, thread)
        self.watch = GraphWatch(turn, emit, speakers, self._calls)
        self._turn, self._thread, self._speakers, self._emit = turn, thread, speakers, emit
        self._first: Any = None

    async def to_end(self, graph_input: Any, options: RunnableConfig, context: Any) -> None:
        turn, thread, watch, calls = self._turn, self._thread, self.watch, self._calls
        callbacks = [watch, *(Steps(calls).handlers if turn.durable else ())]
        config = merge_configs(options, thread.start, {"callbacks": callbacks})
        config["recursion_limit"] = options["recursion_limit"]  # Merging drops LangChain's default.
        try:
            with calls.running(), contained_tasks(), enough_threads(), explain_cut_off():
                await self._stream(graph_input, config, context)
        except BaseException as error:
            # A turn that is handed over ends in cancellation, and needs the owner's checkpoints.
            may_move = calls.stored and isinstance(error, CancelledError)
            goes_on = turn.resumes or turn.recovers or may_move
            if goes_on or watch.tool_started or isinstance(error, AuthRequired):
                has_blanks = thread.record.has_blanks or watch.saw_blank
                thread.save(refused=watch.refused, has_blanks=has_blanks)
            else:
                # The model may have refused the input, and would in every later turn.
                await thread.undo(refused=watch.refused)
            if (clearer := watch.explain(error)) is error:
                raise
            raise clearer from error
        thread.record.has_blanks |= watch.saw_blank
        self._drop_old_response()

    async def _stream(self, graph_input: Any, config: RunnableConfig, context: Any) -> None:
        graph = self._thread.graph
        modes: list[StreamMode] = ["custom", "updates", "values"]
        if self._turn.streamed and self._speakers.exist:
            modes.append("messages")  # This makes models stream. The watch passes their text on.
        stream = graph.astream(
            graph_input,
            config,
            context=context,
            stream_mode=modes,
            output_keys=graph.output_channels,
            subgraphs=True,
            # "exit" would forget a finished sub-agent, and run it again after a later pause.
            durability="sync" if self._turn.durable else "async",
        )
        async with aclosing(cast(AsyncGenerator[Any, None], stream)) as parts:
            async for part in parts:
                match part:
                    case _, "custom", str(note):
                        self._emit(Progress(note))
                    case _, "custom", {"path": path, **written} if REMOTE_TEXT in written:
                        if self._speakers.include(path, False, frozenset()):
                            self._emit(Delta(str(written[REMOTE_TEXT])))
                    case (), "updates", {"__interrupt__": _}:
                        self.interrupted = True
                    case (), "values", values:
                        if self._first is None:
                            self._first = self.output
                        self.output = values

    def _drop_old_response(self) -> None:
        record = self._thread.record
        if self._first is None:
            # With no earlier value, this is an entrypoint's result, or the state before a pause.
            record.old_response &= self.interrupted
        elif record.old_response and has_same_response(self.output, self._first):
            self.output = {**self.output, "structured_response": None}
        else:
            record.old_response = False
