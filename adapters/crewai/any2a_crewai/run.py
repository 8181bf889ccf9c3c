"""One agent's part in one turn: the served agent's, a task's, or a coworker's."""

import json
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from crewai import BaseLLM
from crewai.events.stream_context import add_stream_sink, reset_stream_sinks
from crewai.events.types.llm_events import LLMCallCompletedEvent, LLMStreamChunkEvent
from crewai.hooks.dispatch import HookAborted, InterceptionPoint, get_hooks
from crewai.tools import BaseTool
from crewai.utilities.agent_utils import (
    extract_tool_call_info,
    is_context_length_exceeded,
    setup_native_tools,
)

from any2a.adapter import (
    NO_RESULT,
    Delta,
    Failed,
    Rejected,
    ToolGate,
    accepts,
    check_ending,
    review_of,
)
from any2a_crewai.calls import FunctionCall, for_one_run
from any2a_crewai.state import Conversation, Message

if TYPE_CHECKING:
    from any2a_crewai.scope import Scope

# The one place where a call has its id, and where its result is what the model will read.
_ONE_CALL = "_execute_single_native_tool_call"
# Where a hook can still change or block what the model has written.
_AFTER_TEXT = (
    InterceptionPoint.POST_MODEL_CALL,
    InterceptionPoint.POST_STEP,
    InterceptionPoint.OUTPUT,
    InterceptionPoint.EXECUTION_END,
)
BRACE = "{\u2060"
"""Stands for "{" in a caller's text, where CrewAI would fill in `{tools}`."""


class Stopped(HookAborted):
    """Leaves CrewAI once the turn has paused or ended. It tries no such run again."""

    def __init__(self) -> None:
        super().__init__("any2a has paused or ended this run.")


