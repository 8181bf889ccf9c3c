"""An `AgentExecutor` that can pause: a copy whose planner and tools go through a `ToolGate`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.agents import AgentAction, AgentFinish
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableBinding, RunnableConfig, RunnableSequence
from langchain_core.tools import BaseTool
from pydantic import ValidationError

from any2a.adapter import (
    NO_RESULT,
    AgentChanged,
    Approval,
    Emit,
    Failed,
    Paused,
    Question,
    Stopped,
    ToolGate,
    Turn,
    needs_approval,
)
from any2a_langchain.history import Conversation, Step
from any2a_langchain.messages import artifact_files, converted_arguments
from any2a_langchain.remote import RemoteAgentTool, as_arguments
from any2a_langchain.structure import reachable, steps_of
from any2a_langchain.watch import ModelCall, Watch

# These take a response with no tool call for the answer, as it is.
_PLAIN_PARSERS = ("ToolsAgentOutputParser", "OpenAIFunctionsAgentOutputParser")
_AT_LIMIT = "The agent reached its limit of steps or time before it had an answer."
_STOCK_ANSWERS = (
    "Agent stopped due to max iterations.",
    "Agent stopped due to iteration limit or time limit.",
)


def check_not_stopped(output: object) -> None:
    """An executor inside a chain runs as it is, and only its words tell that it hit a limit."""
    if isinstance(output, str) and output in _STOCK_ANSWERS:
        raise Failed(_AT_LIMIT)


def answer_tag(executor: Any) -> str | None:
    """The tag of the model call whose text becomes the executor's output unchanged, if any."""
    planner = getattr(executor.agent, "runnable", None)
    # A subclass, or a step after the model, may be a guard.
    if type(executor).__name__ != "AgentExecutor" or not isinstance(planner, RunnableSequence):
        return None
    *_, model, parser = planner.steps
    is_plain = type(parser).__name__.endswith(_PLAIN_PARSERS)
    is_model = isinstance(steps_of(model)[-1], BaseChatModel)
    return f"seq:step:{len(planner.steps) - 1}" if is_plain and is_model else None


def unstreamed(executor: Any) -> Any:
    """An executor whose model need not stream, unless the owner's code may see its tokens."""
    streams = getattr(executor.agent, "stream_runnable", False)
    if not streams or any(map(_sees_tokens, reachable(executor.agent))):
        return executor
    agent = executor.agent.model_copy(update={"stream_runnable": False})
    return executor.model_copy(update={"agent": agent})


def _sees_tokens(part: object) -> bool:
    if isinstance(part, RunnableBinding):
        return bool(part.config.get("callbacks"))
    methods = (getattr(type(part), name, None) for name in ("astream", "_astream", "_stream"))
    is_owners = any(not each.__module__.startswith("langchain") for each in methods if each)
    return is_owners or bool(getattr(part, "callbacks", None))


class ExecutorWatch(Watch):
    def __init__(self, turn: Turn, emit: Emit, tag: str | None) -> None:
        super().__init__(turn, emit, reports_own_tools=False)
        self._tag = tag

    def streams(self, call: ModelCall) -> bool:
        return self._tag in call.tags


