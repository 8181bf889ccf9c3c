"""One tool call of a served agent, on its way through the gate and the owner's hooks."""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from inspect import iscoroutine
from typing import TYPE_CHECKING, Any

from crewai.tools import BaseTool
from crewai.tools.agent_tools.base_agent_tools import BaseAgentTool
from crewai.tools.base_tool import Tool
from pydantic import ValidationError

from any2a.adapter import (
    Approval,
    Question,
    ToolCall,
    ToolGate,
    contained,
    in_thread,
    needs_approval,
)
from any2a_crewai.remote import RemoteAgentTool
from any2a_crewai.state import Conversation

if TYPE_CHECKING:
    from any2a_crewai.scope import Scope

_FUNCTION = "any2a_function"
running_call: ContextVar["FunctionCall | None"] = ContextVar("any2a_crewai_call", default=None)


def for_one_run(tool: BaseTool) -> BaseTool:
    """A copy of a tool whose function reports to the call, and that counts no one else's uses."""
    if hasattr(tool, _FUNCTION) or not isinstance(tool, BaseTool):
        return tool
    own, attribute = tool.model_copy(), "func" if isinstance(tool, Tool) else "_run"
    function = getattr(tool, attribute)

    def run(*given: Any, **arguments: Any) -> object:
        call = running_call.get()
        return call.body(arguments) if call and call.tool is own else function(*given, **arguments)

    vars(own).update({attribute: run, _FUNCTION: function})
    return own


@dataclass
class FunctionCall:
    scope: "Scope"
    gate: ToolGate
    call: ToolCall
    tool: BaseTool
    natively: Callable[[], dict[str, Any]]
    """CrewAI's own handling of the call, with its hooks, events, cache and limits."""
    outcome: dict[str, Any] = field(default_factory=dict)
    delegated: tuple[Conversation, ToolGate] | None = None
    """Where a coworker's run is kept, if the call delegates."""
    _send: Callable[..., Awaitable[object]] | None = None
    _request: Approval | Question | None = None
    _error: Exception | None = None

    async def run(self) -> object:
        gate, call, tool = self.gate, self.call, self.tool
        if isinstance(tool, RemoteAgentTool):
            return await gate.call_remote(call, tool.remote, label=tool.name, through=self._invoke)
        if isinstance(tool, BaseAgentTool):
            return await gate.call_agent(call, Conversation.load, self._delegate, label=tool.name)
        function, approval = getattr(tool, _FUNCTION, None), None
        if needs_approval(function):
            try:
                converted = tool.args_schema.model_validate(call.arguments).model_dump()
                approval = Approval(tool.name, converted)
            except ValidationError:
                function = None  # It stays locked, and the model hears what is wrong with the call.
        return await gate.call(
            call, self._invoke, function=function, approval=approval or False, label=tool.name
        )

    async def _delegate(self, gate: ToolGate, inner: Conversation, _: Mapping[str, Any]) -> object:
        self.delegated = inner, gate
        return await self._invoke()

    async def _invoke(self, send: Callable[..., Awaitable[object]] | None = None) -> object:
        self._send = send
        running_call.set(self)  # Each call has a task of its own.
        try:
            self.outcome = await in_thread(self.natively)
        except Exception as error:  # CrewAI lets out only what must end the run.
            self.scope.end(self._error or error)
            raise
        if self._error:
            raise self._error
        return self._request or self.outcome["result"]

    def body(self, arguments: dict[str, Any]) -> object:
        """Runs in place of the tool's function, in a worker thread."""
        function = self._send or getattr(self.tool, _FUNCTION)
        # A hook, or a newer signature, may have changed what the person approved.
        now = Approval(self.tool.name, arguments)
        if needs_approval(function) and not self.gate.covers(self.call, now):
            self._request = now
            return ""
        try:
            with contained():
                result = function(**arguments)
            # CrewAI would run it on a new loop, where nothing could cancel it.
            result = self.scope.on_loop(result) if iscoroutine(result) else result
        except Exception as error:
            if self._send or not self.gate.is_for_model(error):
                self._error = error
            raise
        if isinstance(result, Question):
            self._request = result
        return result
