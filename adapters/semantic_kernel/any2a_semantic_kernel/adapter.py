"""The adapter for Semantic Kernel."""

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from functools import partial
from typing import Any

from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.mcp import MCPPluginBase
from semantic_kernel.exceptions import KernelException

from any2a.adapter import (
    Adapter,
    Answer,
    AuthRequired,
    Event,
    Paused,
    PerTurn,
    Profile,
    Rejected,
    Tool,
    Turn,
    as_events,
    per_turn,
    unwrap,
)
from any2a_semantic_kernel.calls import Scope
from any2a_semantic_kernel.content import IMAGE_TYPES, answer_of, user_message
from any2a_semantic_kernel.mcp import McpPlugins
from any2a_semantic_kernel.profile import tools_of
from any2a_semantic_kernel.run import Run
from any2a_semantic_kernel.state import Conversation


class SemanticKernelAdapter(Adapter):
    """Serves a `ChatCompletionAgent`.

    Args:
        arguments: Makes kernel arguments from the turn, for the instructions and the functions.
            They win over the agent's own, and over the model's.
        mcp_plugins: MCP plugins to connect at start-up and close at shutdown.
    """

    state_format = "semantic-kernel/1"

    def __init__(
        self,
        agent: ChatCompletionAgent,
        *,
        arguments: PerTurn[Mapping[str, Any]] | None = None,
        mcp_plugins: Sequence[MCPPluginBase] = (),
    ) -> None:
        if not isinstance(agent, ChatCompletionAgent):
            raise TypeError(
                f"any2a needs a ChatCompletionAgent, but got {type(agent).__name__}. Pass "
                "ChatCompletionAgent(kernel=...), or a function that calls what you have."
            )
        if not agent.kernel.services:
            raise ValueError("This agent has no model. Pass ChatCompletionAgent(service=...).")
        if not isinstance(mcp_plugins, Sequence) or not all(
            isinstance(plugin, MCPPluginBase) for plugin in mcp_plugins
        ):
            raise TypeError("mcp_plugins= takes a list of MCP plugins. Pass [MCPStdioPlugin(...)].")
        self._agent = agent
        self._arguments = per_turn("arguments", arguments)
        self._mcp = McpPlugins(mcp_plugins)
        self._tools: dict[str, Tool] = {}

    async def describe(self) -> Profile:
        try:
            await self._mcp.connect(self._agent.kernel)
            self._tools = tools_of(self._agent, self._mcp)
        except BaseException:
            await self._mcp.aclose()
            raise
        return Profile(
            # An agent that was given no name has a random one.
            name=self._agent.name if "name" in self._agent.model_fields_set else None,
            description=self._agent.description,
            tools=list(self._tools.values()),
            media_types=IMAGE_TYPES,
            url_types=IMAGE_TYPES,
        )

    def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        # Functions report their start while the agent's stream is silent.
        return as_events(partial(self._run, turn))

    async def _run(self, turn: Turn, emit: Callable[[Event], None]) -> Answer | Paused:
        conversation = turn.load(Conversation.model_validate_json) or Conversation()
        arguments = await self._arguments(turn) or {}
        try:
            if not turn.resumes:
                conversation.close_open_calls(turn.closing_note)
                conversation.add_input(user_message(turn))
            scope = Scope(turn, arguments, self._tools, self._mcp, emit)
            run = Run(self._agent, conversation, scope, streams=True)
            text = await run.answer()
        except BaseException as error:
            # Semantic Kernel wraps what a function in the instructions raises.
            cause = unwrap(error, lambda outer: isinstance(outer, KernelException))
            if not isinstance(cause, AuthRequired):
                conversation.drop_unanswered_input()
            if isinstance(cause, Rejected | AuthRequired):
                raise cause from None
            raise
        finally:
            turn.save(conversation.encode())
        if text is None:
            return Paused(scope.requests)
        return answer_of(text, run.settings) if run.filter_answer is None else Answer(text)

    async def aclose(self) -> None:
        await self._mcp.aclose()
