"""Stand-ins for an orchestration's members and user, which go through the gate."""

import asyncio
import json
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from functools import partial
from types import SimpleNamespace
from typing import Any

from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.agents.orchestration.handoffs import HANDOFF_PLUGIN_NAME
from semantic_kernel.contents import AuthorRole, ChatMessageContent, StreamingChatMessageContent

from any2a.adapter import NO_RESULT, Emit, Question, ToolCall, ToolGate
from any2a_semantic_kernel.calls import Scope
from any2a_semantic_kernel.content import as_message, as_stored, calls_in, is_round
from any2a_semantic_kernel.orchestration.state import TeamState
from any2a_semantic_kernel.run import AgentRun
from any2a_semantic_kernel.state import Conversation

SEEN = "any2a_seen"
"""Marks a response that the owner's callbacks must not get: a replayed one, or a filler."""
TRUNCATED = "any2a_truncated"


class Steps:
    """One turn's steps. Once one pauses or fails, the rest give fillers and the run winds down."""

    def __init__(self, state: TeamState, gate: ToolGate, scope: Scope) -> None:
        self.state, self.gate, self.scope = state, gate, scope
        self.stopped = False
        self.error: BaseException | None = None
        self.last_response: ChatMessageContent | None = None
        """What a member last said, unless it handed off or completed the task."""
        self._taken = Counter[str]()
        self._running: set[asyncio.Task[object]] = set()

    async def take(
        self, name: str, step: Callable[[ToolCall], Coroutine[Any, Any, object]]
    ) -> str | None:
        """The step's result, or `None` if the run has stopped."""
        self._taken[name] += 1
        if self.stopped:
            return None
        # A task of its own: cancelling the runtime's would have it log an error.
        task = asyncio.create_task(step(ToolCall(f"{name}:{self._taken[name]}", name)))
        self._running.add(task)
        await asyncio.wait([task])
        try:
            if (result := task.result()) is not NO_RESULT:
                return str(result)
        except (Exception, asyncio.CancelledError) as error:
            self.error = self.error or error
        self.stopped = True
        return None

    def cancel(self) -> None:
        self.stopped = True
        for task in self._running:
            task.cancel()

    async def ask_user(self, *_: object) -> ChatMessageContent:
        """Takes the place of a `human_response_function`."""
        question = self.last_response.content if self.last_response else ""
        question = question or "What would you like to say?"

        async def ask() -> Question:
            return Question(question)

        if not self.stopped:
            self.state.say("assistant", question)
        answer = await self.take("<user>", partial(self.gate.call, invoke=ask, label=""))
        if answer is not None:
            self.state.say("user", answer)
        return ChatMessageContent(role=AuthorRole.USER, content=answer or "")


class Member:
    """What the runtime's actors use of an agent. `emit` gets its text as it is written."""

    def __init__(self, agent: ChatCompletionAgent, steps: Steps, emit: Emit | None) -> None:
        self.name, self.description = agent.name, agent.description
        self._agent, self._steps, self._emit = agent, steps, emit
        # A handoff adds its plugin to a clone, which the owner's filters may not survive.
        self.kernel = Kernel()

    async def invoke_stream(
        self,
        messages: list[ChatMessageContent],
        *,
        on_intermediate_message: Callable[[ChatMessageContent], Awaitable[None]],
        kernel: Kernel | None = None,
        **_: object,
    ) -> AsyncIterator[SimpleNamespace]:
        steps, rounds, ran = self._steps, list[ChatMessageContent](), False

        def load(saved: bytes | None) -> Conversation:
            earlier = steps.state.members.get(self.name, "").encode()
            conversation = Conversation.load(saved or earlier or None)
            conversation.messages += map(as_stored, () if saved else messages)
            return conversation

        async def step(gate: ToolGate, conversation: Conversation, _: object) -> str:
            nonlocal ran
            ran, before = True, len(conversation.messages)
            run = AgentRun(self._with_handoffs(kernel), conversation, gate, steps.scope)
            text = await run.answer(self._emit)
            rounds.extend(map(as_message, filter(is_round, conversation.messages[before:])))
            if gate.stopped:
                return ""
            steps.state.members[self.name] = conversation.encode().decode()
            handoffs = _handoffs(conversation)
            return json.dumps(["" if handoffs else text, run.response.truncated, handoffs])

        result = await steps.take(self.name, partial(steps.gate.call_agent, load=load, step=step))
        filler = '["", false, [["complete_task", {"task_summary": ""}]]]'
        text, truncated, handoffs = json.loads(result or filler)
        for message in rounds:
            await on_intermediate_message(message)
        response = StreamingChatMessageContent(
            role=AuthorRole.ASSISTANT, choice_index=0, content=text, name=self.name
        )
        response.metadata = {SEEN: not (ran and result), TRUNCATED: truncated}
        steps.last_response = None if handoffs else response
        for function, arguments in handoffs if kernel else ():
            assert kernel is not None
            await kernel.invoke(
                plugin_name=HANDOFF_PLUGIN_NAME, function_name=function, **arguments
            )
        yield SimpleNamespace(message=response, thread=None)

    def _with_handoffs(self, added: Kernel | None) -> ChatCompletionAgent:
        """The agent with the handoff's functions. They act once its step is over and stored."""
        if added is None:
            return self._agent

        async def nothing(**_: object) -> None:
            return None

        own, plugin = (
            self._steps.scope.mcp.fill(self._agent.kernel),
            added.plugins[HANDOFF_PLUGIN_NAME],
        )
        inert = {n: f.model_copy(update={"method": nothing}) for n, f in plugin.functions.items()}
        filters = [*added.auto_function_invocation_filters, *own.auto_function_invocation_filters]
        plugins = own.plugins | {plugin.name: plugin.model_copy(update={"functions": inert})}
        kernel = own.model_copy(
            update={"plugins": plugins, "auto_function_invocation_filters": filters}
        )
        return self._agent.model_copy(update={"kernel": kernel})


def _handoffs(conversation: Conversation) -> list[tuple[str, dict[str, Any]]]:
    """The handoff functions that the model called as its last word, with their arguments."""
    last = next(each for each in reversed(conversation.messages) if each["role"] != "tool")
    return [
        (call.function_name, dict(call.to_kernel_arguments()))
        for call in calls_in(as_message(last))
        if call.plugin_name == HANDOFF_PLUGIN_NAME
    ]
