"""The adapter for Semantic Kernel."""

from collections.abc import Mapping, Sequence
from typing import Any

from semantic_kernel.agents import Agent, ChatCompletionAgent
from semantic_kernel.agents.orchestration.orchestration_base import OrchestrationBase
from semantic_kernel.connectors.mcp import MCPPluginBase
from semantic_kernel.exceptions import KernelException

from any2a.adapter import (
    Answer,
    ChatAdapter,
    Emit,
    Paused,
    PerTurn,
    Profile,
    Tool,
    ToolErrors,
    ToolGate,
    Turn,
    check_tool_errors,
    per_turn,
    unwrapped,
)
from any2a_semantic_kernel.calls import Scope
from any2a_semantic_kernel.mcp import McpPlugins
from any2a_semantic_kernel.orchestration import Team, TeamState
from any2a_semantic_kernel.profile import image_types, tools_of
from any2a_semantic_kernel.run import AgentRun
from any2a_semantic_kernel.state import Conversation


class SemanticKernelAdapter(ChatAdapter[Conversation]):
    """Serves a `ChatCompletionAgent`, or an orchestration of them.

    Args:
        arguments: Makes kernel arguments from the turn, for the instructions and the functions.
            They win over the agent's own, and over the model's.
        mcp_plugins: MCP plugins to connect at start-up and close at shutdown.
        tool_errors: Whether a function's exception fails the task, or goes to the model.
    """

    state_format = "semantic-kernel/2"
    older_state_formats = ("semantic-kernel/1",)

    def __init__(
        self,
        agent: ChatCompletionAgent | OrchestrationBase[Any, Any],
        *,
        arguments: PerTurn[Mapping[str, Any]] | None = None,
        mcp_plugins: Sequence[MCPPluginBase] = (),
        tool_errors: ToolErrors = "fail",
    ) -> None:
        if not isinstance(agent, ChatCompletionAgent | OrchestrationBase):
            raise TypeError(
                f"any2a needs a ChatCompletionAgent, but got {type(agent).__name__}. Pass "
                "ChatCompletionAgent(kernel=...), or a function that calls what you have."
            )
        self._agent = Team(agent) if isinstance(agent, OrchestrationBase) else agent
        self._members = self._agent.members if isinstance(self._agent, Team) else [self._agent]
        if not all(member.kernel.services for member in self._members):
            raise ValueError("This agent has no model. Pass ChatCompletionAgent(service=...).")
        self._arguments = per_turn("arguments", arguments)
        self._mcp = McpPlugins(mcp_plugins)
        self._tool_errors = check_tool_errors(tool_errors)
        self._tools: dict[str, Tool] = {}

    @classmethod
    def serves(cls, candidate: object) -> bool:
        return isinstance(candidate, Agent | OrchestrationBase)

    async def describe(self) -> Profile:
        await self._mcp.connect(self._members[0].kernel)
        self._tools = tools_of(self._members, self._mcp)
        tools = list(self._tools.values())
        if isinstance(agent := self._agent, Team):
            return agent.profile(tools)
        media_types, url_types = image_types(agent)
        return Profile(
            # An agent that was given no name has a random one.
            name=agent.name if "name" in agent.model_fields_set else None,
            description=agent.description,
            tools=tools,
            media_types=media_types,
            url_types=url_types,
            resumable=True,
        )

    def load(self, state: bytes | None) -> Conversation:
        return (TeamState if isinstance(self._agent, Team) else Conversation).load(state)

    async def step(self, history: Conversation, turn: Turn, emit: Emit) -> Answer | Paused:
        scope = Scope(turn, await self._arguments(turn) or {}, self._tools, self._mcp)
        gate = ToolGate(turn, emit, history, tool_errors=self._tool_errors)
        deltas = emit if turn.streamed else None
        with unwrapped(KernelException):  # It wraps what a function in the instructions raises.
            if isinstance(self._agent, Team):
                return await self._agent.step(history, gate, deltas, scope)
            run = AgentRun(self._agent, history, gate, scope)
            text = await run.answer(deltas)
        return gate.outcome() or run.response.answer(text)

    async def aclose(self) -> None:
        await self._mcp.aclose()
