"""The adapter for Pydantic AI."""

from collections.abc import AsyncGenerator, Callable
from functools import partial
from inspect import formatannotation
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.agent import AbstractAgent

from any2a.adapter import (
    Adapter,
    Answer,
    Event,
    Paused,
    PerTurn,
    Profile,
    Turn,
    as_events,
    per_turn,
)
from any2a_pydantic_ai.calls import close_mcp
from any2a_pydantic_ai.profile import describe
from any2a_pydantic_ai.run import Run


class PydanticAIAdapter(Adapter):
    """Serves an `Agent` or any of its wrappers.

    Args:
        deps: Makes the agent's dependencies from the turn.
        usage_limits: The limits of each turn.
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
                f"any2a needs a Pydantic AI agent, but got {type(agent).__name__}. "
                "Pass an Agent(...), or a wrapper of one."
            )
        if deps is None and _needs_deps(agent):
            raise ValueError(
                f"This agent needs deps of type {formatannotation(agent.deps_type)}. "
                "Pass PydanticAIAdapter(agent, deps=lambda turn: ...) in its place."
            )
        # A subclass or a wrapper may choose the model as it runs.
        if type(agent) is Agent and not (agent.model or agent.root_capability.get_model()):
            raise ValueError("This agent has no model. Pass Agent(model=...).")
        self._agent = agent
        self._deps = per_turn("deps", deps)
        self._usage_limits = usage_limits

    async def describe(self) -> Profile:
        return await describe(self._agent)

    def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        return as_events(partial(self._run, turn))

    async def _run(self, turn: Turn, emit: Callable[[Event], None]) -> Answer | Paused:
        return await Run(turn, emit).finish(self._agent, await self._deps(turn), self._usage_limits)

    async def aclose(self) -> None:
        await close_mcp(self._agent.toolsets)


def _needs_deps(agent: AbstractAgent[Any, Any]) -> bool:
    declared: Any = agent.deps_type
    choices = get_args(declared) if get_origin(declared) in (Union, UnionType) else [declared]
    return not any(choice in (object, Any, None, NoneType) for choice in choices)
