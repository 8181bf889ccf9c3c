"""One agent's part in one turn: the served agent's, a sub-agent's or a member's."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from copy import deepcopy
from functools import lru_cache
from itertools import count, takewhile
from typing import Any

from semantic_kernel.agents import ChatCompletionAgent, ChatHistoryAgentThread
from semantic_kernel.connectors.ai.function_choice_type import FunctionChoiceType
from semantic_kernel.contents import AuthorRole, ChatHistory, StreamingChatMessageContent
from semantic_kernel.functions import KernelArguments
from semantic_kernel.prompt_template import KernelPromptTemplate, PromptTemplateConfig

from any2a.adapter import Delta, Emit, Failed, Stopped, ToolGate
from any2a_semantic_kernel.calls import Calls, Scope
from any2a_semantic_kernel.content import as_input, as_message, as_stored, calls_in, is_round
from any2a_semantic_kernel.model import ModelResponse, stand_in
from any2a_semantic_kernel.state import Conversation


class AgentRun:
    """Takes a conversation on to an answer or a pause, and records in it all that finishes.

    A chat service runs the loop of requests and calls, and cannot start in the middle of a round.
    So the agent gets a stand-in with a loop that can, which uses the real one for each request.
    """

    def __init__(
        self, agent: ChatCompletionAgent, conversation: Conversation, gate: ToolGate, scope: Scope
    ) -> None:
        self._agent, self._conversation, self._gate, self._scope = agent, conversation, gate, scope
        self.response = ModelResponse(scope.turn)
        services = {id: stand_in(each, scope.turn) for id, each in agent.kernel.services.items()}
        self._kernel = scope.mcp.fill(agent.kernel, services=services)
        self._pieces: list[str] = []
        self._rounds: list[Any] | None = [*takewhile(is_round, reversed(conversation.messages))]
        """The calls and results since the input, last first, until the agent has taken them."""
        self._lent: list[Any] = []
        """The conversation's messages, as the objects that the agent has been given."""
        self._may_edit = type(agent) is not ChatCompletionAgent

    async def answer(self, emit: Emit | None = None) -> str:
        """The agent's answer, which means nothing if the gate has stopped. `emit` gets deltas."""
        # The input goes in by itself, also on resuming, as a subclass may check or rewrite it.
        place = -1 - len(self._rounds or ())
        said = as_input(self._conversation.messages[place])
        earlier, self._lent = ChatHistory(), self._conversation.parse(as_message, place)
        earlier.messages.extend(self._lent)  # Past validation.
        try:
            with suppress(Stopped):
                await self._invoke(said, ChatHistoryAgentThread(earlier), emit)
        finally:
            if self._may_edit:
                self._conversation.keep_edits(self._lent)
        if self._rounds is not None:  # A subclass has answered, and kept the input from the model.
            self._conversation.drop_unanswered_input()
        return "".join(self._pieces)

    async def _invoke(self, said: Any, thread: ChatHistoryAgentThread, emit: Emit | None) -> None:
        agent = self._copy_agent()
        options: Any = {"thread": thread, "arguments": agent.arguments}
        # A method that a subclass replaces may be a guard, so that is the one to use.
        ways = "invoke_stream", "get_response", "invoke"
        own = (w for w in ways if getattr(type(agent), w) is not getattr(ChatCompletionAgent, w))
        match next(own, "invoke_stream" if emit else "get_response"):
            case "get_response":
                self._pieces = [str(await agent.get_response(said, **options))]
            case "invoke":
                async for response in agent.invoke(said, **options):
                    self._pieces = [str(response)]
            case _:
                async for item in agent.invoke_stream(said, **options):
                    if not getattr(item.message, "choice_index", 0) and item.message.content:
                        self._pieces.append(item.message.content)
                        if emit:
                            emit(Delta(item.message.content))

    def _copy_agent(self) -> ChatCompletionAgent:
        """A run writes to its agent and to its settings, so it gets copies."""
        agent = self._agent
        given = KernelArguments() if agent.arguments is None else agent.arguments
        arguments = KernelArguments(deepcopy(given.execution_settings))
        arguments.update({**given, **self._scope.arguments})
        kernel = self._kernel.model_copy(update={"select_ai_service": self._select_service})
        ours: dict[str, object] = {"kernel": kernel, "arguments": arguments}
        if type(agent) is not ChatCompletionAgent:
            # An agent adds its `service` to its kernel again whenever one of its fields is set.
            ours["service"] = stand_in(agent.service, self._scope.turn)
        elif agent.instructions is not None and not agent.prompt_template:
            ours["prompt_template"] = _template(agent.instructions)
        return agent.model_copy(update=ours)

    def _select_service(self, function: Any = None, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        """The agent selects for no function. A prompt in its instructions or its guard has one."""
        service, settings = self._agent.kernel.select_ai_service(function, *args, **kwargs)
        return stand_in(service, self._scope.turn, None if function else self._respond), settings

    def _take_input(self, history: ChatHistory) -> None:
        """Store the input as a subclass has passed it on. On resuming, it is stored already."""
        earlier, start = set(map(id, self._lent)), len(history) - 1
        while start and history[start - 1].role == "user" and id(history[start - 1]) not in earlier:
            start -= 1
        if self._rounds:
            del history.messages[start:]
            self._lend_new(history)
        else:
            self._conversation.messages[-1:] = map(as_stored, history.messages[start:])
            self._lent += history.messages[start:]

    def _lend_new(self, history: ChatHistory) -> None:
        new = list(map(as_message, self._conversation.messages[len(self._lent) :]))
        self._lent += new
        history.extend(new)

    async def _respond(
        self, service: Any, streaming: bool, chat_history: Any, settings: Any, **options: Any
    ) -> AsyncIterator[list[Any]]:
        messages, behavior = self._conversation.messages, settings.function_choice_behavior
        if self._rounds is not None:
            self._take_input(chat_history)
        rounds, self._rounds = self._rounds or [], None
        limit = behavior.maximum_auto_invoke_attempts if behavior else 0
        offered = behavior and behavior.model_copy(update={"maximum_auto_invoke_attempts": 0})
        calls = Calls(self._kernel, self._conversation, self._gate, self._scope, self._delegate)
        told = {"arguments": options.get("arguments"), "execution_settings": settings}
        told |= {"function_behavior": behavior, "is_streaming": streaming}
        # Forced rounds from before a pause count, or each yes would force another call.
        forced = behavior and behavior.type_ == FunctionChoiceType.REQUIRED
        for number in count(sum("tool_calls" in each for each in rounds) if forced else 0):
            if self._kernel.auto_function_invocation_filters and "tool_calls" in messages[-1]:
                self._may_edit = True
            ending = await calls.run(chat_history, request_index=max(number - 1, 0), **told)
            self._lend_new(chat_history)
            self._pieces, self.response = [], ModelResponse(self._scope.turn)
            if ending is not None:
                role = AuthorRole.ASSISTANT
                yield [StreamingChatMessageContent(role, content=ending, choice_index=0)]
                return
            single = {"function_choice_behavior": None if 0 < limit <= number else offered}
            request = _for_request(chat_history), settings.model_copy(update=single)
            async with aclosing(self.response.read(service, streaming, *request, **options)) as it:
                async for choices in it:
                    yield choices
            if calls_in(message := self.response.message(self._agent.name)) and number >= limit:
                raise Failed(
                    "The model used up its tool rounds and gave no answer. Raise "
                    "maximum_auto_invoke_attempts in the agent's function_choice_behavior."
                )
            if message.items:
                messages.append(as_stored(message))
                # A subclass gets a whole answer as the service gave it, and may redact it.
                self._lent.append(message if streaming or calls_in(message) else choices[0])
            if not calls_in(message):
                return
            chat_history.add_message(message)

    async def _delegate(
        self, agent: ChatCompletionAgent, gate: ToolGate, inner: Conversation, given: Any
    ) -> str:
        if not inner.messages:
            said = given["messages"]
            for text in said if said and isinstance(said, list) else [said]:
                inner.say("user", str(text) or " ")
        return await AgentRun(agent, inner, gate, self._scope).answer()


@lru_cache
def _template(instructions: str) -> KernelPromptTemplate:
    """An agent parses its instructions in its first run, and each copy of it has a first run."""
    return KernelPromptTemplate(prompt_template_config=PromptTemplateConfig(template=instructions))


def _for_request(history: ChatHistory) -> ChatHistory:
    """Gemini's connector merges results in place, and then removes the first equal message."""
    messages = list(history.messages)
    for place, each in enumerate(messages):
        if each.role == "tool":
            own = {"items": [*each.items], "metadata": {"place": place}}
            messages[place] = each.model_copy(update=own)
    return history.model_copy(update={"messages": messages})
