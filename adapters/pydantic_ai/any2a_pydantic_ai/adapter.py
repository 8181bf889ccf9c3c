"""Runs a Pydantic AI agent, one turn at a time."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from inspect import formatannotation
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from pydantic_ai import UsageLimits, UserError, capture_run_conversation
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import ProcessEventStream

from any2a.adapter import Adapter, Event, PerTurn, Profile, Turn, from_turn
from any2a_pydantic_ai import files, pauses, profile, state
from any2a_pydantic_ai.events import Watcher, outcome
from any2a_pydantic_ai.tools import ToolThreads, close_mcp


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
        # Streaming a run's events would displace the agent's own handler.
        handler = agent.event_stream_handler
        self._handlers = [ProcessEventStream(handler)] if handler else []

    async def describe(self) -> Profile:
        return await profile.describe(self._agent)

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        before = state.load(turn)
        watcher = Watcher(turn)
        run = self._agent.run_stream_events(
            None if turn.resumes else files.prompt(turn),
            conversation=before,
            deferred_tool_results=pauses.results(before, turn) if turn.resumes else None,
            output_type=pauses.output_type(self._agent),
            deps=await from_turn(self._deps, turn),
            user_id=turn.caller,
            usage_limits=self._usage_limits,
            capabilities=[watcher, *self._handlers],
            infer_name=False,
        )
        threads = AbstractAgent.using_thread_executor(ToolThreads())
        with threads, capture_run_conversation() as captured:
            try:
                async with run as stream:
                    async for native in stream:
                        for event in watcher.read(native):
                            yield event
            except BaseException as error:
                # Input that the model refused would fail every later turn too.
                after = captured.conversation if watcher.input_taken else None
                # This is how an agent pauses if its output type could not be widened.
                if after and watcher.waiting and isinstance(error, UserError):
                    state.save(turn, replace(after, deferred_tool_requests=watcher.waiting))
                    yield pauses.paused(watcher.waiting)
                    return
                state.save(turn, after or before)
                raise
        assert stream.result is not None
        state.save(turn, stream.result.conversation)
        yield outcome(turn, stream.result)

    async def aclose(self) -> None:
        await close_mcp(self._agent.toolsets)


def _needs_deps(agent: AbstractAgent[Any, Any]) -> bool:
    declared: Any = agent.deps_type
    choices = get_args(declared) if get_origin(declared) in (Union, UnionType) else [declared]
    return not any(choice in (object, Any, None, NoneType) for choice in choices)
