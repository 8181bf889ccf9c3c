"""One function call of a served agent: it runs, pauses or fails."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from inspect import isasyncgen, isawaitable, iscoroutinefunction, isgenerator
from typing import Any, TypeAlias

from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.contents import AuthorRole, ChatMessageContent
from semantic_kernel.contents.binary_content import BinaryContent
from semantic_kernel.exceptions import FunctionExecutionException, KernelInvokeException
from semantic_kernel.filters import AutoFunctionInvocationContext, FunctionInvocationContext

from any2a import RemoteTool
from any2a.adapter import (
    Approval,
    Event,
    Progress,
    Question,
    Relay,
    Request,
    Tool,
    Turn,
    in_thread,
    unwrap,
)
from any2a_semantic_kernel.content import file_of
from any2a_semantic_kernel.mcp import McpPlugins, home_loop
from any2a_semantic_kernel.pauses import needs_approval, unlock
from any2a_semantic_kernel.profile import chat_agent_behind
from any2a_semantic_kernel.remote import remote_behind
from any2a_semantic_kernel.state import Conversation, Pause

Next: TypeAlias = Callable[[Any], Awaitable[None]]
RunAgent: TypeAlias = Callable[[ChatCompletionAgent, Conversation], Awaitable[str | None]]


@dataclass(frozen=True)
class Scope:
    """What an agent and its sub-agents share in one turn."""

    turn: Turn
    arguments: Mapping[str, Any]
    tools: Mapping[str, Tool]
    mcp: McpPlugins
    emit: Callable[[Event], None]
    requests: list[Request] = field(default_factory=list)


class Call:
    """Afterwards, `pause` or `error` is set if the call has no result."""

    def __init__(
        self,
        context: AutoFunctionInvocationContext,
        resumed: Pause | None,
        scope: Scope,
        run_agent: RunAgent,
    ) -> None:
        assert context.function_call_content is not None
        self._context = context
        self._content = context.function_call_content
        self._function = context.function
        self._resumed = resumed
        self._scope = scope
        self._run_agent = run_agent
        known = scope.tools.get(self._function.fully_qualified_name)
        self._name = (known or self._function).name
        self._started = self._function.is_prompt
        self.pause: Pause | None = None
        self.error: BaseException | None = None

    async def run(self, kernel: Kernel, next: Next) -> None:
        """Go on to the owner's filters and the function, which get `kernel` as theirs."""
        method = getattr(self._function, "method", None)
        if self._resumed and self._resumed.kind == "approval":
            unlock(method)
        elif needs_approval(method):
            asked = self._content.to_kernel_arguments()
            shown = {name: asked[name] for name in asked if name not in self._scope.arguments}
            self._wait(Approval(self._name, shown), "approval")
            return
        self._scope.emit(Progress.using(self._name))
        # Left alone, the model's arguments would win, and it could name another caller.
        self._context.arguments.update(self._scope.arguments)
        if method is not None:
            self._context.function = self._function.model_copy(update={"method": self._invoke})
        filters = [*kernel.function_invocation_filters, (id(self), self._watch)]
        self._context.kernel = kernel.model_copy(update={"function_invocation_filters": filters})
        try:
            await next(self._context)
        except Exception as error:
            self.error = error

    async def _watch(self, context: FunctionInvocationContext, next: Next) -> None:
        """Catch an exception before Semantic Kernel turns it into text for the model."""
        if context.function is not self._context.function:
            return await next(context)  # The function invokes another, and may handle its errors.
        self.error = None
        try:
            return await next(context)
        except Exception as error:
            # Arguments of the wrong type are the model's to correct.
            if self._started or not isinstance(error, FunctionExecutionException):
                self.error = error
            if self.error is not None:
                self.error = unwrap(self.error, lambda e: isinstance(e, KernelInvokeException))
            raise

    async def _invoke(self, /, **arguments: Any) -> object:
        self._started = True
        if tool := remote_behind(self._function):
            return await self._ask_remote(tool, arguments["message"], arguments.get("agent"))
        if agent := chat_agent_behind(self._function):
            return await self._ask_agent(agent, arguments["messages"])
        match result := await _without_blocking(self._function.method, arguments):  # type: ignore[attr-defined]
            case Question():
                self._wait(result, "question")
            case BinaryContent():
                return self._attach(result)
            case [*items] if any(isinstance(item, BinaryContent) for item in items):
                return [self._attach(i) if isinstance(i, BinaryContent) else i for i in items]
        return result

    def _attach(self, content: BinaryContent) -> str:
        self._scope.turn.attach(file := file_of(content, self._function.name))
        return f"The file {file.name} goes to the user with your answer."

    async def _ask_remote(self, tool: RemoteTool, message: str, agent: str | None) -> str:
        if self._resumed and self._resumed.kind == "relay":
            step = await tool.decide(self._resumed.link, self._scope.turn.answers[self._resumed.id])
        else:
            step = await tool.call(message, agent=agent)
        if step.approvals:
            self._wait(Relay(step.link), "relay", link=step.link)
        return step.text

    async def _ask_agent(self, agent: ChatCompletionAgent, messages: str | list[str]) -> str | None:
        inner = self._resumed.inner if self._resumed else None
        if inner is None:
            inner = Conversation()
            for text in messages if isinstance(messages, list) else [messages]:
                inner.add(ChatMessageContent(role=AuthorRole.USER, content=str(text)))
        answer = await self._run_agent(agent, inner)
        if inner.pauses:
            self.pause = Pause(call=self._content, kind="agent", inner=inner)
        return answer

    def _wait(self, request: Request, kind: Any, link: str = "") -> None:
        self.pause = Pause(call=self._content, kind=kind, link=link)
        self._scope.requests.append(replace(request, id=self.pause.id))


async def _without_blocking(method: Callable[..., Any], arguments: dict[str, Any]) -> object:
    if (loop := home_loop(method)) and loop is not asyncio.get_running_loop():
        return await asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(method(**arguments), loop)
        )
    if iscoroutinefunction(method):
        return await method(**arguments)
    result = await in_thread(method, **arguments)
    if isasyncgen(result):
        return [item async for item in result]
    if isgenerator(result):
        return await in_thread(list, result)
    return await result if isawaitable(result) else result
