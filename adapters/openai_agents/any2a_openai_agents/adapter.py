"""The adapter for the OpenAI Agents SDK."""

from dataclasses import replace
from typing import Any

from agents import Agent, ModelSettings, RunConfig, RunContextWrapper, RunHooks
from agents.mcp import MCPServerManager
from agents.run import DEFAULT_MAX_TURNS

from any2a.adapter import (
    IMAGE_TYPES,
    Answer,
    ChatAdapter,
    Emit,
    Paused,
    PerTurn,
    Profile,
    ToolErrors,
    ToolGate,
    Turn,
    check_tool_errors,
    per_turn,
)
from any2a_openai_agents.history import Conversation
from any2a_openai_agents.hooks import Recorder
from any2a_openai_agents.run import run_turn
from any2a_openai_agents.team import Team


class OpenAIAgentsAdapter(ChatAdapter[Conversation]):
    """Serves an `Agent`, with its handoffs, agents as tools and guardrails.

    Args:
        context: Makes the run's context from the turn. It is never stored.
        run_config, hooks, max_turns: As for `Runner.run`.
        tool_errors: Whether the model hears that a tool raised, or the task fails.
    """

    state_format = "openai-agents/1"

    def __init__(
        self,
        agent: Agent[Any],
        *,
        context: PerTurn[Any] | None = None,
        run_config: RunConfig | None = None,
        hooks: RunHooks[Any] | None = None,
        max_turns: int | None = DEFAULT_MAX_TURNS,
        tool_errors: ToolErrors = "model",
    ) -> None:
        if not self.serves(agent):
            raise TypeError(
                f"any2a needs an Agent, but got {type(agent).__name__}. Pass agents.Agent(...), "
                "or a function that calls what you have."
            )
        self._agent = agent
        self._team = Team(agent)
        self._context = per_turn("context", context)
        self._config = run_config or RunConfig()
        self._streaming_config = _counting_usage(self._config, self._team)
        self._hooks = hooks or RunHooks()
        self._max_turns = max_turns
        self._tool_errors = check_tool_errors(tool_errors)
        # In parallel, each server connects and closes in one task of its own, as MCP needs.
        self._mcp = MCPServerManager(
            self._team.unconnected_servers(),
            strict=True,
            connect_in_parallel=True,
            connect_timeout_seconds=None,
        )

    @classmethod
    def serves(cls, candidate: object) -> bool:
        return isinstance(candidate, Agent)

    async def describe(self) -> Profile:
        try:
            await self._mcp.connect_all()
            tools = [tool async for tool in self._team.skills()]
        except BaseException:
            await self.aclose()
            raise
        return Profile(
            name=self._agent.name,
            description=self._agent.handoff_description,
            tools=list({tool.name: tool for tool in tools}.values()),
            media_types=(*IMAGE_TYPES, "application/pdf"),
            url_types=IMAGE_TYPES,
            resumable=True,
        )

    def load(self, state: bytes | None) -> Conversation:
        return Conversation() if state is None else Conversation.model_validate_json(state)

    async def step(self, history: Conversation, turn: Turn, emit: Emit) -> Answer | Paused:
        context = RunContextWrapper(await self._context(turn))
        gate = ToolGate(turn, emit, history, tool_errors=self._tool_errors)
        streams = turn.streamed or self._team.has_streaming_tool
        config = self._streaming_config if streams else self._config
        recorder = Recorder(self._team, history, gate, turn, emit, config, self._hooks)
        return await run_turn(recorder, context, self._max_turns)

    async def aclose(self) -> None:
        await self._mcp.cleanup_all()


def _counting_usage(config: RunConfig, team: Team) -> RunConfig:
    """A stream from any host but OpenAI's has no token counts unless they are asked for."""
    if any(agent.model_settings.include_usage is False for agent in team.everyone):
        return config
    settings = ModelSettings(include_usage=True).resolve(config.model_settings)
    return replace(config, model_settings=settings)
