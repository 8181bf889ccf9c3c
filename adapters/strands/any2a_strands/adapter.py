"""The adapter for Strands Agents."""

from collections.abc import Mapping
from typing import Any

from strands import Agent
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph

from any2a.adapter import (
    Answer,
    ChatAdapter,
    Emit,
    Paused,
    PerTurn,
    Profile,
    Tool,
    ToolErrors,
    Turn,
    check_tool_errors,
    in_factory,
    in_thread,
    per_turn,
)
from any2a_strands.content import media_types
from any2a_strands.copies import agents_in, check_servable, copy_of
from any2a_strands.history import Conversation
from any2a_strands.run import run_agent, run_team
from any2a_strands.watch import Run

_DEFAULT_NAME = "Strands Agents"


class StrandsAdapter(ChatAdapter[Conversation]):
    """Serves an `Agent`, or a `Graph` or a `Swarm` that a `Factory` makes.

    Args:
        invocation_state: Makes the `invocation_state` from the turn. It is never stored.
        yes: What an interrupt gets as its response when a person approves.
        tool_errors: Whether a tool's exception goes to the model, or fails the task.
    """

    state_format = "strands/1"

    def __init__(
        self,
        agent: Agent | Graph | Swarm,
        *,
        invocation_state: PerTurn[Mapping[str, Any]] | None = None,
        yes: object = "y",
        tool_errors: ToolErrors = "model",
    ) -> None:
        if not self.serves(agent):
            raise TypeError(
                f"any2a needs an Agent, a Graph or a Swarm, but got {type(agent).__name__}. "
                "For a GraphBuilder, serve a Factory whose function returns builder.build()."
            )
        if not yes:
            raise ValueError(f"yes= takes what your interrupts expect, such as True, not {yes!r}.")
        check_servable(agent)
        self._agent = agent
        self._is_shared = not in_factory()
        self._invocation_state = per_turn("invocation_state", invocation_state)
        self._yes = yes
        self._tool_errors = check_tool_errors(tool_errors)

    @classmethod
    def serves(cls, candidate: object) -> bool:
        return isinstance(candidate, Agent | Graph | Swarm)

    async def describe(self) -> Profile:
        members = agents_in(self._agent)
        tools = {
            name: Tool(name, tool.tool_spec["description"])
            for member in members
            for name, tool in member.tool_registry.registry.items()
        }
        taken = [media_types(member) for member in members] or [()]
        agent = self._agent if isinstance(self._agent, Agent) else None
        return Profile(
            name=agent.name if agent and agent.name != _DEFAULT_NAME else None,
            description=agent.description if agent else None,
            tools=list(tools.values()),
            media_types=[kind for kind in taken[0] if all(kind in each for each in taken)],
            resumable=agent is not None,
        )

    def load(self, state: bytes | None) -> Conversation:
        if state is None and isinstance(self._agent, Agent):
            return Conversation.opening_with(self._agent.messages)
        return Conversation.decode(state) if state else Conversation.opening_with([])

    async def step(self, history: Conversation, turn: Turn, emit: Emit) -> Answer | Paused:
        state = dict(await self._invocation_state(turn) or {})
        run = Run(history, turn, emit, self._yes, self._tool_errors)
        try:
            if isinstance(agent := self._agent, Agent):
                return await run_agent(copy_of(agent) if self._is_shared else agent, run, state)
            return await run_team(agent, run, state)
        finally:
            run.remembering.clear()  # Or the run and its watchers would keep each other alive.

    async def aclose(self) -> None:
        # A Factory's sub-agents may be shared, and those that are not close when they are freed.
        for agent in agents_in(self._agent, helpers=True) if self._is_shared else [self._agent]:
            if isinstance(agent, Agent):
                await agent.shutdown_async()
                await in_thread(agent.cleanup)
