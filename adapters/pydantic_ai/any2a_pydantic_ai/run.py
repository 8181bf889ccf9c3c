"""One turn of a Pydantic AI agent."""

from collections.abc import AsyncGenerator, Collection, Iterator
from dataclasses import replace
from typing import Any

from pydantic_ai import (
    DeferredToolRequests,
    DeferredToolRequestsEvent,
    DeferredToolResultsEvent,
    FunctionToolCallEvent,
    FunctionToolResultEvent,
    PartDeltaEvent,
    PartStartEvent,
    RunContext,
    TextPart,
    TextPartDelta,
    ToolApproved,
    ToolDefinition,
    UsageLimits,
    UserError,
    capture_run_conversation,
)
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, ProcessEventStream

from any2a.adapter import Delta, Event, Progress, Turn
from any2a_pydantic_ai import content, pauses, state
from any2a_pydantic_ai.calls import ToolThreads


class Run(AbstractCapability[Any]):
    """As a capability of the run, it learns which tools pause when called."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._model_spoke = False
        self._waiting: DeferredToolRequests | None = None
        self._gated: Collection[str] = ()

    async def events(
        self, agent: AbstractAgent[Any, Any], deps: Any, usage_limits: UsageLimits | None
    ) -> AsyncGenerator[Event, None]:
        turn, before = self._turn, state.load(self._turn)
        results = pauses.results(before, turn) if turn.resumes else None
        # Streaming a run's events would displace the agent's own handler.
        handler = agent.event_stream_handler
        run = agent.run_stream_events(
            None if turn.resumes else content.user_message(turn),
            conversation=before,
            deferred_tool_results=results,
            output_type=pauses.output_type(agent),
            deps=deps,
            user_id=turn.caller,
            usage_limits=usage_limits,
            capabilities=[self, ProcessEventStream(handler)] if handler else [self],
            infer_name=False,
        )
        threads = AbstractAgent.using_thread_executor(ToolThreads())
        with threads, capture_run_conversation() as captured:
            try:
                async with run as stream:
                    async for native in stream:
                        for event in self._read(native):
                            yield event
            except BaseException as error:
                after = captured.conversation or before
                # This is how an agent pauses if its output type could not be widened.
                if self._waiting and isinstance(error, UserError):
                    state.save(turn, replace(after, deferred_tool_requests=self._waiting))
                    yield pauses.paused(self._waiting)
                    return
                if not self._model_spoke:
                    # The model may have refused the input, and would in every later turn.
                    after = state.without_results(after, results.calls) if results else before
                state.save(turn, after)
                raise
        assert stream.result is not None
        state.save(turn, stream.result.conversation)
        if isinstance(stream.result.output, DeferredToolRequests):
            yield pauses.paused(stream.result.output)
        else:
            yield content.answer_of(turn, stream.result)

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        self._gated = {tool.name for tool in tool_defs if tool.defer}
        return tool_defs

    def _read(self, event: object) -> Iterator[Delta | Progress]:
        self._model_spoke |= isinstance(event, PartStartEvent)
        match event:
            case (
                PartStartEvent(part=TextPart(content=text))
                | PartDeltaEvent(delta=TextPartDelta(content_delta=text))
            ) if text:
                yield Delta(text)
            case FunctionToolCallEvent(part=call, args_valid=True):
                if call.tool_name not in self._gated or call.tool_call_id in self._turn.answers:
                    yield Progress.using(call.tool_name)
            case FunctionToolResultEvent(part=part) if part.ui_visibility in (None, "public"):
                content.attach(self._turn, part.files)
            case DeferredToolRequestsEvent(requests=requests):
                self._waiting = requests
            case DeferredToolResultsEvent(results=results) if self._waiting:
                # The agent's own handler has answered some calls.
                answers = results.to_tool_call_results()
                for call in self._waiting.approvals:
                    if isinstance(answers.get(call.tool_call_id), ToolApproved):
                        yield Progress.using(call.tool_name)
                self._waiting = self._waiting.remaining(results)
