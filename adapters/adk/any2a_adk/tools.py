"""Sees tools start and finish, which ADK's events do not show."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.plugins import BasePlugin
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext

from any2a.adapter import Progress
from any2a_adk.profile import STEERING_TOOLS


class ToolWatcher(BasePlugin):
    """A plugin for one turn. It changes nothing."""

    def __init__(self, report: Callable[[Progress], None]) -> None:
        super().__init__(name="any2a")
        self._report = report
        self.results: dict[str | None, dict[str, Any]] = {}
        """By call id. ADK loses a result if a call beside it is cut off."""

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> None:
        # Some models give every call the same id.
        self.results.pop(tool_context.function_call_id, None)
        made_up = type(tool) is BaseTool
        if made_up or tool.name in STEERING_TOOLS:
            return
        confirmation = tool_context.tool_confirmation
        # If the owner's check raises, it does so again when ADK asks.
        with suppress(Exception):
            if (
                confirmation.confirmed
                if confirmation
                else not await tool.check_require_confirmation(tool_args, tool_context)
            ):
                self._report(Progress.using(tool.name))

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext, result: Any
    ) -> None:
        agent, actions = tool_context.get_invocation_context().agent, tool_context.actions
        waits = actions.requested_tool_confirmations or actions.requested_auth_configs
        # The agent's own callbacks come after this one, and may keep a result from the model.
        if isinstance(agent, LlmAgent) and not agent.after_tool_callback and not waits:
            response = result if isinstance(result, dict) else {"result": result}
            self.results[tool_context.function_call_id] = response
