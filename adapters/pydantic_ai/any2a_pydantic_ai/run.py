"""One turn of a Pydantic AI agent."""

from collections.abc import AsyncIterable, Callable, Iterator
from dataclasses import replace
from typing import Any

from pydantic_ai import (
    AgentStreamEvent,
    Conversation,
    DeferredToolRequests,
    DeferredToolRequestsEvent,
    DeferredToolResultsEvent,
    FunctionToolCallEvent,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    RunContext,
    TextPart,
    TextPartDelta,
    ToolApproved,
    UsageLimits,
    UserError,
    capture_run_conversation,
)
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import ProcessEventStream

from any2a.adapter import Answer, AuthRequired, Delta, Event, Paused, Progress, Turn
from any2a_pydantic_ai import content, pauses, state
from any2a_pydantic_ai.calls import ToolThreads


class Run:
    def __init__(self, turn: Turn, emit: Callable[[Event], None]) -> None:
        self._turn = turn
        self._emit = emit
        self._waiting: DeferredToolRequests | None = None

    async def finish(
        self, agent: AbstractAgent[Any, Any], deps: Any, usage_limits: UsageLimits | None
    ) -> Answer | Paused:
        turn, before = self._turn, state.load(self._turn)
        results = pauses.results(before, turn) if turn.resumes else None
        output_type = pauses.output_type(agent)
        # If the output type cannot be widened, only the events tell of a pause.
        watches = turn.streamed or output_type is None
        # Watching a run's events would displace the agent's own handler.
        own = agent.event_stream_handler if watches else None
        threads = AbstractAgent.using_thread_executor(ToolThreads())
        with threads, capture_run_conversation() as captured:
            try:
                result = await agent.run(
                    None if turn.resumes else content.user_message(turn),
                    conversation=before,
                    deferred_tool_results=results,
                    output_type=output_type,
                    deps=deps,
                    user_id=turn.caller,
                    usage_limits=usage_limits,
                    event_stream_handler=self._watch if watches else None,
                    capabilities=[ProcessEventStream(own)] if own else None,
                    infer_name=False,
                )
            except BaseException as error:
                after = captured.conversation or before
                if self._waiting and isinstance(error, UserError):
                    self._keep(replace(after, deferred_tool_requests=self._waiting), before)
                    return pauses.paused(self._waiting)
                if _last_said(after) == _last_said(before):
                    if isinstance(error, AuthRequired) and not turn.resumes:
                        raise  # With nothing saved, the request is given again after the sign-in.
                    # The model may have refused the input, and would in every later turn.
                    after = state.without_results(after, results.calls) if results else before
                self._keep(after, before)
                raise
        self._keep(result.conversation, before)
        if isinstance(result.output, DeferredToolRequests):
            return pauses.paused(result.output)
        return content.answer_of(turn, result)

    def _keep(self, after: Conversation, before: Conversation) -> None:
        state.save(self._turn, after)
        content.attach_tool_files(self._turn, after, before)

    async def _watch(self, ctx: RunContext[Any], events: AsyncIterable[AgentStreamEvent]) -> None:
        async for native in events:
            for event in self._read(ctx, native):
                self._emit(event)

    def _read(self, ctx: RunContext[Any], event: AgentStreamEvent) -> Iterator[Delta | Progress]:
        match event:
            case (
                PartStartEvent(part=TextPart(content=text))
                | PartDeltaEvent(delta=TextPartDelta(content_delta=text))
            ) if text:
                yield Delta(text)
            case FunctionToolCallEvent(part=call, args_valid=True):
                tool = ctx.tools.get(call.tool_name)
                if not (tool and tool.defer) or call.tool_call_id in self._turn.answers:
                    yield Progress.using(call.tool_name)
            case DeferredToolRequestsEvent(requests=requests):
                self._waiting = requests
            case DeferredToolResultsEvent(results=results) if self._waiting:
                # The agent's own handler has answered some calls.
                answers = results.to_tool_call_results()
                for call in self._waiting.approvals:
                    if isinstance(answers.get(call.tool_call_id), ToolApproved):
                        yield Progress.using(call.tool_name)
                self._waiting = self._waiting.remaining(results)


def _last_said(conversation: Conversation) -> object:
    """When the model last said anything. A request that failed leaves an empty response."""
    messages = reversed(conversation.messages)
    return next((m.timestamp for m in messages if isinstance(m, ModelResponse) and m.parts), None)