class ExecutorRun:
    """Owns an executor's steps for one turn, and stands in for its agent."""

    def __init__(self, executor: Any, history: Conversation, turn: Turn, emit: Emit) -> None:
        self._executor, self._history, self._turn = executor, history, turn
        self._gate = ToolGate(turn, emit, history)
        self._planned: list[Step] = []
        """This round's steps, in the order in which the executor reports their results."""
        self._unclaimed: list[tuple[Step, AgentAction]] = []
        """Each with its action, whose input a callback or a subclass may yet change."""
        self._reported = 0

    async def to_end(self, given: Any, config: RunnableConfig) -> Paused | Any:
        tools = [_GatedTool(tool, self) for tool in self._executor.tools]
        changes = {"agent": self, "tools": tools, "trim_intermediate_steps": -1}
        with suppress(Stopped):
            output = await self._executor.model_copy(update=changes).ainvoke(given, config)
        return self._gate.outcome() or output

    def __getattr__(self, name: str) -> Any:
        return getattr(self._executor.agent, name)

    async def aplan(self, steps: Sequence[tuple[AgentAction, Any]], /, **inputs: Any) -> Any:
        if self._gate.stopped:
            raise Stopped
        self._take_in(steps)
        if waiting := self._history.open_steps():
            if not {step.tool for step in waiting} <= {tool.name for tool in self._executor.tools}:
                raise AgentChanged
            return self._plan(waiting, [step.action() for step in waiting])
        self._gate.next_round()
        planned = await self._executor.agent.aplan(self._so_far(), **inputs)
        if isinstance(planned, AgentFinish):
            return planned
        actions = [planned] if isinstance(planned, AgentAction) else planned
        self._history.rounds.append(new := [Step.of(action) for action in actions])
        return self._plan(new, actions)

    def return_stopped_response(self, method: str, steps: Any, /, **inputs: Any) -> Any:
        if self._gate.stopped:
            raise Stopped
        self._take_in(steps)
        if method == "force":  # LangChain would give a stock sentence as the answer.
            raise Failed(_AT_LIMIT)
        return self._executor.agent.return_stopped_response(method, self._so_far(), **inputs)

    async def call(self, tool: BaseTool, tool_input: Any, options: dict[str, Any]) -> object:
        step = self._claim(tool.name, tool_input)
        call = step.call()
        if isinstance(tool, RemoteAgentTool):
            call = replace(call, arguments=as_arguments(tool_input))
            result = await self._gate.call_remote(call, tool.remote)
        else:
            function = getattr(tool, "coroutine", None) or getattr(tool, "func", None)
            gated = needs_approval(function)
            edited = step.model_copy(update={"tool_input": tool_input})
            approval = gated and Approval(
                tool.name, converted_arguments(tool, edited.call().arguments)
            )

            async def invoke() -> object:
                # The input may have been changed in another way than the one that was approved.
                if approval and not self._gate.covers(call, approval):
                    return approval
                return await self._invoke(tool, edited, options)

            result = await self._gate.call(call, invoke, function=function, approval=approval)
        if result is not NO_RESULT:
            step.result = str(result)
        return result

    def _claim(self, name: str, tool_input: Any) -> Step:
        for place, (step, action) in enumerate(self._unclaimed):
            if (step.tool, action.tool_input) == (name, tool_input):
                del self._unclaimed[place]
                return step
        raise Failed(f"The executor called {name} with an action that its agent did not plan.")

    async def _invoke(self, tool: BaseTool, step: Step, options: dict[str, Any]) -> object:
        if tool.response_format == "content_and_artifact":  # Without an id, the artifact is lost.
            options = {**options, "tool_call_id": step.tool_call_id or tool.name}
        try:
            result = await tool.arun(step.tool_input, **options)
        except ValidationError as error:
            if error.title != getattr(tool.args_schema, "__name__", None):
                raise
            return f"The arguments are not valid: {error.errors(include_url=False)}"
        if isinstance(result, ToolMessage):
            for file in artifact_files(result):
                self._turn.attach(file)
            result = result.content
        if isinstance(result, str | Question | Approval) or not step.message_log:
            return result
        # As the executor's scratchpad would word it, so that it reads the same after a pause.
        with suppress(TypeError):
            return json.dumps(result, ensure_ascii=False)
        return str(result)

    def _plan(self, steps: list[Step], actions: list[AgentAction]) -> list[AgentAction]:
        self._planned, self._unclaimed = steps, list(zip(steps, actions, strict=True))
        return actions

    def _take_in(self, steps: Sequence[tuple[AgentAction, Any]]) -> None:
        """Note the results that the executor made itself, for unknown tools and broken output."""
        new, self._reported = steps[self._reported :], len(steps)
        for step, (_, result) in zip(self._planned, new, strict=False):
            step.result = str(result)
        if new and not self._planned:
            self._history.rounds.append([Step.of(action, str(result)) for action, result in new])
        self._planned = []

    def _so_far(self) -> Any:
        steps = [(step.action(), step.result) for each in self._history.rounds for step in each]
        trim = self._executor.trim_intermediate_steps
        return trim(steps) if callable(trim) else steps[-trim:] if trim > 0 else steps


class _GatedTool:
    def __init__(self, tool: BaseTool, run: ExecutorRun) -> None:
        self._tool, self._run = tool, run

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tool, name)

    async def arun(self, tool_input: Any, **options: Any) -> object:
        return await self._run.call(self._tool, tool_input, options)
