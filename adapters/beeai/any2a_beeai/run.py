"""One agent's part in one turn: the served agent's, or that of one it hands off to."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any
from uuid import uuid4

from beeai_framework.agents import AgentOutput, AnyAgent
from beeai_framework.agents.react import ReActAgent
from beeai_framework.backend import AnyMessage, ChatModelOutput, ToolMessage, UserMessage
from beeai_framework.context import RunContext
from beeai_framework.errors import FrameworkError
from beeai_framework.middleware.trajectory import GlobalTrajectoryMiddleware
from beeai_framework.tools import AnyTool, StringToolOutput, ToolError, ToolOutput
from beeai_framework.utils.io import setup_io_context
from pydantic import BaseModel

from any2a.adapter import Delta, Emit, ToolCall, ToolGate, Turn, unwrapped
from any2a_beeai.calls import Console, call_tool
from any2a_beeai.copies import (
    KNOWN_AGENTS,
    AskHandler,
    agent_behind,
    copy_agent,
    guards_of,
    keeps_steps,
    release_emitters,
)
from any2a_beeai.model import FINAL_ANSWER, ServedModel
from any2a_beeai.remote import RemoteAgentTool
from any2a_beeai.state import Conversation, as_message


class _Input(list[AnyMessage]):
    """A guard's `"word" in input` searches the text. A plain list would let everything pass."""

    def __contains__(self, sought: object) -> bool:
        if isinstance(sought, str):
            return any(sought in message.text for message in self)
        return super().__contains__(sought)


