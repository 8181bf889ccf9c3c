"""Tool calls: when they start, which must not, and what ADK would lose of their outcome."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.plugins import BasePlugin
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext

from any2a.adapter import DENIED, Progress
from any2a_adk.profile import STEERING_TOOLS
from any2a_adk.remote import DECISIONS


class ToolWatcher(BasePlugin):
    """A plugin for one turn."""

    def __init__(self, emit: Callable[[Progress], None]) -> None:
        super().__init__(name="any2a")
        self._emit = emit
        self._failures: dict[tuple[str, str], Exception] = {}
        """By agent and branch."""
        self.results: dict[str | None, dict[str, Any]] = {}
        """By call id. ADK loses a result if a call beside it is cut off."""

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> dict[str, Any] | None:
        # Some models give every call the same id.
        self.results.pop(tool_context.function_call_id, None)
        answer = tool_context.tool_confirmation
        if answer and not answer.confirmed:
            # ADK calls a denied tool again, and trusts it, or its gate, to look at the answer.
            relayed = isinstance(answer.payload, dict) and DECISIONS in answer.payload
            return None if relayed else {"error": DENIED}
        made_up = type(tool) is BaseTool
        if not made_up and tool.name not in STEERING_TOOLS:
            # If the owner's check raises, it does so again when ADK asks.
            with suppress(Exception):
                if answer or not await tool.check_require_confirmation(tool_args, tool_context):
                    self._emit(Progress.using(tool.name))
        return None

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext, result: Any
    ) -> None:
        # ADK makes a result of a single-turn agent's exception. Its branch ends in the call's id.
        for (name, branch), error in self._failures.items():
            called = isinstance(tool, AgentTool) and tool.agent.name == name
            if called and branch.endswith(f"@{tool_context.function_call_id}"):
                raise error
        agent, actions = tool_context.get_invocation_context().agent, tool_context.actions
        waits = actions.requested_tool_confirmations or actions.requested_auth_configs
        # The agent's own callbacks come after this one, and may keep a result from the model.
        if isinstance(agent, LlmAgent) and not agent.after_tool_callback and not waits:
            response = result if isinstance(result, dict) else {"result": result}
            self.results[tool_context.function_call_id] = response

    async def before_agent_callback(
        self, *, agent: BaseAgent, callback_context: CallbackContext
    ) -> None:
        self._failures.pop((agent.name, callback_context.branch or ""), None)  # It is retried.

    async def on_agent_error_callback(
        self, *, agent: BaseAgent, callback_context: CallbackContext, error: Exception
    ) -> None:
        self._failures[agent.name, callback_context.branch or ""] = error
