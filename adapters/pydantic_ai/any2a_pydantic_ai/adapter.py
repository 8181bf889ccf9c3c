"""Runs a Pydantic AI agent, one turn at a time."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from inspect import formatannotation
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from pydantic_ai import (
    AgentRunResult,
    AgentRunResultEvent,
    BinaryContent,
    DeferredToolRequests,
    DeferredToolRequestsEvent,
    DeferredToolResultsEvent,
    FunctionToolResultEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    UsageLimits,
    UserError,
    capture_run_conversation,
)
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, ProcessEventStream

from any2a.adapter import (
    Adapter,
    Answer,
    Delta,
    Event,
    PerTurn,
    Profile,
    Progress,
    Turn,
    from_turn,
)
from any2a_pydantic_ai import files, pauses, profile, state
from any2a_pydantic_ai.tools import AnnounceTools, ToolStarted, ToolThreads, close_mcp


class PydanticAIAdapter(Adapter):
    """Serves an `Agent` or any of its wrappers.

    `deps` makes the agent's dependencies for each turn. `usage_limits` bounds each turn.
    """

    state_format = "pydantic-ai/1"

    def __init__(
        self,
        agent: AbstractAgent[Any, Any],
        *,
        deps: PerTurn[Any] | None = None,
        usage_limits: UsageLimits | None = None,
    ) -> None:
        if not isinstance(agent, AbstractAgent):
            raise TypeError(
                f"PydanticAIAdapter needs a Pydantic AI agent, but got {type(agent).__name__}. "
                "Pass an Agent(...), or a wrapper of one."
            )
        if deps is None and _needs_deps(agent):
            raise ValueError(
                f"This agent needs deps of type {formatannotation(agent.deps_type)}. "
                "Pass PydanticAIAdapter(agent, deps=lambda turn: ...) in its place."
            )
        if deps is not None and not callable(deps):
            raise TypeError(
                f"deps must be a function of the turn, but got {type(deps).__name__}. "
                "Pass deps=lambda turn: my_deps."
            )
        self._agent = agent
        self._deps = deps
        self._usage_limits = usage_limits
        self._capabilities: list[AbstractCapability[Any]] = [AnnounceTools()]
        if agent.event_stream_handler:
            # Streaming a run's events would otherwise displace the owner's handler.
            self._capabilities.append(ProcessEventStream(agent.event_stream_handler))

    async def describe(self) -> Profile:
        return await profile.describe(self._agent)

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        before = state.load(turn)
        run = self._agent.run_stream_events(
            None if turn.resumes else files.prompt(turn),
            conversation=before,
            deferred_tool_results=pauses.results(before, turn) if turn.resumes else None,
            output_type=pauses.output_type(self._agent),
            deps=await from_turn(self._deps, turn),
            user_id=turn.caller,
            usage_limits=self._usage_limits,
            capabilities=self._capabilities,
            infer_name=False,
        )
        input_taken = turn.resumes
        waiting: DeferredToolRequests | None = None
        result: AgentRunResult[Any] | None = None

        with (
            capture_run_conversation() as captured,
            AbstractAgent.using_thread_executor(ToolThreads()),
        ):
            try:
                async with run as events:
                    async for event in events:
                        input_taken = input_taken or isinstance(event, PartStartEvent)
                        match event:
                            case (
                                PartStartEvent(part=TextPart(content=text))
                                | PartDeltaEvent(delta=TextPartDelta(content_delta=text))
                            ) if text:
                                yield Delta(text)
                            case ToolStarted(tool=tool):
                                yield Progress.using(tool)
                            case FunctionToolResultEvent(part=part):
                                if part.ui_visibility in (None, "public"):
                                    files.attach(turn, part.files)
                            case DeferredToolRequestsEvent(requests=requests):
                                waiting = requests
                            case DeferredToolResultsEvent(results=results) if waiting:
                                waiting = waiting.remaining(results)
                            case AgentRunResultEvent():
                                result = event.result
            except BaseException as error:
                # Input that the model refused would fail every later turn too.
                after = captured.conversation if input_taken else None
                # This is how an agent pauses if its output type could not be widened.
                if after and waiting and isinstance(error, UserError):
                    state.save(turn, replace(after, deferred_tool_requests=waiting))
                    yield pauses.paused(waiting)
                    return
                state.save(turn, after or before)
                raise

        assert result is not None
        state.save(turn, result.conversation)
        yield _outcome(turn, result)

    async def aclose(self) -> None:
        await close_mcp(self._agent.toolsets)


def _needs_deps(agent: AbstractAgent[Any, Any]) -> bool:
    declared: Any = agent.deps_type
    choices = get_args(declared) if get_origin(declared) in (Union, UnionType) else [declared]
    return not any(choice in (object, Any, None, NoneType) for choice in choices)


def _outcome(turn: Turn, result: AgentRunResult[Any]) -> Event:
    output = result.output
    if isinstance(output, DeferredToolRequests):
        return pauses.paused(output)
    if isinstance(output, BinaryContent):
        files.attach(turn, [output])
        return Answer()
    files.attach(turn, result.response.files)
    return Answer(output) if isinstance(output, str) else Answer(data=output)