class AgentRun:
    """Takes a conversation on to an answer or a pause, and records in it all that finishes.

    BeeAI runs its own loop, on a copy of the agent. Its requirements look at every step since the
    input, so after a pause it goes through them again, with the stored responses and results.
    """

    def __init__(
        self, agent: AnyAgent, conversation: Conversation, gate: ToolGate, turn: Turn
    ) -> None:
        self._agent, self._conversation, self.gate, self.turn = agent, conversation, gate, turn
        self.emit: Emit | None = None
        self.error: BaseException | None = None
        self.truncated, self.wants_text = False, True
        self.cleanup = ExitStack()
        self._input = self._round = conversation.last_input()
        """Places in the conversation: of the input, and of the response whose calls are running."""
        self._is_replaying = self._has_streamed = False
        self._taken: set[int] = set()
        self._gated: set[str] = set()
        self._text = ""
        self._writes_its_calls = isinstance(agent, ReActAgent)

    async def respond(
        self, emit: Emit | None = None, *, is_helper: bool = False, **options: Any
    ) -> AgentOutput | None:
        """The agent's output, or `None` if the gate has stopped. `emit` gets deltas."""
        agent, messages = self._agent, self._conversation.messages
        self.wants_text = not isinstance(options.get("expected_output"), type)
        is_plain = _is_unguarded(agent)
        self.emit = emit if self.wants_text and is_plain else None
        console = Console(self.gate)
        # BeeAI wraps what the owner's middleware raises, in its own errors and in groups.
        with self.cleanup, unwrapped(FrameworkError, BaseExceptionGroup):
            self.cleanup.callback(release_emitters)
            self.cleanup.callback(setup_io_context(read=console.read, confirm=console.confirm))
            if isinstance(agent, KNOWN_AGENTS):
                agent = copy_agent(
                    agent, lambda m: ServedModel(self, m).copy, self._call, self._ask, self.cleanup
                )
            # What the owner put in the memory, such as instructions, starts each conversation.
            agent.memory = await agent.memory.clone()
            if earlier := list(map(as_message, messages[: self._input])):
                await agent.memory.add_many(earlier)
            before = list(agent.memory.messages)
            # Guards are written for `run("text")`. Only a HandoffTool passes a list of its own.
            said = messages[self._input]["content"]
            if is_helper or not (said and isinstance(said, str)):
                said = _Input([as_message(messages[self._input])])
            running = agent.run(said, **options)
            if self.emit:
                running.on(FINAL_ANSWER, self._on_answer).on("partial_update", self._on_line)
            try:
                output: AgentOutput = await running
            except FrameworkError:
                if self.gate.stopped:
                    return None
                if self.error:
                    raise self.error from self.error.__cause__
                raise
        if self.gate.stopped:
            return None
        self._end_round([])
        if not is_plain:
            if len(messages) == self._input + 1 and _was_blocked(agent, before):
                messages.pop()  # Or the model would get it in the next turn.
                return output
            self._keep_input(before, agent.memory.messages)
        if not keeps_steps(agent):
            del messages[self._input + 1 :]
        if text := output.last_message.text:
            self._conversation.say("assistant", text)
        return output

    def _keep_input(self, before: Sequence[AnyMessage], after: Sequence[AnyMessage]) -> None:
        """Store the input's text as the memory has it, since a guard sees each input only once."""
        known, messages = set(map(id, before)), self._conversation.messages
        new = (each for each in after if isinstance(each, UserMessage) and id(each) not in known)
        if (said := next(new, None)) is None or not said.text:
            return
        content: Any = said.text
        if isinstance(parts := messages[self._input]["content"], list):
            content = [{"type": "text", "text": content}, *(p for p in parts if "text" not in p)]
        messages[self._input] = {"role": "user", "content": content}

    def before_request(self, sent: Sequence[AnyMessage]) -> AnyMessage | None:
        """The stored response that stands in for this request, if there is one."""
        if self.gate.stopped:
            raise RuntimeError("A call has paused or failed.")
        messages = self._conversation.messages
        later = (p for p in range(self._round + 1, len(messages)) if "tool_calls" in messages[p])
        self._taken, self._has_streamed = set(), False
        self._is_replaying = (place := next(later, None)) is not None
        if place is None:
            self._end_round(sent)
            return None
        self._round = place
        return as_message(messages[place] | ({"tool_calls": ()} if self._writes_its_calls else {}))

    def record(self, response: ChatModelOutput) -> None:
        self._text = response.get_text_content()
        calls = [call for call in response.get_tool_calls() if call.tool_name != FINAL_ANSWER]
        if calls and not (self._is_replaying or self._writes_its_calls):
            self._add_round([(call.id, call.tool_name, call.args) for call in calls])
            stored = self._conversation.messages[-1]
            if blocks := response.output[-1].meta.get("thinking_blocks"):
                stored["meta"] = {"thinking_blocks": blocks}
            # A stream leaves a part for each piece, and later turns will send just one.
            if len(calls) == len(response.get_tool_calls()):
                response.output = [as_message(stored)]

    def _add_round(self, calls: list[tuple[str, str, str]]) -> None:
        self._round = len(self._conversation.messages)
        self._conversation.add_calls(self._text or None, calls)

    def _end_round(self, sent: Sequence[AnyMessage]) -> None:
        conversation = self._conversation
        if calls := conversation.open_calls():
            ids = [call["id"] for call in conversation.messages[-1]["tool_calls"]]
            results = [each for m in sent if isinstance(m, ToolMessage) for each in m.content]
            if [result.tool_call_id for result in results[-len(ids) :]] == ids:
                for each in results[-len(ids) :]:
                    named = {"tool_call_id": each.tool_call_id, "name": each.tool_name}
                    conversation.say("tool", each.result, **named)
            elif self._any_finished(calls):
                for call in calls:
                    conversation.add_result(call, "This call did not run.")
            else:  # BeeAI ran none of them, as they went round in a circle.
                conversation.messages.pop()
                self._round = len(conversation.messages) - 1
        self.gate.next_round()

    def _any_finished(self, calls: Sequence[ToolCall]) -> bool:
        return any(self._conversation.gate.result_of(call) is not None for call in calls)

    @property
    def _round_is_over(self) -> bool:
        return self._round + 1 < len(self._conversation.messages)

    async def _ask(self, handler: AskHandler | None, tool: AnyTool, start: dict[str, Any]) -> bool:
        if handler is None:
            self._gated.add(tool.name)  # The gate asks, once it has the validated arguments.
        return handler is None or self._round_is_over or await handler(tool, start)

    async def _call(
        self, tool: AnyTool, input: BaseModel, options: Any, context: RunContext
    ) -> ToolOutput:
        conversation, place = self._conversation, self._place_of(tool, input, context)
        if (reason := conversation.errors.get(key := f"{self._round}.{place}")) is not None:
            raise ToolError(reason)
        if self._round_is_over:
            return StringToolOutput(conversation.messages[self._round + 1 + place]["content"])
        call, gated = conversation.open_calls()[place], tool.name in self._gated
        try:
            if isinstance(tool, RemoteAgentTool):
                result = await self.gate.call_remote(call, tool.remote, approval=gated)
            elif behind := agent_behind(tool):
                step = partial(self._hand_off, *behind)
                result = await self.gate.call_agent(call, Conversation.load, step, approval=gated)
            else:
                given = input, options, context
                result = await call_tool(self.gate, call, tool, given, gated=gated)
        except Exception as error:
            conversation.errors[key] = str(error)
            raise
        # The model never reads NO_RESULT, as the next request stops the run.
        return result if isinstance(result, ToolOutput) else StringToolOutput(str(result))

    def _place_of(self, tool: AnyTool, input: BaseModel, context: RunContext) -> int:
        if self._writes_its_calls:
            if not self._is_replaying:
                self._end_round([])
                self._add_round([(f"call_{uuid4().hex[:24]}", tool.name, input.model_dump_json())])
            return 0
        asked = context.context["tool_call_msg"]
        function = {"name": asked.tool_name, "arguments": asked.args}
        for place, call in enumerate(self._conversation.messages[self._round]["tool_calls"]):
            if call["function"] == function and place not in self._taken:
                self._taken.add(place)
                return place
        raise ToolError("The model made no such call.")

    async def _hand_off(
        self,
        agent: AnyAgent,
        sends_task: bool,
        gate: ToolGate,
        inner: Conversation,
        given: Mapping[str, Any],
    ) -> str:
        if not inner.messages:
            inner.messages = self._conversation.messages[: self._round]
            inner.say(
                "user", given["task"] if sends_task else inner.messages[self._input]["content"]
            )
        output = await AgentRun(agent, inner, gate, self.turn).respond(is_helper=True)
        return output.last_message.text if output else ""

    def stream(self, text: str) -> None:
        if text and self.emit and not self._writes_its_calls:
            self._has_streamed = True
            self.emit(Delta(text))

    def _on_answer(self, event: Any, _: object) -> None:
        if self.emit and not self._has_streamed and (text := getattr(event, "delta", "")):
            self.emit(Delta(text))

    def _on_line(self, event: Any, _: object) -> None:
        if self.emit and event.update.key == FINAL_ANSWER:
            self.emit(Delta(event.update.value))


def _was_blocked(agent: AnyAgent, before: list[AnyMessage]) -> bool:
    """Whether a guard answered in the agent's place, which leaves its memory as it was."""
    could_be = isinstance(agent, KNOWN_AGENTS) or bool(agent.middlewares)
    return could_be and list(map(id, agent.memory.messages)) == list(map(id, before))


def _is_unguarded(agent: AnyAgent) -> bool:
    """Not if the owner's code can change the input, or still change or block the answer."""
    only_logs = all(isinstance(each, GlobalTrajectoryMiddleware) for each in guards_of(agent))
    return only_logs and any(type(agent).run is kind.run for kind in KNOWN_AGENTS)
