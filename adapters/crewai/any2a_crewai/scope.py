"""One turn of CrewAI, which runs in a thread of its own since it blocks its event loop."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, TypeVar

from crewai.agent.spreadsheet_inputs import no_spreadsheet_urls
from crewai.core.providers.human_input import HumanInputProvider, set_provider
from crewai.events.listeners.tracing.utils import set_suppress_tracing_messages
from crewai.events.stream_context import add_stream_sink
from crewai.events.types.llm_events import LLMCallCompletedEvent
from crewai.hooks.dispatch import HookAborted
from crewai.types.usage_metrics import UsageMetrics

from any2a.adapter import (
    Emit,
    Failed,
    Paused,
    Question,
    ToolErrors,
    ToolGate,
    Turn,
    Usage,
    contained,
    in_thread,
)
from any2a_crewai.calls import running_call
from any2a_crewai.run import AgentRun, Stopped
from any2a_crewai.state import Conversation

T = TypeVar("T")

current_scope: ContextVar["Scope | None"] = ContextVar("any2a_crewai_scope", default=None)


class Scope(HumanInputProvider):
    """Owns the agents' runs in one turn, and stops them all when one pauses or fails.

    It is also CrewAI's human input provider, which each executor calls before its first request.
    """

    def __init__(self, turn: Turn, emit: Emit, tool_errors: ToolErrors) -> None:
        self.turn, self.emit, self._tool_errors = turn, emit, tool_errors
        self.reviews: list[Question] = []
        self.flow: object = None
        self.undo = ExitStack()
        self._loop = asyncio.get_running_loop()
        self._runs: dict[int, AgentRun] = {}
        self._gates: list[ToolGate] = []
        self._waits: set[Future[Any]] = set()
        self._error: BaseException | None = None
        # For agents that the owner's own code runs. Nothing could bring one back from a pause.
        self._unkept = ToolGate(turn, emit, Conversation(), tool_errors=tool_errors)

    def add_run(self, of: object, conversation: Conversation, **options: Any) -> AgentRun:
        """Keep the work of an agent or a task in `conversation`."""
        gate = ToolGate(self.turn, self.emit, conversation, tool_errors=self._tool_errors)
        self._gates.append(gate)
        run = self._runs[id(of)] = AgentRun(self, conversation, gate, **options)
        return run

    async def run(self, kickoff: Callable[[], T]) -> T | Paused:
        result: Any = None
        try:
            result = await in_thread(self._enter, kickoff)
        except Stopped:
            pass
        finally:
            error, self._error = self._error, self._error or asyncio.CancelledError()
            for wait in list(self._waits):
                wait.cancel()
        if error:
            raise error
        if self._unkept.outcome():
            raise Failed(
                "A tool needs a person's answer, but its agent runs inside a flow or a tool, where "
                "it cannot wait. It did not run."
            )
        pauses = filter(None, [gate.outcome() for gate in self._gates])
        requests = [*(request for pause in pauses for request in pause.requests), *self.reviews]
        return Paused(requests) if requests else result

    def _enter(self, kickoff: Callable[[], T]) -> T:
        current_scope.set(self)
        running_call.set(None)
        set_provider(self)
        add_stream_sink(self._count)
        set_suppress_tracing_messages(True)  # Its offer to share a trace reads standard input.
        with self.undo, no_spreadsheet_urls():  # It would download what a caller links to.
            return kickoff()

    def _count(self, source: object, event: object) -> None:
        if isinstance(event, LLMCallCompletedEvent):
            spent = UsageMetrics.from_provider_dict(event.usage) or UsageMetrics()
            self.turn.add_usage(Usage(spent.prompt_tokens, spent.completion_tokens, requests=1))

    def end(self, error: BaseException) -> HookAborted:
        """End the turn with `error`, whatever CrewAI makes of the exception that this gives."""
        if not isinstance(error, Stopped):
            self._error = self._error or error
        return Stopped()

    def check(self, gate: ToolGate) -> None:
        """Stop the run that has `gate`. One that could not go on later outlasts others' pauses."""
        if self._error or self._unkept.stopped:
            raise Stopped
        if gate is not self._unkept and (self.reviews or any(g.stopped for g in self._gates)):
            raise Stopped

    def on_loop(self, work: Coroutine[Any, Any, T]) -> T:
        """Wait in a worker thread for work on the server's loop, where it ends with the turn."""

        async def contain() -> T:
            with contained():
                return await work

        self._waits.add(wait := asyncio.run_coroutine_threadsafe(contain(), self._loop))
        if self._error:
            wait.cancel()
        try:
            return wait.result()
        except CancelledError:
            raise Stopped from None
        finally:
            self._waits.discard(wait)

    def _run_of(self, executor: Any) -> AgentRun:
        if call := running_call.get():
            if call.delegated and executor.agent in getattr(call.tool, "agents", ()):
                return AgentRun(self, *call.delegated)
        elif run := self._runs.get(id(executor.task or executor.agent)):
            return run
        return AgentRun(self, Conversation(), self._unkept)

    def setup_messages(self, context: Any) -> bool:
        return False

    def post_setup_messages(self, context: Any) -> None:
        self._run_of(context).attach(context)

    def handle_feedback(self, formatted_answer: Any, context: Any) -> Any:
        if not (run := self._runs.get(id(context.task))):
            raise self.end(Failed("A task with human_input cannot wait inside a flow or a tool."))
        run.review(formatted_answer.text)
        return formatted_answer

    async def handle_feedback_async(self, formatted_answer: Any, context: Any) -> Any:
        return self.handle_feedback(formatted_answer, context)
