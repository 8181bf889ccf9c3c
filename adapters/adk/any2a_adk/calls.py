"""Tool calls: when they start, which must not, and what ADK would lose of their outcome."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.events import Event, EventActions
from google.adk.plugins import BasePlugin
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext

from any2a.adapter import DENIED, INTERRUPTED, AgentChanged, Emit, Progress, Turn
from any2a_adk.pauses import OpenCall
from any2a_adk.profile import STEERING_TOOLS
from any2a_adk.remote import DECISIONS, RemoteAgentTool
from any2a_adk.state import Conversation, FinishedCall


class ToolWatcher(BasePlugin):
    """A plugin for one turn. It goes last, so that it sees only calls that the owner's let by."""

    def __init__(self, turn: Turn, conversation: Conversation, emit: Emit) -> None:
        super().__init__(name="any2a")
        self._turn, self._conversation, self._emit = turn, conversation, emit
        self._failures: dict[tuple[str, str], Exception] = {}
        """By agent and branch."""
        self._running: set[str] = set()
        self._interrupted: set[str] = set()
        self._replayed: set[str] = set()
        self._waiting_jobs: set[str] = set()
        self.undelivered: set[str | None] = set()
        """The ids of calls that a person has decided on, and that ADK has not come back to."""

    @property
    def finished(self) -> dict[str, FinishedCall]:
        """By call id, until the session has the result."""
        assert self._conversation.unfinished
        return self._conversation.unfinished.calls

    @property
    def waiting(self) -> dict[str, dict[str, Any]]:
        """By id, the arguments that the calls which wait for approval would run with."""
        assert self._conversation.unfinished
        return self._conversation.unfinished.waiting

    @property
    def unreplayed(self) -> set[str]:
        """The ids of calls that the last process had started, and that ADK has not made again."""
        return (self._replayed - self._waiting_jobs) | self._interrupted

    def gave_nothing_yet(self, call: OpenCall) -> bool:
        """Whether it is a long-running call that has run, and waits for its result."""
        done = self.finished.get(call.id)
        return call.pauses and done is not None and done.result is None

    def recover(self, open_calls: Mapping[str, OpenCall]) -> None:
        """ADK will make the open calls again. Those that had started get their outcome instead."""
        for id in [id for id in self.finished if id not in open_calls]:
            del self.finished[id]
        self._replayed = set(self.finished)
        self._waiting_jobs = {id for id in self.finished if self.gave_nothing_yet(open_calls[id])}
        self._interrupted = {id for id in self._turn.interrupted if id in open_calls}

    async def note(self, event: Event) -> None:
        """Take in an event that the session now has."""
        for result in event.get_function_responses():
            self.undelivered.discard(result.id)
            self.finished.pop(result.id or "", None)
            await self._end(result.id or "")  # If the owner's plugin hid its end from this one.
        if event.output is not None or event.actions.route is not None:
            await self._turn.checkpoint(self._conversation.encode)

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> Any:
        id = tool_context.function_call_id or ""
        self.undelivered.discard(id)
        if id in self._replayed:
            self._replayed.remove(id)
            return _replay(self.finished[id], tool, tool_context)
        answer = tool_context.tool_confirmation
        relayed = answer and isinstance(answer.payload, dict) and DECISIONS in answer.payload
        if relayed and not isinstance(tool, RemoteAgentTool):
            self.undelivered.add(id)
            raise AgentChanged
        if answer and not answer.confirmed and not relayed:
            # ADK calls a denied tool again, and trusts it, or its gate, to look at the answer.
            return {"error": DENIED}
        if id in self._interrupted:
            self._interrupted.remove(id)
            if not isinstance(tool, RemoteAgentTool):
                self._running.add(id)
                return {"error": INTERRUPTED}
        made_up = type(tool) is BaseTool
        if made_up or tool.name in STEERING_TOOLS:
            return None
        # If the owner's check raises, it does so again when ADK asks.
        with suppress(Exception):
            if not answer and await tool.check_require_confirmation(tool_args, tool_context):
                return None
        if self._is_ours(tool_context) and not _runs_in_this_session(tool):
            self._running.add(id)
            await self._turn.checkpoint(self._conversation.encode, starting=id)
        self._emit(Progress.using(tool.name))
        return None

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext, result: Any
    ) -> None:
        id = tool_context.function_call_id or ""
        # ADK makes a result of a single-turn agent's exception. Its branch ends in the call's id.
        for (name, branch), error in self._failures.items():
            called = isinstance(tool, AgentTool) and tool.agent.name == name
            if called and branch.endswith(f"@{id}"):
                raise error
        if not self._is_ours(tool_context):
            return
        agent, actions = tool_context.get_invocation_context().agent, tool_context.actions
        waits = actions.requested_tool_confirmations or actions.requested_auth_configs
        if id in actions.requested_tool_confirmations:
            # What a callback adds is the owner's, and may be a secret. None runs for a replay.
            passed, sent = _as_passed(tool, tool_args), _as_sent(tool_context)
            self.waiting.setdefault(id, {name: passed[name] for name in passed if name in sent})
        # The agent's own callbacks come after this one, and may keep a result from the model.
        final = isinstance(agent, LlmAgent) and not agent.after_tool_callback and not waits
        self.finished[id] = FinishedCall(result=result, actions=actions, final=final)
        await self._end(id)

    async def before_agent_callback(
        self, *, agent: BaseAgent, callback_context: CallbackContext
    ) -> None:
        self._failures.pop((agent.name, callback_context.branch or ""), None)  # It is retried.

    async def on_agent_error_callback(
        self, *, agent: BaseAgent, callback_context: CallbackContext, error: Exception
    ) -> None:
        self._failures[agent.name, callback_context.branch or ""] = error

    def _is_ours(self, context: ToolContext) -> bool:
        """An `AgentTool` runs its agent in a session of its own, which is not stored."""
        return context.session.id == self._turn.conversation_key

    async def _end(self, id: str) -> None:
        if id in self._running:
            self._running.remove(id)
            await self._turn.checkpoint(self._conversation.encode, ended=id)


