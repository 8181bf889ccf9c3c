"""One agent's part in one turn: the served agent's, a sub-agent's or a workflow member's."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from inspect import isawaitable
from typing import Any
from uuid import uuid4
from weakref import proxy

from agent_framework import (
    Agent,
    AgentResponse,
    ChatContext,
    ChatMiddleware,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    ContextProvider,
    FunctionInvocationContext,
    FunctionMiddleware,
    Message,
    ResponseStream,
    SessionContext,
    ToolApprovalMiddleware,
)

from any2a.adapter import Delta, Emit, Failed, Stopped, ToolGate, Turn, Usage, check_ending
from any2a_agent_framework.calls import FunctionCall, for_one_run
from any2a_agent_framework.state import Conversation, calls_in

_Next = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class Scope:
    """What all agents share in one turn."""

    turn: Turn
    kwargs: Mapping[str, Any]


# Classes, since the framework inspects a function's signature several times in each run. Each
# holds its run: the owner's middleware may go on in a task that has another turn's context.
@dataclass(eq=False)
class _AroundRequests(ChatMiddleware):
    run: "AgentRun"

    async def process(self, context: ChatContext, call_next: _Next) -> None:
        await self.run.on_request(context, call_next)


@dataclass(eq=False)
class _AroundCalls(FunctionMiddleware):
    run: "AgentRun"

    async def process(self, context: FunctionInvocationContext, call_next: _Next) -> None:
        await self.run.on_call(context, call_next)


class AgentRun(ContextProvider):
    """Takes a conversation on to an answer or a pause, and records in it all that finishes.

    The framework runs its own loop, on a copy of the agent. To go on in the middle of a round,
    the model's stored response is given again in place of the first request.
    """

    def __init__(
        self, agent: Agent[Any], conversation: Conversation, gate: ToolGate, scope: Scope
    ) -> None:
        super().__init__("any2a")
        self.truncated = False
        self._owners, self._conversation, self._gate, self._scope = agent, conversation, gate, scope
        self._replay = conversation.open_response()
        self._reached_history = False
        self._added_middleware: Sequence[object] = ()
        self._own_requests: list[ChatContext] = []
        self._provider_would_store = getattr(agent.client, "STORES_BY_DEFAULT", False)

    def _own_agent(self) -> Agent[Any]:
        """Not kept here, as the cycle would keep the turn in memory after its end."""
        own = copy(agent := self._owners)
        own.context_providers = [*agent.context_providers, self]
        # Weakly, since the framework holds on to middleware after the run.
        ours = _AroundRequests(proxy(self)), _AroundCalls(proxy(self))
        own.middleware = [*ours, *(agent.middleware or ())]
        # That would store calls before they have results. The conversation has each step.
        own.require_per_service_call_history_persistence = False
        # A history at the provider could be neither mended nor rolled back.
        if self._provider_would_store or agent.default_options.get("store"):
            own.default_options = agent.default_options | {"store": False}
        return own

    async def respond(self, emit: Emit | None = None, **options: Any) -> AgentResponse[Any]:
        """The agent's response, which is empty if the gate has stopped. `emit` gets deltas."""
        conversation = self._conversation
        messages = conversation.pending[: len(conversation.pending) - len(self._replay)]
        options["function_invocation_kwargs"] = dict(self._scope.kwargs)
        run: Any = partial(self._own_agent().run, messages, session=conversation.session, **options)
        try:
            if emit and may_stream(self._owners):
                async with run(stream=True) as stream:
                    async for update in stream:
                        for content in filter(_is_new_text, update.contents):
                            emit(Delta(content.text or ""))
                    response: AgentResponse[Any] | None = await stream.get_final_response()
            else:
                response = await run()
        except Stopped:
            return AgentResponse(messages=[])
        finally:
            # The framework leaves each in a cycle, which would keep the history and its files.
            for request in self._own_requests:
                vars(request).clear()
        if response is None:
            raise Failed("The agent's middleware ended the run and set no result.")
        if not self._reached_history:  # Middleware has answered, and kept the input from the model.
            conversation.drop_unanswered_input()
        return response

    async def before_run(self, *, context: SessionContext, **_: Any) -> None:
        self._reached_history = True
        self._added_middleware = context.get_middleware()
        # The owner's middleware may have rewritten the input, as to take a secret out.
        self._conversation.pending = [*context.input_messages, *self._replay]

    async def after_run(self, *, context: SessionContext, **_: Any) -> None:
        """Runs before every other provider's, and so before the history is stored."""
        response = context.response or AgentResponse(messages=[])
        self._end_round(response.messages)
        if response.user_input_requests:
            raise Failed(
                "A hosted tool or a middleware of the agent asked for input, which any2a cannot "
                "pass on. Ask from a function tool instead."
            )
        self._conversation.stored()

    async def on_request(self, context: ChatContext, call_next: _Next) -> None:
        # This list is the one from which the framework picks the tool for each call.
        if tools := (context.options or {}).get("tools"):
            tools[:] = map(for_one_run, tools)
        streamed = context.stream
        try:
            if self._replay:
                context.result = ChatResponse(messages=list(map(copy, self._replay)))
                self._replay = []
            else:
                await self._ask_model(context, call_next)
        finally:
            if streamed and isinstance(whole := context.result, ChatResponse):
                context.result = ResponseStream(_updates_of(whole), finalizer=lambda _: whole)

    async def _ask_model(self, context: ChatContext, call_next: _Next) -> None:
        self._end_round(context.messages)
        if self._provider_would_store:
            context.messages = [part for m in context.messages for part in _in_spoken_order(m)]
        context.stream = context.stream and _leaves_text_alone(self._added_middleware)
        if context.stream:
            context.stream_result_transforms.append(self._record)
        await call_next()
        if isinstance(context.result, ChatResponse):
            self._record(context.result)
        if _no_other_middleware_has(context, call_next):
            self._own_requests.append(context)

    def _record(self, response: ChatResponse[Any]) -> None:
        spent = response.usage_details or {}
        tokens = spent.get("input_token_count") or 0, spent.get("output_token_count") or 0
        self._scope.turn.add_usage(Usage(*tokens, requests=1))
        contents = [content for message in response.messages for content in message.contents]
        calls = calls_in(response.messages)
        is_text = bool(response.text) and not (calls or output_format(self._owners))
        reason = "refusal" if any(map(_is_refusal, contents)) else response.finish_reason
        self.truncated = check_ending(reason, usable=is_text)
        if not response.text and all(c.type in ("text", "text_reasoning") for c in contents):
            raise Stopped  # Providers refuse a history that holds an empty response.
        for call in calls:
            call.id = call.id or uuid4().hex
            call.call_id = call.call_id or call.id
        self._conversation.add_response(response.messages)

    def _end_round(self, messages: Sequence[Message]) -> None:
        """Record the results that `messages` end with, unless a call has paused or failed."""
        if self._gate.stopped:
            raise Stopped
        self._gate.next_round()
        if self._conversation.open_response():
            results = (message for message in reversed(messages) if message.role == "tool")
            self._conversation.add_response([next(results, Message("tool"))])

    async def on_call(self, context: FunctionInvocationContext, call_next: _Next) -> None:
        conversation, wanted = self._conversation, context.metadata["function_call_occurrence_id"]
        calls = zip(conversation.open_calls(), calls_in(conversation.open_response()), strict=True)
        call, content = next(pair for pair in calls if pair[0].id == wanted)
        calling = FunctionCall(
            self._scope.turn, self._gate, call, context, call_next, self._run_sub_agent
        )
        await calling.run(preapproved=await self._a_rule_approves(content))

    async def _a_rule_approves(self, call: Content) -> bool:
        for middleware in self._owners.middleware or ():
            if isinstance(middleware, ToolApprovalMiddleware):
                for rule in middleware.auto_approval_rules:
                    if await verdict if isawaitable(verdict := rule(call)) else verdict:
                        return True
        return False

    async def _run_sub_agent(
        self, agent: Agent[Any], gate: ToolGate, inner: Conversation, given: Mapping[str, Any]
    ) -> str:
        if not inner.pending:
            task = next(value for value in given.values() if isinstance(value, str))
            inner.add_messages([Message("user", [task])])
        return (await AgentRun(agent, inner, gate, self._scope).respond()).text


