"""Pauses, errors and checkpoints around tool calls, for frameworks that cannot pause."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterator, Mapping
from copy import copy
from dataclasses import replace
from enum import Enum
from functools import partial
from typing import TYPE_CHECKING, Any, Final, Literal, TypeAlias, TypeVar
from uuid import uuid4

from any2a.adapter.errors import AgentChanged, AuthRequired, Failed, Rejected, contained
from any2a.adapter.events import Approval, Paused, Progress, Question, Relay, Request
from any2a.adapter.kit.approval import needs_approval, unlocked
from any2a.adapter.kit.gate_state import CallRecord, GatedState, Status, as_plain
from any2a.adapter.kit.relay import relay_call
from any2a.adapter.kit.values import ToolCall
from any2a.adapter.results import Emit
from any2a.adapter.turn import DENIED, INTERRUPTED, Turn

if TYPE_CHECKING:
    from any2a import RemoteTool

S = TypeVar("S", bound=GatedState)
T = TypeVar("T")

ToolErrors: TypeAlias = Literal["model", "fail"]
"""Whether a tool's exception goes to the model, or fails the task."""

_Body: TypeAlias = Callable[..., Awaitable[object]]
_Through: TypeAlias = Callable[[_Body], Awaitable[object]]


class _NoResult(Enum):
    NO_RESULT = "NO_RESULT"


NO_RESULT: Final = _NoResult.NO_RESULT
"""What a `ToolGate` gives for a call that paused or failed. No model may see it."""

_WAITING = ("approval", "question", "relay", "agent")
_FAILED = "The call failed."


def check_tool_errors(value: ToolErrors) -> ToolErrors:
    """Check an adapter's option `tool_errors`."""
    if value not in ("model", "fail"):
        raise ValueError(f'tool_errors= takes "model" or "fail", not {value!r}.')
    return value


def is_for_model(error: BaseException, tool_errors: ToolErrors) -> bool:
    """Whether the model may hear of a tool's exception, which otherwise ends the turn."""
    ends_turn = isinstance(error, Rejected | AuthRequired | Failed)
    exited = isinstance(error.__cause__, SystemExit)
    return tool_errors == "model" and not (ends_turn or exited)