def _runs_in_this_session(tool: BaseTool) -> bool:
    """A single-turn sub-agent's call can be made again, as its own calls have checkpoints."""
    if not isinstance(tool, AgentTool) or type(tool).run_async is AgentTool.run_async:
        return False
    return tool.agent.parent_agent is not None and getattr(tool.agent, "mode", "") == "single_turn"


def _replay(call: FinishedCall, tool: BaseTool, context: ToolContext) -> Any:
    context.state.update(call.actions.state_delta)
    for name in EventActions.model_fields.keys() - {"state_delta"}:
        setattr(context.actions, name, getattr(call.actions, name))
    if call.result is not None:
        return call.result
    # To ADK, `None` means that the tool is to run.
    return {} if tool.is_long_running else {"result": None}


def _as_sent(context: ToolContext) -> dict[str, Any]:
    events = reversed(context.session.events)
    calls = (call for event in events for call in event.get_function_calls())
    return next((call.args for call in calls if call.id == context.function_call_id), None) or {}


def _as_passed(tool: BaseTool, arguments: dict[str, Any]) -> dict[str, Any]:
    """A function gets only the arguments that it declares, with Pydantic models made of dicts."""
    if type(tool).run_async is not FunctionTool.run_async or not isinstance(tool, FunctionTool):
        return arguments
    # Nothing public converts without calling. If this goes, values are shown as they were sent.
    if convert := getattr(tool, "_preprocess_args_with_validation", None):
        arguments, _ = convert(arguments)
    try:
        declared = inspect.signature(tool.func).parameters
    except (TypeError, ValueError):
        return arguments
    return {name: value for name, value in arguments.items() if name in declared}
