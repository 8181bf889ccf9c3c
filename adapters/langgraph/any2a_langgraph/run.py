"""One turn on a graph."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessageChunk
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs

from any2a.adapter import AuthRequired, Delta, Progress, Turn
from any2a_langgraph.calls import DENIED_CALLS
from any2a_langgraph.content import has_same_response
from any2a_langgraph.state import Thread


class Run(BaseCallbackHandler):
    """As a callback handler, it sees into the run while the graph's own stream is silent."""

    run_inline = ignore_chain = ignore_chat_model = True

    def __init__(self, turn: Turn, thread: Thread) -> None:
        self.output: Any = None
        self.interrupted = False
        self.old_response = thread.old_response or not turn.resumes
        """Whether the state's `structured_response`, if any, answers an earlier message."""
        self._turn, self._thread = turn, thread
        self._tool_started = False
        self._task = asyncio.current_task()

    async def events(
        self, graph_input: Any, options: RunnableConfig, context: Any, denied: set[str | None]
    ) -> AsyncGenerator[Delta | Progress, None]:
        thread = self._thread
        config = merge_configs(
            options, thread.start, {"callbacks": [self], "configurable": {DENIED_CALLS: denied}}
        )
        config["recursion_limit"] = options["recursion_limit"]  # Merging drops LangChain's default.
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
        first = None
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
                            self.interrupted = True
                        case (), "values", values:
                            if first is None:
                                first = self.output
                            self.output = values
        except BaseException as error:
            if self._turn.resumes or self._tool_started or isinstance(error, AuthRequired):
                thread.save()
            else:
                # The model may have refused the input, and would in every later turn.
                await thread.undo()
            raise
        if first is None:
            # With no earlier value, this is an entrypoint's result, or the state before a pause.
            self.old_response &= self.interrupted
        elif self.old_response and has_same_response(self.output, first):
            self.output = {**self.output, "structured_response": None}
        else:
            self.old_response = False

    def on_tool_start(self, *args: Any, **kwargs: Any) -> None:
        self._tool_started = True

    def on_llm_new_token(self, *args: Any, **kwargs: Any) -> None:
        # Cancelling does not reach a model in a sync node's thread. On Python 3.11 it is also
        # lost if a chunk arrives at the same moment, in the wait_for that ChatOpenAI uses.
        if self._task and self._task.cancelling():
            raise asyncio.CancelledError