@dataclass
class AgentRun:
    """Records all that an executor finishes, and takes it on from where it was.

    CrewAI runs its own loop, with a copy of the model and of each tool. To go on in the middle of
    a round, the model's stored response is given again in place of the first request.
    """

    scope: "Scope"
    conversation: Conversation
    gate: ToolGate
    _: KW_ONLY
    earlier: Sequence[Message] = ()
    """What goes before CrewAI's prompt."""
    said: Message | None = None
    """The caller's message, if the prompt is for that."""
    start: int = 0
    """Where in the conversation the messages begin that go after the prompt."""
    streams: bool = False
    review_id: str = ""
    truncated: bool = False
    _calls: list[Any] = field(default_factory=list)

    def attach(self, executor: Any) -> None:
        conversation, messages = self.conversation, executor.messages
        if self.said:
            messages[-1] = messages[-1] | {"content": self._content(executor, self.said)}
        since = conversation.messages[self.start : -1 if conversation.open_calls() else None]
        messages[-1:] = [*map(dict, self.earlier), messages[-1], *map(dict, since)]

        self.scope.undo.callback(_restore, executor, executor.llm, executor.original_tools)
        executor.original_tools = list(map(for_one_run, executor.original_tools))
        executor.llm = llm = copy(executor.llm)
        is_plain = _speaks_plainly(executor) and not any(map(get_hooks, _AFTER_TEXT))
        llm.stream = self.streams and is_plain and self.scope.turn.streamed
        vars(llm)["call"] = partial(self._on_request, executor, llm)
        vars(executor)[_ONE_CALL] = partial(self._on_call, executor)
        self._calls = []

    def _content(self, executor: Any, said: Message) -> object:
        """The prompt, with the caller's files, and in the form that later turns will send too."""
        text = executor.messages[-1]["content"]
        if "system" in executor.prompt and _speaks_plainly(executor):
            before, _, after = executor.prompt["user"].partition("{input}")
            text = text.removeprefix(before).removesuffix(after)
        text = text.replace(BRACE, "{")
        if isinstance(said["content"], str):
            return text
        files = [part for part in said["content"] if part["type"] != "text"]
        return [{"type": "text", "text": text}, *files] if text.strip() else files

    def _on_request(self, executor: Any, llm: BaseLLM, /, messages: Any, **options: Any) -> object:
        conversation, is_own_loop = self.conversation, messages is executor.messages
        self.scope.check(self.gate)
        if self.gate.stopped:
            raise Stopped
        if is_own_loop and not self._calls:
            if conversation.draft is not None:
                return conversation.draft
            if conversation.open_calls():
                self._calls = conversation.messages[-1]["tool_calls"]
                return self._calls
        try:
            self.end_round(executor.messages)
            response = self._ask(llm, messages, options, is_own_loop)
        except (Failed, Rejected) as error:
            raise self.scope.end(error) from error
        except Exception as error:
            if is_context_length_exceeded(error) and not executor.respect_context_window:
                raise self.scope.end(error) from error  # CrewAI would exit, and lose the reason.
            raise
        if is_own_loop and isinstance(response, list) and response:
            self._calls = response
            conversation.add_calls(None, map(_read_call, response))
        return response

    def end_round(self, messages: Sequence[Message] = ()) -> None:
        """Record the results of the open calls: those in `messages`, or else the gate's."""
        calls = self.conversation.open_calls()
        results = [dict(message) for message in messages if message["role"] == "tool"]
        if calls and len(results) >= len(calls):
            self.conversation.messages += results[-len(calls) :]
        else:
            for call in calls:
                self.conversation.add_result(call, "This call did not run.")
        self._calls = []
        self.gate.next_round()

    def _ask(self, llm: BaseLLM, messages: Any, options: dict[str, Any], is_own: bool) -> object:
        reasons: list[str | None] = [None]

        def watch(source: object, event: object) -> None:
            if isinstance(event, LLMCallCompletedEvent):
                reasons.append(event.finish_reason)
            elif is_own and isinstance(event, LLMStreamChunkEvent) and not event.tool_call:
                self.scope.emit(Delta(event.chunk))

        # Only an async request can be canceled, but a subclass may have replaced just `call`.
        nearest = next(kind for kind in type(llm).__mro__ if {"call", "acall"} & vars(kind).keys())
        sinks = add_stream_sink(watch)
        try:
            if "acall" in vars(nearest):
                response = self.scope.on_loop(llm.acall(messages, **options))
            else:
                response = type(llm).call(llm, messages, **options)
        finally:
            reset_stream_sinks(sinks)
        self.scope.check(self.gate)
        if isinstance(response, list) and not options.get("tools"):
            raise Failed("The model went on calling tools when CrewAI asked for its answer.")
        is_text = isinstance(response, str) and not options.get("response_model")
        self.truncated = check_ending(reasons[-1], usable=is_text and bool(response))
        return response

    def _on_call(self, executor: Any, asked: Any) -> dict[str, Any]:
        natively: Callable[[], dict[str, Any]] = partial(
            getattr(type(executor), _ONE_CALL), executor, asked
        )
        place = next(place for place, each in enumerate(self._calls) if each is asked)
        call = self.conversation.open_calls()[place]
        _, _, tools = setup_native_tools(executor.original_tools)
        if not isinstance(tool := tools.get(call.name), BaseTool):
            return natively()
        calling = FunctionCall(self.scope, self.gate, call, tool, natively)
        result = self.scope.on_loop(calling.run())
        if result is not NO_RESULT and calling.outcome:
            return calling.outcome
        # The model never reads NO_RESULT, as the next request stops the run.
        known = {"call_id": _read_call(asked)[0], "func_name": call.name, "from_cache": False}
        return known | {"result": str(result), "original_tool": None}

    def take_review(self, answer: object) -> None:
        """A yes lets the draft stand. Anything else goes to the model."""
        conversation = self.conversation
        if conversation.draft is not None and not accepts(answer):
            conversation.say("assistant", conversation.draft)
            conversation.say("user", str(answer))
            conversation.draft = None

    def review(self, text: str) -> None:
        """Pause for a person, unless this is the draft that they agreed to."""
        if self.conversation.draft is None:
            self.conversation.draft = text
            self.scope.reviews.append(review_of(text, id=self.review_id))
            raise Stopped
        self.conversation.draft = None  # A guardrail may still ask the model for another.


def _speaks_plainly(executor: Any) -> bool:
    """Whether the model's text is its answer, and does not spell out its thoughts and calls."""
    native = getattr(executor.llm, "supports_function_calling", bool)
    return not executor.original_tools or bool(native())


def _read_call(call: Any) -> tuple[str, str, str]:
    id, name, arguments = extract_tool_call_info(call) or ("", "", "")
    return id, name, arguments if isinstance(arguments, str) else json.dumps(arguments)


def _restore(executor: Any, llm: BaseLLM, tools: list[Any]) -> None:
    """An agent that the owner's own code runs keeps its executor."""
    executor.llm, executor.original_tools = llm, tools
    vars(executor).pop(_ONE_CALL, None)