class ToolGate:
    """Owns the tool calls of one agent in one turn: which run, which wait, and which end the turn.

    Send each call through `call`, `call_remote` or `call_agent`. Once one gives `NO_RESULT`, let
    the others of its round finish, stop the framework before its next model request, and return
    `outcome()`. In a turn that resumes or recovers, first send the round's open calls through
    again: the gate knows each by its id, name and arguments, and runs none twice. Call
    `next_round` before every model request.

    `state` is what the adapter stores. Its `encode` is also what a durable turn's checkpoints
    hold, so it must include the calls that are going through the gate.
    """

    def __init__(
        self, turn: Turn, emit: Emit, state: GatedState, *, tool_errors: ToolErrors = "fail"
    ) -> None:
        self._turn = turn
        self._emit = emit
        self._tool_errors = tool_errors
        self._loop = asyncio.get_running_loop()
        self._task = asyncio.current_task()
        self._snapshot = state.encode
        self._before_checkpoint: Callable[[], None] = lambda: None
        if not (turn.resumes or turn.recovers):
            state.gate.calls.clear()
        self._open(state)

    def _open(self, state: GatedState) -> None:
        self._records = state.gate.calls
        self._unclaimed = list(self._records)
        self._requests: list[Request] = []
        self._error: BaseException | None = None
        for record in self._records:
            if record.status in _WAITING and record.id in self._turn.answers:
                record.answer = [self._turn.answers[record.id]]

    @property
    def stopped(self) -> bool:
        """Whether a call has paused or failed, so that the model must not be asked again."""
        return bool(self._requests or self._error)

    def outcome(self) -> Paused | None:
        """Raise the first call's error, or give the pause. `None` if every call has a result."""
        if self._error:
            raise self._error
        return Paused(self._requests) if self._requests else None

    def next_round(self) -> None:
        """Forget the round, so that no decision on it covers a later call.

        Raises `AgentChanged` if a call that was waiting did not come through again.
        """
        changed = any(record.status in _WAITING for record in self._unclaimed)
        self._records.clear()
        self._unclaimed.clear()
        if changed:
            raise AgentChanged

    def approved(self, call: ToolCall) -> Mapping[str, Any] | None:
        """The arguments with which a running call was approved, or `None` if it needed no yes."""
        return next((record.shown for record in self._running(call)), None)

    def covers(self, call: ToolCall, now: Approval) -> bool:
        """Whether a running call was approved with the arguments that it is about to get."""
        return next((record.covers(now) for record in self._running(call)), False)

    def _running(self, call: ToolCall) -> Iterator[CallRecord]:
        return (each for each in self._records if each.status == "running" and each.is_for(call))

    def is_for_model(self, error: BaseException) -> bool:
        """Whether the model may hear of a tool's exception, which otherwise ends the turn."""
        return is_for_model(error, self._tool_errors)

    async def call(
        self,
        call: ToolCall,
        invoke: _Body,
        *,
        function: object = None,
        approval: Approval | bool = False,
        label: str | None = None,
        through: _Through | None = None,
        shows: Collection[str] | None = None,
    ) -> object:
        """Run a tool with `invoke`, and give its result, a text in its place, or `NO_RESULT`.

        It waits for a yes first if `approval` is set, or its `function` has `requires_approval`.
        Pass an `Approval` to give a reason, or the arguments as the framework converts them.
        If `invoke` returns a `Question`, the answer is the result. If it returns an `Approval`,
        it is run again after a yes. `label` is the name that callers see, if not the call's; an
        empty one sends no progress.

        `through` runs the owner's hooks around the tool. It gets the tool's body, an async
        function of the call's arguments by keyword, and gives the result. `invoke` then takes
        those arguments, and if they are not the approved ones, the person is asked again first.
        `shows` names the arguments that a person sees and approves, if not all.

        An exception that is for the model under `tool_errors` is raised again, for the framework
        to word. Bad arguments are always the model's, so `invoke` returns a text for those. A
        result that was stored comes back as its `str`.
        """
        label = call.name if label is None else label
        asking = approval if isinstance(approval, Approval) else Approval(label, call.arguments)

        def approval_of(arguments: Mapping[str, Any]) -> Approval:
            shown = {name: it for name, it in arguments.items() if shows is None or name in shows}
            return replace(asking, arguments=shown)

        async def run(record: CallRecord) -> object:
            await self._start(record, "running")
            request: Request | None = None

            async def body(**arguments: Any) -> object:
                nonlocal request
                # A hook, or a newer signature, may have changed what the person approved.
                if record.shown is not None and not record.covers(now := approval_of(arguments)):
                    request = now
                    return ""
                result = await invoke(**arguments)
                request = result if isinstance(result, Question | Approval) else None
                return result

            with unlocked(function if record.shown is not None else None):
                result = await (through(body) if through else invoke())
            return request or result

        gated = bool(approval or needs_approval(function)) and approval_of(asking.arguments)
        return await self._pass(call, run, ("running",), gated, label)

    async def call_remote(
        self,
        call: ToolCall,
        tool: "RemoteTool",
        *,
        approval: Approval | bool = False,
        label: str | None = None,
        through: _Through | None = None,
    ) -> object:
        """Like `call`, for a remote agent, whose approvals go up to the caller."""

        async def run(record: CallRecord) -> object:
            waiting = record.text if record.status == "relay" else None
            await self._start(record, "relay" if waiting else "remote")
            relays: list[Relay] = []

            async def body(**arguments: Any) -> str:
                step = await relay_call(
                    tool,
                    arguments,
                    waiting=waiting,
                    decision=record.answer[0] if waiting else False,
                    call_id=record.id if self._turn.durable else None,
                )
                relays[:] = [Relay(step.link)] if step.approvals else []
                return step.text

            result = await (through(body) if through else body(**call.arguments))
            return relays[0] if relays else result

        return await self._pass(call, run, ("remote", "relay"), approval, label)

    async def call_agent(
        self,
        call: ToolCall,
        load: Callable[[bytes | None], S],
        step: Callable[["ToolGate", S, Mapping[str, Any]], Awaitable[object]],
        *,
        approval: Approval | bool = False,
        label: str | None = None,
        through: _Through | None = None,
    ) -> object:
        """Like `call_remote`, for a sub-agent, whose pauses and errors become this gate's.

        `load` makes the sub-agent's state from what was stored, or a new one. `step` runs it with
        a gate of its own, that state and the call's arguments, and gives its answer.
        """

        async def run(record: CallRecord) -> object:
            # Latin-1 turns any bytes into text that JSON can hold, and back.
            state = load(record.text.encode("latin-1") if record.status == "agent" else None)

            def keep() -> None:
                record.status, record.text = "agent", state.encode().decode("latin-1")
                self._before_checkpoint()

            inner = copy(self)
            inner._before_checkpoint = keep
            inner._open(state)

            async def body(**arguments: Any) -> object:
                answer = await step(inner, state, arguments)
                return "" if inner.outcome() else answer

            result = await (through(body) if through else body(**call.arguments))
            if not inner._requests or inner._error:
                return result
            keep()
            return Paused(inner._requests)

        return await self._pass(call, run, ("agent",), approval, label)

    def from_thread(self, calling: Coroutine[Any, Any, T]) -> T:
        """Wait for one of this gate's calls in a worker thread. It runs on the turn's loop."""
        return asyncio.run_coroutine_threadsafe(calling, self._loop).result()

    async def _pass(
        self,
        call: ToolCall,
        run: Callable[[CallRecord], Awaitable[object]],
        continues: tuple[Status, ...],
        approval: Approval | bool,
        label: str | None,
    ) -> object:
        """Take a call as far as it goes. `continues` are the statuses that `run` can go on from."""
        if self._task and (self._task.done() or self._task.cancelling()):
            raise asyncio.CancelledError  # A framework's thread or task has outlived the turn.
        record = self._claim(call)
        label = call.name if label is None else label
        if approval is True:
            approval = Approval(label, call.arguments)
        try:
            result = self._without_running(record, continues, approval or None, label)
            if result is None:
                if label:
                    self._emit(Progress.using(label))
                with contained():
                    result = await run(record)
        except Exception as error:
            if self.is_for_model(error):
                await self._end(record, _FAILED)
                raise
            self._error = self._error or error
            return NO_RESULT
        return await self._end(record, result)

    def _claim(self, call: ToolCall) -> CallRecord:
        for place, record in enumerate(self._unclaimed):
            if record.is_for(call):
                return self._unclaimed.pop(place)
        stored = replace(call, arguments=as_plain(call.arguments))
        self._records.append(record := CallRecord(call=stored))
        return record

    def _without_running(
        self,
        record: CallRecord,
        continues: tuple[Status, ...],
        approval: Approval | None,
        label: str,
    ) -> object:
        """The result or the request that stands in for running the call, if there is one."""
        call = record.call
        match record.status, record.answer:
            case "new", _ if call.id and any(each.call.id == call.id for each in self._unclaimed):
                raise AgentChanged  # The person was shown another call under this id.
            case "done", _:
                return record.text
            case "running", _ if record.id in self._turn.interrupted:
                return INTERRUPTED
            case "new" | "running", _ if approval and record.shown is None:
                return approval
            # A request with no answer was stored by a checkpoint, and nobody has seen it yet.
            case "approval", []:
                return Approval(label, record.shown or {}, reason=record.text)
            case "question", []:
                return Question(record.text, schema=record.shown)
            case "relay", []:
                return Relay(record.text)
            case "approval", [answer]:
                return None if answer is True else DENIED
            case "question", [answer]:
                return answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
            case status, _ if status != "new" and status not in continues:
                raise AgentChanged  # Another kind of tool has this name now.
        return None

    async def _start(self, record: CallRecord, status: Status) -> None:
        record.status = status
        await self._checkpoint(starting=record.id)

    async def _end(self, record: CallRecord, result: object) -> object:
        """Record a call's result, or what it waits for."""
        ended = record.id if record.status in ("running", "remote", "relay", "agent") else None
        wait = partial(self._wait, record)
        match result:
            case Approval():
                record.text, record.shown = result.reason, as_plain(result.arguments)
                result = wait("approval", result)
            case Question():
                record.text = result.text
                record.shown = None if result.schema is None else dict(result.schema)
                result = wait("question", result)
            case Relay():
                record.text = result.link
                result = wait("relay", result)
            case Paused() if record.status == "agent":
                self._requests += result.requests
                return NO_RESULT
            case _:
                record.status, record.text = "done", str(result)
        if ended:
            await self._checkpoint(ended=ended)
        return result

    def _wait(self, record: CallRecord, status: Status, request: Request) -> _NoResult:
        # A new id, so that an answer to the call's earlier request is not taken for this one's.
        record.status, record.id, record.answer = status, uuid4().hex, []
        self._requests.append(replace(request, id=record.id))
        return NO_RESULT

    async def _checkpoint(self, *, starting: str | None = None, ended: str | None = None) -> None:
        if self._turn.durable:
            self._before_checkpoint()
            await self._turn.checkpoint(self._snapshot, starting=starting, ended=ended)
