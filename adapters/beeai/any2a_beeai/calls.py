"""One tool call of a served agent, and what its code would ask on the console."""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import Any

from beeai_framework.context import RunContext
from beeai_framework.tools import AnyTool, StringToolOutput, ToolOutput
from pydantic import BaseModel

from any2a.adapter import (
    NO_RESULT,
    Approval,
    Failed,
    Question,
    ToolCall,
    ToolGate,
    call_function,
)
from any2a_beeai.copies import function_behind, through_cache

_running: ContextVar[ToolCall | None] = ContextVar("any2a_beeai_call", default=None)


class _Waits(BaseException):
    """Leaves a tool that has asked something. It starts again once there is an answer."""


async def call_tool(
    gate: ToolGate,
    call: ToolCall,
    tool: AnyTool,
    given: tuple[BaseModel, Any, RunContext],
    *,
    gated: bool,
) -> object:
    function, takes_context = function_behind(tool) or (None, False)
    input, options, context = given
    approval = Approval(tool.name, input.model_dump())

    async def invoke() -> object:
        # Middleware, or a newer schema, may have changed what the person approved.
        if gate.approved(call) is not None and not gate.covers(call, approval):
            return approval
        _running.set(call)  # Each call has a task of its own.
        return await through_cache(tool, input.model_dump(), options, run)

    async def run() -> object:
        if function is None:
            return await tool._run(*given)
        # BeeAI would run a sync function on the event loop, and make text of a Question.
        arguments = input.model_dump() | ({"context": context} if takes_context else {})
        result = await call_function(function, arguments)
        return (
            result if isinstance(result, ToolOutput | Question) else StringToolOutput(str(result))
        )

    try:
        return await gate.call(call, invoke, function=function, approval=gated and approval)
    except _Waits:
        return NO_RESULT


class Console:
    """Sends `io_confirm` and `io_read` to the caller, each as a call of its own."""

    def __init__(self, gate: ToolGate) -> None:
        self._gate = gate

    async def confirm(self, prompt: str, **options: Any) -> bool:
        async def agree() -> str:
            return "yes"

        call, data = _running.get(), options.get("data")
        # A handler of permissions passes on the start of the tool's run.
        shown = call.arguments if call else data.get("input") if isinstance(data, dict) else None
        arguments = shown if isinstance(shown, Mapping) else {}
        approval = Approval(call.name if call else "confirm", arguments, reason=prompt)
        answer = await self._ask(prompt, arguments, agree, approval)
        return answer == "yes"

    async def read(self, prompt: str) -> str:
        async def ask() -> Question:
            return Question(prompt)

        if not _running.get():
            raise Failed("io_read() can wait for the caller only in a tool.")
        return str(await self._ask(prompt, {}, ask, False))

    async def _ask(
        self,
        prompt: str,
        arguments: Mapping[str, Any],
        invoke: Callable[[], Awaitable[object]],
        approval: Approval | bool,
    ) -> object:
        call = _running.get()
        asking = ToolCall("", prompt, {"for": call and call.id, "with": arguments})
        answer = await self._gate.call(asking, invoke, approval=approval, label="")
        if answer is NO_RESULT and call:
            raise _Waits
        return answer
