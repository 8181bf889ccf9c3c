"""One agent's part in one turn: the served agent's, or a sub-agent's."""

import asyncio
from copy import deepcopy

from semantic_kernel.agents import ChatCompletionAgent, ChatHistoryAgentThread
from semantic_kernel.connectors.ai import FunctionChoiceBehavior
from semantic_kernel.connectors.ai.chat_completion_client_base import ChatCompletionClientBase
from semantic_kernel.connectors.ai.function_choice_type import FunctionChoiceType
from semantic_kernel.contents import (
    AuthorRole,
    ChatHistory,
    ChatMessageContent,
    FunctionResultContent,
)
from semantic_kernel.filters import AutoFunctionInvocationContext
from semantic_kernel.functions import FunctionResult, KernelArguments

from any2a.adapter import DENIED, Delta
from any2a_semantic_kernel.calls import Call, Next, Scope
from any2a_semantic_kernel.state import Conversation, Pause, result_message

_NO_TOOLS = FunctionChoiceBehavior(enable_kernel_functions=False, maximum_auto_invoke_attempts=0)


class _NoResult:
    """Stands in for the result of a call that paused or failed. It is never stored."""


class Run:
    """Takes a conversation on to an answer or a pause, and records in it all that finishes."""

    def __init__(
        self,
        agent: ChatCompletionAgent,
        conversation: Conversation,
        scope: Scope,
        *,
        streams: bool = False,
    ) -> None:
        self._conversation = conversation
        self._scope = scope
        self._streams = streams
        self._owner_kernel = scope.mcp.fill(agent.kernel)
        # Last in the list is outermost, where no filter of the owner's can undo a pause.
        filters = [*agent.kernel.auto_function_invocation_filters, (id(self), self._filter)]
        kernel = self._owner_kernel.model_copy(update={"auto_function_invocation_filters": filters})
        # A run writes to its agent and to its settings, so it gets copies.
        self._agent = agent.model_copy(update={"kernel": kernel, "arguments": None})
        own = agent.arguments or KernelArguments()
        self._arguments = KernelArguments(deepcopy(own.execution_settings))
        self._arguments.update({**own, **scope.arguments})
        _, self.settings = kernel.select_ai_service(
            arguments=self._arguments, type=ChatCompletionClientBase
        )
        self._resumed = {id(pause.call): pause for pause in conversation.pauses}
        self._working = ChatHistory()
        self._error: BaseException | None = None
        self.filter_answer: str | None = None
        """The result with which a filter of the owner's ended the run."""

    async def answer(self) -> str | None:
        """The agent's answer, or `None` if it paused."""
        await self._resume()
        may_use_tools = self._spend_forced_rounds()
        text = await self._ask_model() if may_use_tools and not self._stopped else None
        if text is None and not self._stopped:
            # The tool rounds are used up. Unlike get_response, a stream then just ends.
            self._choose_tools(_NO_TOOLS)
            if not (text := await self._ask_model()):
                raise RuntimeError(
                    "The model used up its tool rounds and gave no answer. Raise "
                    "maximum_auto_invoke_attempts in the agent's function_choice_behavior."
                )
        if self._error:
            raise self._error
        if self._conversation.pauses:
            return None
        if text:
            role, name = AuthorRole.ASSISTANT, self._agent.name
            self._conversation.add(ChatMessageContent(role=role, content=text, name=name))
        return text or self.filter_answer or ""

    @property
    def _stopped(self) -> bool:
        return bool(self._error or self._conversation.pauses) or self.filter_answer is not None

    def _spend_forced_rounds(self) -> bool:
        """Whether a round is left. Those before a pause count, or each yes would force a call."""
        behavior = self.settings.function_choice_behavior or self._agent.function_choice_behavior
        if not (self._resumed and behavior and behavior.type_ == FunctionChoiceType.REQUIRED):
            return True
        left = behavior.maximum_auto_invoke_attempts - self._conversation.tool_rounds()
        self._choose_tools(behavior.model_copy(update={"maximum_auto_invoke_attempts": left}))
        return left > 0

    def _choose_tools(self, behavior: FunctionChoiceBehavior) -> None:
        self._agent = self._agent.model_copy(update={"function_choice_behavior": behavior})
        for settings in (self._arguments.execution_settings or {}).values():
            settings.function_choice_behavior = behavior

    async def _resume(self) -> None:
        pauses, self._conversation.pauses = self._conversation.pauses, []
        if not pauses:
            return
        history = ChatHistory(messages=list(self._conversation.history.messages))
        try:
            await asyncio.gather(*(self._resume_call(pause, history) for pause in pauses))
        finally:
            self._record(history.messages)

    async def _resume_call(self, pause: Pause, history: ChatHistory) -> None:
        answer = self._scope.turn.answers.get(pause.id)
        if pause.kind == "question":
            self._conversation.add_input(result_message(pause.call, answer))
        elif pause.kind == "approval" and answer is not True:
            self._conversation.add(result_message(pause.call, DENIED))
        else:
            await self._agent.kernel.invoke_function_call(
                pause.call, history, arguments=self._arguments, execution_settings=self.settings
            )

    async def _ask_model(self) -> str | None:
        """The text after the last round of tools, or `None` if the stream ended on that round."""
        pieces: list[str] = []

        async def end_round(message: ChatMessageContent) -> None:
            pieces.clear()
            self._record([message])

        self._working = history = ChatHistory(messages=list(self._conversation.history.messages))
        try:
            async for item in self._agent.invoke_stream(
                thread=ChatHistoryAgentThread(history),
                arguments=self._arguments,
                on_intermediate_message=end_round,
            ):
                if item.message.choice_index == 0 and (piece := item.message.content):
                    pieces.append(piece)
                    if self._streams:
                        self._scope.emit(Delta(piece))
        except BaseException:
            # A round that is cut short never reaches the thread, though some calls have finished.
            self._record(self._working.messages)
            raise
        return None if history[-1].role == AuthorRole.TOOL else "".join(pieces)

    def _record(self, messages: list[ChatMessageContent]) -> None:
        known = set(map(id, self._conversation.history.messages))
        for message in messages:
            unfinished = any(
                isinstance(item, FunctionResultContent) and isinstance(item.result, _NoResult)
                for item in message.items
            )
            if id(message) not in known and message.role != AuthorRole.SYSTEM and not unfinished:
                self._conversation.add(message)

    async def _filter(self, context: AutoFunctionInvocationContext, next: Next) -> None:
        self._working = context.chat_history or self._working
        resumed = self._resumed.get(id(context.function_call_content))
        call = Call(context, resumed, self._scope, self._run_sub_agent)
        await call.run(self._owner_kernel, next)
        if call.error:
            self._error = self._error or call.error
        elif call.pause:
            self._conversation.pauses.append(call.pause)
        else:
            if context.terminate:
                self.filter_answer = str(context.function_result or "")
            return
        # Unlike an exception, this lets the round's other calls finish and be recorded.
        context.terminate = True
        context.function_result = FunctionResult(
            function=context.function.metadata, value=_NoResult()
        )

    async def _run_sub_agent(self, agent: ChatCompletionAgent, inner: Conversation) -> str | None:
        return await Run(agent, inner, self._scope).answer()
