"""One tool call of a served agent, on its way through the gate and the owner's middleware."""

import inspect
from base64 import b64decode
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from agent_framework import (
    Agent,
    Content,
    FunctionInvocationContext,
    FunctionTool,
    MiddlewareTermination,
)

from any2a.adapter import (
    NO_RESULT,
    Approval,
    File,
    Question,
    ToolCall,
    ToolGate,
    Turn,
    call_as_question,
    call_function,
    file_name,
    needs_approval,
)
from any2a_agent_framework.remote import remote_behind
from any2a_agent_framework.state import Conversation

_ORIGINAL = "any2a_original"
_bodies: ContextVar[Mapping[str, Callable[..., Awaitable[object]]]] = ContextVar("any2a_bodies")


def for_one_run(tool: object) -> object:
    """A copy of a tool that leaves approval to the gate, and counts no other caller's calls."""
    if not isinstance(tool, FunctionTool) or hasattr(tool, _ORIGINAL):
        return tool

    async def run(*instance: object, **arguments: Any) -> object:
        return await _bodies.get()[tool.name](*instance, **arguments)

    own = copy(tool)
    own.func, own.approval_mode = run, "never_require"
    setattr(own, _ORIGINAL, tool)
    return own


def wrapped_agent(tool: object) -> object:
    """Nothing public leads from an `as_tool()` back to its agent, or to its options."""
    return getattr(tool, "_wrapped_agent", None)


def agent_behind(tool: FunctionTool) -> Agent[Any] | None:
    """The agent of an `as_tool()`, unless that was given options which only it can honour."""
    if not (isinstance(agent := wrapped_agent(tool), Agent) and tool.func):
        return None
    given = inspect.getclosurevars(tool.func).nonlocals
    return None if given["propagate_session"] or given["stream_callback"] else agent


def agents_under(agent: Agent[Any]) -> Iterator[Agent[Any]]:
    """The agent, and its sub-agents at any depth."""
    yield agent
    for tool in agent.default_options.get("tools", ()):
        if isinstance(tool, FunctionTool) and (sub_agent := agent_behind(tool)):
            yield from agents_under(sub_agent)


@dataclass
class FunctionCall:
    turn: Turn
    gate: ToolGate
    call: ToolCall
    context: FunctionInvocationContext
    call_next: Callable[[], Awaitable[None]]
    run_sub_agent: Callable[..., Awaitable[str]]
    _started: bool = False
    _request: Approval | Question | None = None
    _for_framework: Exception | None = None

    async def run(self, *, preapproved: bool) -> None:
        context, gate, call = self.context, self.gate, self.call
        tool: FunctionTool = getattr(context.function, _ORIGINAL, context.function)
        marked = tool.approval_mode == "always_require" and not preapproved
        gated = marked or needs_approval(tool.func)
        approval = gated and Approval(tool.name, dict(context.arguments))
        through = self._through_middleware
        if remote := remote_behind(tool):
            result = await gate.call_remote(call, remote, approval=approval, through=through)
        elif agent := agent_behind(tool):
            step = partial(self.run_sub_agent, agent)
            result = await gate.call_agent(
                call, Conversation.load, step, approval=approval, through=through
            )
        else:
            invoke = partial(through, partial(self._call_function, tool, gated))
            result = await gate.call(call, invoke, function=tool.func, approval=approval)
        if result is NO_RESULT:
            raise MiddlewareTermination
        if self._for_framework:
            raise self._for_framework
        if context.result is None:
            context.result = result

    async def _call_function(
        self, tool: FunctionTool, gated: bool, /, *instance: object, **arguments: Any
    ) -> object:
        if tool.func is None:
            self._ask(call_as_question(self.call))
        # The owner's middleware, or a newer signature, may have changed what the person approved.
        now = Approval(tool.name, dict(self.context.arguments))
        if gated and not self.gate.covers(self.call, now):
            self._ask(now)
        result = await call_function(partial(tool.func, *instance), arguments)
        return self._ask(result) if isinstance(result, Question) else result

    def _ask(self, request: Approval | Question) -> NoReturn:
        self._request = request
        raise MiddlewareTermination

    async def _through_middleware(self, body: Callable[..., Awaitable[object]]) -> object:
        """Run the owner's middleware around `body`, and give the text that the model would get."""
        context = self.context

        async def start(*instance: object, **arguments: Any) -> object:
            self._started = True
            return await body(*instance, **arguments)

        _bodies.set({context.function.name: start})  # Each call has a task of its own.
        try:
            await self.call_next()
        except MiddlewareTermination as termination:
            self._for_framework = termination
        except TypeError as error:
            if self._started:
                raise
            self._for_framework = error  # Bad arguments are the model's to correct.
            return "Error: Argument parsing failed."
        if self._request or context.result is None:
            return self._request or ""
        context.result = [self._for_model(c) for c in FunctionTool.parse_result(context.result)]
        return "\n".join(content.text for content in context.result if content.text)

    def _for_model(self, content: Content) -> Content:
        """A file goes to the caller. Chat completions would show it to the model as nothing."""
        if content.type not in ("data", "uri") or not content.uri:
            return content
        kind = content.media_type or ""
        name = content.additional_properties.get("filename") or file_name(self.call.name, kind)
        if content.type == "data":
            self.turn.attach(File(name, b64decode(content.uri.partition(",")[2]), media_type=kind))
        else:
            self.turn.attach(File(name, url=content.uri, media_type=kind))
        return Content.from_text(f"The file {name} goes to the user with your answer.")
