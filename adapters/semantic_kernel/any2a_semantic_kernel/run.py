"""One agent's part in one turn: the served agent's, a sub-agent's or a member's."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing
from copy import deepcopy
from functools import partial
from itertools import count
from typing import Any

from semantic_kernel.agents import ChatCompletionAgent, ChatHistoryAgentThread
from semantic_kernel.connectors.ai.function_choice_type import FunctionChoiceType
from semantic_kernel.contents import AuthorRole, ChatHistory, StreamingChatMessageContent
from semantic_kernel.functions import KernelArguments

from any2a.adapter import Delta, Emit, Failed, ToolGate
from any2a_semantic_kernel.calls import FunctionCall, Scope
from any2a_semantic_kernel.model import ModelResponse, counted, with_responder
from any2a_semantic_kernel.state import Conversation, calls_in

_NO_ANSWER = (
    "The model used up its tool rounds and gave no answer. Raise maximum_auto_invoke_attempts in "
    "the agent's function_choice_behavior."
)


class _Stopped(BaseException):
    """Leaves the agent once the gate has stopped. No handler of the owner's takes it."""


class AgentRun:
    """Takes a conversation on to an answer or a pause, and records in it all that finishes.

    A chat service runs the loop of requests and calls, and cannot start in the middle of a round.
    So the agent gets a stand-in with a loop that can, which uses the real one for each request.
    """

    def __init__(
        self, agent: ChatCompletionAgent, conversation: Conversation, gate: ToolGate, scope: Scope
    ) -> None:
        self._conversation, self._gate, self._scope = conversation, gate, scope
        self.response = ModelResponse(scope.turn)
        kernel = scope.mcp.fill(agent.kernel)
        self._kernel = with_responder(kernel, counted(scope.turn))
        # A run writes to its agent and to its settings, so it gets copies.
        given = KernelArguments() if agent.arguments is None else agent.arguments
        self._arguments = KernelArguments(deepcopy(given.execution_settings))
        self._arguments.update({**given, **scope.arguments})
        ours = {"kernel": with_responder(kernel, self._respond), "arguments": None}
        self._agent = agent.model_copy(update=ours)
        self._pieces: list[str] = []
        self._rounds: list[Any] | None = conversation.rounds_since_input()

    async def answer(self, emit: Emit | None = None) -> str:
        """The agent's answer, which means nothing if the gate has stopped. `emit` gets deltas."""
        agent, messages = self._agent, self._conversation.history.messages
        # The input goes in by itself, also on resuming, as a subclass may check or rewrite it.
        *earlier, said = messages[: len(messages) - len(self._rounds or ())]
        is_text = said.role == AuthorRole.USER and len(said.items) == 1 and not said.name
        message = (is_text and said.content) or said
        thread = ChatHistoryAgentThread(ChatHistory(messages=earlier))
        options: dict[str, Any] = {"thread": thread, "arguments": self._arguments}
        # A method that a subclass replaces may be a guard, so that is the one to use.
        ways = "invoke_stream", "get_response", "invoke"
        own = (w for w in ways if getattr(type(agent), w) is not getattr(ChatCompletionAgent, w))
        try:
            match next(own, "invoke_stream" if emit else "get_response"):
                case "get_response":
                    self._pieces = [str(await agent.get_response(message, **options))]
                case "invoke":
                    self._pieces = [str(item) async for item in agent.invoke(message, **options)][
                        -1:
                    ]
                case _:
                    async for item in agent.invoke_stream(message, **options):
                        if not getattr(item.message, "choice_index", 0) and item.message.content:
                            self._pieces.append(item.message.content)
                            if emit:
                                emit(Delta(item.message.content))
        except _Stopped:
            return ""
        if self._rounds is not None:  # A subclass has answered, and kept the input from the model.
            self._conversation.drop_unanswered_input()
        return "".join(self._pieces)

    async def _respond(
        self,
        service: Any,
        streaming: bool,
        chat_history: ChatHistory,
        settings: Any,
        **options: Any,
    ) -> AsyncIterator[list[Any]]:
        conversation, behavior = self._conversation, settings.function_choice_behavior
        if self._rounds == []:
            conversation.history.messages[-1] = chat_history[-1]
        rounds, self._rounds = self._rounds or [], None
        chat_history.extend(rounds)
        limit = behavior.maximum_auto_invoke_attempts if behavior else 0
        # Forced rounds from before a pause count, or each yes would force another call.
        forced = behavior and behavior.type_ == FunctionChoiceType.REQUIRED
        for number in count(sum(bool(calls_in(message)) for message in rounds) if forced else 0):
            await self._run_calls(chat_history, settings, max(number - 1, 0), streaming)
            self._pieces, self.response = [], ModelResponse(self._scope.turn)
            if (ending := conversation.ending) is not None:
                conversation.ending = None
                yield [
                    StreamingChatMessageContent(
                        AuthorRole.ASSISTANT, content=ending, choice_index=0
                    )
                ]
                return
            offered = behavior and behavior.model_copy(update={"maximum_auto_invoke_attempts": 0})
            single = {"function_choice_behavior": None if 0 < limit <= number else offered}
            request = _for_request(chat_history), settings.model_copy(update=single)
            async with aclosing(
                self.response.read(service, streaming, *request, **options)
            ) as parts:
                async for choices in parts:
                    yield choices
            if calls_in(message := self.response.message(self._agent.name)) and number >= limit:
                raise Failed(_NO_ANSWER)
            if message.items:
                conversation.add(message)
            if not calls_in(message):
                return
            chat_history.add_message(message)

    async def _run_calls(
        self, history: ChatHistory, settings: Any, number: int, streaming: bool
    ) -> None:
        conversation = self._conversation
        if not (calls := conversation.open_calls()):
            return
        options = {"arguments": self._arguments, "execution_settings": settings}
        options |= {
            "function_behavior": settings.function_choice_behavior,
            "is_streaming": streaming,
        }
        options |= {"function_call_count": len(calls), "request_index": number}
        calling = partial(FunctionCall, conversation, self._kernel, self._gate, self._scope)
        added = await asyncio.gather(
            *(calling(c, self._run_sub_agent).run(history, options) for c in calls)
        )
        if self._gate.stopped:
            raise _Stopped
        # In the calls' order: Gemini has nothing else to pair them by.
        start = len(conversation.history)
        for call, (*_, result) in zip(calls, added, strict=True):
            conversation.add_result(call, str(result.items[0]))
        conversation.history.extend(message for *by_filters, _ in added for message in by_filters)
        history.extend(conversation.history.messages[start:])
        self._gate.next_round()

    async def _run_sub_agent(
        self,
        agent: ChatCompletionAgent,
        gate: ToolGate,
        inner: Conversation,
        given: Mapping[str, Any],
    ) -> str:
        if not inner.history.messages:
            for text in said if isinstance(said := given["messages"], list) and said else [said]:
                inner.history.add_user_message(str(text) or " ")
        return await AgentRun(agent, inner, gate, self._scope).answer()


def _for_request(history: ChatHistory) -> ChatHistory:
    """Gemini's connector merges results in place, and then removes the first equal message."""
    messages = list(history.messages)
    for place, message in enumerate(messages):
        if message.role == AuthorRole.TOOL:
            messages[place] = message.model_copy(
                update={"items": [*message.items], "metadata": {"place": place}}
            )
    return history.model_copy(update={"messages": messages})
