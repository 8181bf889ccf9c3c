"""Hooks that tie each agent of a turn to the conversation, the caller and the store."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass, field, replace
from typing import Any

from strands import Agent
from strands.handlers import PrintingCallbackHandler, null_callback_handler
from strands.hooks import (
    AfterInvocationEvent,
    AfterModelCallEvent,
    AfterToolCallEvent,
    AfterToolsEvent,
    BeforeModelCallEvent,
    BeforeToolCallEvent,
    BeforeToolsEvent,
    HookOrder,
    MessageAddedEvent,
)
from strands.middleware import ExecuteToolContext, ExecuteToolStage
from strands.types.exceptions import ContextWindowOverflowException

from any2a.adapter import (
    DENIED,
    INTERRUPTED,
    Emit,
    Progress,
    ToolCall,
    ToolErrors,
    Turn,
    Usage,
    check_ending,
    is_for_model,
)
from any2a_strands.content import files_in, text_of
from any2a_strands.copies import agent_of, as_converted, has_output_model, own, with_agent
from any2a_strands.history import NO_PAUSE, ROOT, Conversation, Thread
from any2a_strands.pauses import REMOTE, as_request, is_about, is_denied
from any2a_strands.remote import RemoteAgentTool

_LAST = HookOrder.SDK_LAST + 1


@dataclass
class Run:
    """What the agents of one turn share."""

    history: Conversation
    turn: Turn
    emit: Emit
    yes: object
    tool_errors: ToolErrors
    error: BaseException | None = None
    """A tool's, that ends the turn. Strands would show it to the model."""
    remembering: dict["Watcher", Agent] = field(default_factory=dict)

    def save(self) -> None:
        for watcher, agent in self.remembering.items():
            watcher.save(agent)

    async def checkpoint(self, **call: str) -> None:
        def encode() -> bytes:
            self.save()
            return self.history.encode()

        await self.turn.checkpoint(encode, **call)


