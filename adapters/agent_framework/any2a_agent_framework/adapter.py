"""The adapter for Microsoft Agent Framework."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any

from agent_framework import Agent, BaseAgent, FunctionTool, Workflow, WorkflowAgent

from any2a.adapter import (
    IMAGE_TYPES,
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
    json_answer,
    per_turn,
)
from any2a_agent_framework.calls import agents_under
from any2a_agent_framework.run import AgentRun, Scope, answer_in, output_format
from any2a_agent_framework.sharing import claim
from any2a_agent_framework.state import Conversation
from any2a_agent_framework.workflow import ServedWorkflow, WorkflowState


class AgentFrameworkAdapter(ChatAdapter[Conversation | WorkflowState]):
    """Serves an `Agent`, or in a `Factory` a `Workflow` or a `WorkflowAgent`.

    Args:
        function_kwargs: Makes `function_invocation_kwargs` from the turn. They are never stored.
        tool_errors: Whether a tool's exception goes to the model, or fails the task.
    """

    state_format = "agent-framework/1"

    def __init__(
        self,
        agent: Agent[Any] | Workflow | WorkflowAgent,
        *,
        function_kwargs: PerTurn[Mapping[str, Any]] | None = None,
        tool_errors: ToolErrors = "model",
    ) -> None:
        claim(agent)
        self._agent: Agent[Any] | ServedWorkflow
        if isinstance(agent, Workflow | WorkflowAgent):
            self._agent = ServedWorkflow(agent)
            members = self._agent.members
        elif isinstance(agent, Agent):
            self._agent, members = agent, [agent]
        else:
            raise TypeError(
                f"any2a needs an Agent or a Workflow, but got {type(agent).__name__}. Pass "
                "Agent(client), builder.build(), or a function that calls what you have."
            )
        self._members = [each for member in members for each in agents_under(member)]
        if any("conversation_id" in member.default_options for member in self._members):
            raise ValueError("All callers would share this agent's conversation_id. Remove it.")
        self._kwargs = per_turn("function_kwargs", function_kwargs)
        self._tool_errors = check_tool_errors(tool_errors)
        self._connections = AsyncExitStack()

    @classmethod
    def serves(cls, candidate: object) -> bool:
        return isinstance(candidate, BaseAgent | Workflow)

    async def describe(self) -> Profile:
        found = [tool for each in self._members for tool in each.default_options.get("tools", ())]
        async with AsyncExitStack() as connections:
            for server in [server for each in self._members for server in each.mcp_tools]:
                if not server.is_connected:  # One that its owner connected is theirs to close.
                    await connections.enter_async_context(server)
                found += server.functions
            self._connections.push_async_exit(connections.pop_all())
        named = {tool.name: tool for tool in found if isinstance(tool, FunctionTool)}
        takes_files = isinstance(self._agent, Agent) or self._agent.input.takes_messages
        return Profile(
            name=self._agent.name,
            description=self._agent.description,
            tools=[Tool(tool.name, tool.description) for tool in named.values()],
            media_types=(*IMAGE_TYPES, "application/pdf") if takes_files else (),
            url_types=IMAGE_TYPES if takes_files else (),
            resumable=isinstance(self._agent, Agent),
        )

    def load(self, state: bytes | None) -> Conversation | WorkflowState:
        return (Conversation if isinstance(self._agent, Agent) else WorkflowState).load(state)

    async def step(
        self, history: Conversation | WorkflowState, turn: Turn, emit: Emit
    ) -> Answer | Paused:
        agent, scope = self._agent, Scope(turn, await self._kwargs(turn) or {})
        if isinstance(agent, ServedWorkflow):
            assert isinstance(history, WorkflowState)
            return await agent.step(history, scope, emit, self._tool_errors)
        assert isinstance(history, Conversation)
        gate = ToolGate(turn, emit, history, tool_errors=self._tool_errors)
        run = AgentRun(agent, history, gate, scope)
        response = await run.respond(emit if turn.streamed else None)
        if paused := gate.outcome():
            return paused
        text = answer_in(response)
        if not (wanted := output_format(agent)):
            return Answer(text, truncated=run.truncated)
        return json_answer(text, wanted if isinstance(wanted, type) else None)

    async def aclose(self) -> None:
        await self._connections.aclose()