def output_format(agent: Agent[Any]) -> object:
    wanted = agent.default_options.get("response_format")
    return None if wanted == {"type": "text"} else wanted


def may_stream(agent: Agent[Any]) -> bool:
    """Not if the answer is JSON, or if the owner's code can still change or block it."""
    middleware = [*(agent.middleware or ()), *getattr(agent.client, "chat_middleware", ())]
    harmless = _leaves_text_alone(middleware)
    last_words = (type(provider).after_run.__module__ for provider in agent.context_providers)
    harmless &= all(module.startswith("agent_framework") for module in last_words)
    return harmless and type(agent).run is Agent.run and not output_format(agent)


def _leaves_text_alone(middleware: Sequence[object]) -> bool:
    return all(isinstance(each, FunctionMiddleware | ToolApprovalMiddleware) for each in middleware)


def _no_other_middleware_has(context: ChatContext, call_next: _Next) -> bool:
    """The client's comes first. That none follows shows only in the next step's private name."""
    earlier = getattr(context.client, "chat_middleware", ())
    return not earlier and call_next.__name__ == "final_wrapper"


def _in_spoken_order(message: Message) -> list[Message]:
    """The Responses client sends a message's text after its calls, away from its reasoning."""
    kinds = [content.type for content in message.contents]
    if not {"text_reasoning", "text", "function_call"} <= set(kinds):
        return [message]
    said, called, first_call = copy(message), copy(message), kinds.index("function_call")
    said.contents, called.contents = message.contents[:first_call], message.contents[first_call:]
    return [said, called]


def _is_new_text(content: Content) -> bool:
    return content.type == "text" and content.merge_mode != "replace" and not _is_refusal(content)


def _is_refusal(content: Content) -> bool:
    return content.additional_properties.get("model_output_kind") == "refusal"


async def _updates_of(response: ChatResponse[Any]) -> AsyncIterator[ChatResponseUpdate]:
    for message in response.messages:
        yield ChatResponseUpdate(role="assistant", contents=message.contents)


def answer_in(response: AgentResponse[Any]) -> str:
    """The text after the last round of calls, or the results if middleware ended the run there."""
    said: list[str] = []
    for message in reversed(response.messages):
        if message.role == "tool" and not said:
            return "\n".join(str(content.result) for content in message.contents)
        if message.role != "assistant":
            break
        said.append("".join(c.text or "" for c in message.contents if c.type == "text"))
    return "\n\n".join(filter(None, reversed(said)))
