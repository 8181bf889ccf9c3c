"""One function call of a served agent, on its way through the gate and the owner's filters."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.contents import ChatHistory, FunctionResultContent
from semantic_kernel.exceptions import FunctionExecutionException, KernelInvokeException
from semantic_kernel.functions import FunctionResult

from any2a.adapter import (
    Approval,
    Question,
    Tool,
    ToolCall,
    ToolGate,
    Turn,
    call_function,
    needs_approval,
    unwrap,
)
from any2a_semantic_kernel.content import without_files
from any2a_semantic_kernel.mcp import McpPlugins, on_home_loop
from any2a_semantic_kernel.profile import agent_behind
from any2a_semantic_kernel.remote import remote_behind
from any2a_semantic_kernel.state import Conversation


@dataclass(frozen=True)
class Scope:
    """What an agent and its sub-agents share in one turn."""

    turn: Turn
    arguments: Mapping[str, Any]
    tools: Mapping[str, Tool]
    mcp: McpPlugins


@dataclass
class FunctionCall:
    conversation: Conversation
    kernel: Kernel
    gate: ToolGate
    scope: Scope
    call: ToolCall
    run_sub_agent: Callable[..., Awaitable[str]]
    _started: bool = False
    _error: BaseException | None = None
    _request: Approval | Question | None = None

    async def run(self, history: ChatHistory, options: Mapping[str, Any]) -> list[Any]:
        """The messages that the owner's filters add to the history, and then the result."""
        # Last in the list is outermost, where no filter of the owner's can undo a pause.
        filters = [*self.kernel.auto_function_invocation_filters, (id(self), self._filter)]
        kernel = self.kernel.model_copy(update={"auto_function_invocation_filters": filters})
        own = history.model_copy(update={"messages": list(history.messages)})
        await kernel.invoke_function_call(self.conversation.content_of(self.call), own, **options)
        return [*own.messages[len(history) : -1], own[-1]]

    async def _filter(self, context: Any, next: Any) -> None:
        function, gate, call = context.function, self.gate, self.call
        label = (self.scope.tools.get(function.fully_qualified_name) or function).name
        through = partial(self._through_filters, context, next)
        if tool := remote_behind(function):
            result = await gate.call_remote(call, tool, label=label, through=through)
        else:
            # Left alone, the model's arguments would win, and it could name another caller.
            context.arguments.update(self.scope.arguments)
            if isinstance(agent := agent_behind(function), ChatCompletionAgent):
                step = partial(self.run_sub_agent, agent)
                result = await gate.call_agent(
                    call, Conversation.load, step, label=label, through=through
                )
            else:
                result = await self._call_function(context, label, through)
        context.function_result = FunctionResult(function=function.metadata, value=str(result))

    async def _call_function(self, context: Any, label: str, through: Callable[..., Any]) -> object:
        function, method = context.function, getattr(context.function, "method", None)
        asked = context.function_call_content.to_kernel_arguments()
        shown = [name for name in asked if name not in self.scope.arguments]

        def approval_for(arguments: Mapping[str, Any]) -> Approval:
            return Approval(label, {name: arguments[name] for name in shown if name in arguments})

        async def body(**arguments: Any) -> object:
            # A filter, or a newer signature, may have changed what the person approved.
            if approval and not self.gate.covers(self.call, now := approval_for(arguments)):
                self._request = now
                return None
            result = await on_home_loop(function.method, call_function(function.method, arguments))
            self._request = result if isinstance(result, Question) else None
            return without_files(result, function.name, self.scope.turn)

        approval: Approval | bool = False
        if needs_approval(method):
            try:
                approval = approval_for(function.gather_function_parameters(context))
            except FunctionExecutionException:
                method = None  # It stays locked, and the model hears what is wrong with the call.
        invoke = partial(through, body)
        return await self.gate.call(
            self.call, invoke, function=method, approval=approval, label=label
        )

    async def _through_filters(self, context: Any, next: Any, body: Callable[..., Any]) -> object:
        """Run the owner's filters around `body`, and give the text that the model would get."""

        async def method(**arguments: Any) -> object:
            self._started = True
            return await body(**arguments)

        self._started = context.function.is_prompt
        if not self._started:
            context.function = context.function.model_copy(update={"method": method})
        watch = partial(self._catch_error, context.function)
        filters = [*self.kernel.function_invocation_filters, (id(self), watch)]
        context.kernel = self.kernel.model_copy(update={"function_invocation_filters": filters})
        await next(context)
        if self._error and not self.gate.is_for_model(self._error):
            raise self._error
        content = FunctionResultContent.from_function_call_content_and_result
        text = str(content(context.function_call_content, context.function_result))
        if context.terminate:
            self.conversation.ending = text
        return self._request or text

    async def _catch_error(self, function: object, context: Any, next: Any) -> Any:
        """Catch an exception before Semantic Kernel turns it into text for the model."""
        if context.function is not function:
            return await next(context)  # The function invokes another, and may handle its errors.
        self._error = None
        try:
            return await next(context)
        except Exception as error:
            # Arguments of the wrong type are the model's to correct.
            if self._started or not isinstance(error, FunctionExecutionException):
                self._error = unwrap(error, lambda outer: isinstance(outer, KernelInvokeException))
            raise