class Watcher:
    """Follows one agent, which must be this turn's own, and those that are its tools.

    If the agent `remembers`, its messages and state are the conversation's thread at `path`.
    This does not hold the agent, as the cycle would keep the turn in memory after its end.
    """

    def __init__(
        self, agent: Agent, run: Run, path: str, *, remembers: bool, is_helper: bool = False
    ) -> None:
        self._run, self._path, self._is_helper = run, path, is_helper
        self._thread = Thread()
        self._calls: dict[str, BeforeToolCallEvent] = {}
        self._round: list[Any] | None = None
        """The messages up to the calls that are under way."""
        self._untrimmed: list[Any] | None = None
        self._has_begun = run.turn.resumes or run.turn.recovers
        self.truncated = False
        if remembers:
            self._thread = run.history.threads.setdefault(path, Thread(messages=agent.messages))
            self._restore(agent)
            run.remembering[self] = agent
        if type(agent.callback_handler) is PrintingCallbackHandler:
            agent.callback_handler = null_callback_handler
        for name, tool in list(agent.tool_registry.registry.items()):
            if helper := agent_of(tool):
                twin, keeps = with_agent(tool, helper := own(helper))
                agent.tool_registry.replace(twin)
                Watcher(helper, run, f"{path}/{name}", remembers=keeps, is_helper=True)
        hooks: dict[Any, Any] = {
            MessageAddedEvent: self._on_message,
            BeforeModelCallEvent: self._before_model,
            AfterModelCallEvent: self._after_model,
            BeforeToolsEvent: self._before_round,
            BeforeToolCallEvent: self._before_call,
            AfterToolCallEvent: self._after_call,
            AfterToolsEvent: self._after_round,
            AfterInvocationEvent: self._after_run,
        }
        for kind, hook in hooks.items():
            agent.add_hook(hook, kind, order=_LAST)
        agent.add_middleware(ExecuteToolStage, self._around_call)

    def _restore(self, agent: Agent) -> None:
        thread = self._thread
        snapshot = agent.take_snapshot(include=["conversation_manager_state"])
        manager, stored = snapshot.data["conversation_manager_state"], NO_PAUSE | thread.snapshot
        if stored.get("conversation_manager_state", {}).get("__name__") != manager["__name__"]:
            stored["conversation_manager_state"] = manager
        agent.load_snapshot(replace(snapshot, data=stored))
        agent.messages = list(thread.messages)

    def save(self, agent: Agent) -> None:
        if self._has_begun:
            messages = self._round or self._untrimmed or agent.messages
            self._thread.messages = [each for each in messages if not _says_nothing(each)]
            snapshot = agent.take_snapshot(preset="session", exclude=["messages"])
            self._thread.snapshot = snapshot.data

    def _on_message(self, event: MessageAddedEvent) -> None:
        self._has_begun = True

    def _before_model(self, event: BeforeModelCallEvent) -> None:
        if self._run.error:
            raise self._run.error
        self._end_round()

    def _end_round(self) -> None:
        self._round, self._thread.results, self._thread.started = None, {}, []

    def _after_model(self, event: AfterModelCallEvent) -> None:
        # Strands drops old messages to make room. If that does not help, they are wanted back.
        if isinstance(event.exception, ContextWindowOverflowException):
            self._untrimmed = self._untrimmed or list(event.agent.messages)
        if (response := event.stop_response) is None:
            return
        self._untrimmed = None
        if spent := response.message.get("metadata", {}).get("usage"):
            self._run.turn.add_usage(Usage(spent["inputTokens"], spent["outputTokens"], 1))
        if not (event.retry or self._is_helper):
            blocks = response.message["content"]
            plain = self._path == ROOT and not has_output_model(event.agent)
            usable = plain and bool(text_of(blocks)) and all("toolUse" not in b for b in blocks)
            self.truncated = check_ending(response.stop_reason, usable=usable)

    def _before_round(self, event: BeforeToolsEvent) -> None:
        self._round, self._calls = list(event.agent.messages), {}

    def _before_call(self, event: BeforeToolCallEvent) -> None:
        self._calls[call_id := event.tool_use["toolUseId"]] = event
        # Whatever the code that asked makes of the response, and even if it has since gone.
        if self._run.turn.resumes and is_denied(event.agent, call_id):
            event.cancel_tool = DENIED

    async def _around_call(self, call: ExecuteToolContext, rest: Any) -> AsyncGenerator[Any, None]:
        """Unlike a hook, this does not run for a call that pauses or is denied."""
        call_id = call.tool_use["toolUseId"]
        if call.tool and call.tool.tool_type != "structured_output" and not self._is_helper:
            self._run.emit(Progress.using(call.tool.tool_name))
            if not isinstance(call.tool, RemoteAgentTool):
                self._thread.started.append(call_id)
            await self._run.checkpoint(starting=call_id)
        async for event in rest(call):
            yield event

    async def _after_call(self, event: AfterToolCallEvent) -> None:
        call_id, name = event.tool_use["toolUseId"], event.tool_use["name"]
        if (error := _error_of(event)) and not is_for_model(error, self._run.tool_errors):
            self._run.error, event.retry = self._run.error or error, False
        if self._run.error and (error or agent_of(event.selected_tool)):
            event.result = {**event.result, "content": [{"text": INTERRUPTED}]}
        elif not event.retry:
            self._thread.results[call_id] = event.result
            for file in files_in(event.result["content"], name):
                self._run.turn.attach(file)
            if not self._is_helper:
                await self._run.checkpoint(ended=call_id)

    def _after_round(self, event: AfterToolsEvent) -> None:
        """Results come in the order in which they finished, and a pause must not change that."""
        last = self._round[-1]["content"] if self._round else ()
        order = {b["toolUse"]["toolUseId"]: n for n, b in enumerate(last) if "toolUse" in b}
        event.message["content"].sort(key=lambda b: order.get(b["toolResult"]["toolUseId"], 0))

    def _after_run(self, event: AfterInvocationEvent) -> None:
        if event.result and not event.result.interrupts and not self._run.error:
            self._end_round()
        self._thread.started = []
        # Only here is an interrupt's call known. As its reason, the request travels up with it.
        for interrupt in (event.result and event.result.interrupts) or ():
            for call_id, call in self._calls.items():
                if is_about(interrupt.id, call_id) and not interrupt.name.startswith(REMOTE):
                    arguments = as_converted(call.selected_tool, call.tool_use["input"])
                    interrupt.reason = as_request(
                        interrupt, ToolCall(call_id, call.tool_use["name"], arguments)
                    )
        self._calls = {}


def _error_of(event: AfterToolCallEvent) -> Exception | None:
    """A tool's exception. A wrong name or wrong arguments are the model's own to mend."""
    said = text_of(event.result["content"]) if event.result["status"] == "error" else ""
    if agent_of(event.selected_tool) and said.startswith("Agent error: "):
        return RuntimeError(said)
    is_the_models = not event.selected_tool or "Validation failed for input parameters" in said
    return None if is_the_models else event.exception


def _says_nothing(message: Any) -> bool:
    """Providers refuse a response that is empty or only reasoning in each later turn."""
    return message["role"] == "assistant" and all(
        "reasoningContent" in block or not block.get("text", "x").strip()
        for block in message["content"]
    )
