"""An agent's function calls, on their way through the gate and the owner's filters."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.contents import ChatHistory, FunctionResultContent
from semantic_kernel.exceptions import FunctionExecutionException, KernelInvokeException
from semantic_kernel.functions import FunctionResult

from any2a.adapter import Approval, Stopped, Tool, ToolCall, ToolGate, Turn, needs_approval, unwrap
from any2a_semantic_kernel.content import as_message, as_stored, calls_in, without_files
from any2a_semantic_kernel.mcp import McpPlugins, call_on_its_loop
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
class Calls:
    """Runs a round as a chat service would, and stores its results once all of them are there."""

    kernel: Kernel
    conversation: Conversation
    gate: ToolGate
    scope: Scope
    run_sub_agent: Callable[..., Awaitable[str]]

    async def run(self, history: ChatHistory, **options: Any) -> str | None:
        """Run the open calls. Gives the result with which a filter has ended the run, if any."""
        if not (calls := self.conversation.open_calls()):
            return None
        asked = (messages := self.conversation.messages)[-1]
        invoke = partial(self._invoke, history, options | {"function_call_count": len(calls)})
        last = history[-1]
        results = await asyncio.gather(*map(invoke, calls, calls_in(as_message(asked))))
        # What filters have added must follow the results. Their other changes stay in the run.
        ends = (place for place in range(len(history), 0, -1) if history[place - 1] == last)
        end = next(ends, len(history))
        added, history.messages[end:] = history.messages[end:], []
        asked.setdefault("added", []).extend(map(as_stored, added))  # Stored, for after a pause.
        if self.gate.stopped:
            raise Stopped
        # In the calls' order: Gemini has nothing else to pair them by.
        for call, result in zip(calls, results, strict=True):
            self.conversation.add_result(call, result)
        messages += asked.pop("added")
        self.gate.next_round()
        # A call that went on to pause has had another result since.
        return next((text for text in asked.pop("endings", [])[::-1] if text in results), None)

    async def _invoke(self, history: Any, options: Any, call: ToolCall, content: Any) -> str:
        # Last in the list is outermost, where no filter of the owner's can undo a pause.
        filters = [*self.kernel.auto_function_invocation_filters, (0, partial(self._filter, call))]
        kernel = self.kernel.model_copy(update={"auto_function_invocation_filters": filters})
        await kernel.invoke_function_call(content, history, **options)
        return str(history.messages.pop().items[0])

    async def _filter(self, call: ToolCall, context: Any, next: Any) -> None:
        function, gate, context.kernel = context.function, self.gate, self.kernel
        label = (self.scope.tools.get(function.fully_qualified_name) or function).name
        how: Any = {"label": label, "through": partial(self._through_filters, context, next)}
        if tool := remote_behind(function):
            result = await gate.call_remote(call, tool, **how)
        else:
            # Left alone, the model's arguments would win, and it could name another caller.
            context.arguments.update(self.scope.arguments)
            if isinstance(agent := agent_behind(function), ChatCompletionAgent):
                step = partial(self.run_sub_agent, agent)
                result = await gate.call_agent(call, Conversation.load, step, **how)
            else:
                result = await self._call_function(call, context, **how)
        context.function_result = FunctionResult(function=function.metadata, value=str(result))

    async def _call_function(self, call: ToolCall, context: Any, **how: Any) -> object:
        function, method = context.function, getattr(context.function, "method", None)

        async def invoke(**arguments: Any) -> object:
            result = await call_on_its_loop(function.method, arguments)
            return without_files(result, function.name, self.scope.turn)

        if needs_approval(method):
            try:
                converted = function.gather_function_parameters(context)
                how["approval"] = Approval(how["label"], converted)
            except FunctionExecutionException:
                method = None  # It stays locked, and the model hears what is wrong with the call.
        asked = context.function_call_content.to_kernel_arguments()
        shows = asked.keys() - self.scope.arguments.keys()
        return await self.gate.call(call, invoke, function=method, shows=shows, **how)

    async def _through_filters(self, context: Any, next: Any, body: Callable[..., Any]) -> str:
        """Run the owner's filters around `body`, and give the text that the model would get."""
        started, failure = context.function.is_prompt, None

        async def method(**arguments: Any) -> object:
            nonlocal started
            started = True
            return await body(**arguments)

        function = context.function.model_copy(update={"method": method})

        async def invoke(*args: Any, **kwargs: Any) -> object:
            """Catch an exception before Semantic Kernel turns it into text for the model."""
            nonlocal failure
            try:
                failure = None
                return await function.invoke(*args, **kwargs)
            except Exception as error:
                # Arguments of the wrong type are the model's to correct.
                if started or not isinstance(error, FunctionExecutionException):
                    failure = unwrap(error, lambda outer: isinstance(outer, KernelInvokeException))
                raise

        context.function = function.model_copy(update={"invoke": invoke})
        await next(context)
        if failure and not self.gate.is_for_model(failure):
            raise failure
        content = FunctionResultContent.from_function_call_content_and_result
        text = str(content(context.function_call_content, context.function_result))
        if context.terminate:  # It is stored, as another call of the round may pause.
            self.conversation.messages[-1].setdefault("endings", []).append(text)
        return text
