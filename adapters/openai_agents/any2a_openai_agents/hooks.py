"""Keeps the history up to date while the SDK runs, and stops the SDK when a call must wait."""

from base64 import b64decode
from copy import copy
from inspect import isawaitable
from typing import Any

from agents import (
    Agent,
    AgentHooks,
    ItemHelpers,
    ModelBehaviorError,
    ModelResponse,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Tool,
    ToolErrorFormatterArgs,
)
from agents.run import CallModelData, ModelInputData
from agents.tool_context import ToolContext

from any2a.adapter import (
    Approval,
    Emit,
    File,
    Progress,
    Question,
    Refused,
    ToolCall,
    ToolGate,
    Turn,
    file_name,
)
from any2a_openai_agents.guardrails import strict
from any2a_openai_agents.history import Conversation, Item, parse_arguments, sendable
from any2a_openai_agents.team import Team, remote_behind


class MustWait(Exception):
    """Ends a run before its next model request. The SDK cannot pause from inside a tool."""


class Recorder(RunHooks[Any]):
    """The hooks of one turn. They see the agents that take handoffs, not those used as tools.

    The functions in `run_config()` see both.
    """

    def __init__(
        self,
        team: Team,
        history: Conversation,
        gate: ToolGate,
        turn: Turn,
        emit: Emit,
        config: RunConfig,
        hooks: RunHooks[Any],
    ) -> None:
        self.team, self.history, self.gate, self.turn, self.emit = team, history, gate, turn, emit
        self.their_config, self._their_hooks = config, hooks
        self.stand_ins: set[str] = set()
        """The calls that wait at the gate, or did. The SDK has a result for each, which is void."""
        self.errors: dict[str, BaseException] = {}
        """By call id, those that end the turn."""
        self.sdk_calls: list[object] = []
        """The objects under which the SDK may keep a paused helper."""
        self._next_input: list[Item] = []

    def run_config(self) -> RunConfig:
        """Not kept here, as the cycle would keep the turn in memory after its end."""
        config, turn = copy(self.their_config), self.turn  # `replace` is slow: it checks it again.
        config.group_id = config.group_id or turn.conversation_key or None
        config.call_model_input_filter = self._filter_input
        config.tool_error_formatter = self._note_error
        config.input_guardrails = [
            strict(guardrail)
            for guardrail in config.input_guardrails or ()
            if not (turn.resumes or turn.recovers)
        ]
        return config

    def own_call(self, context: RunContextWrapper[Any]) -> ToolCall | None:
        """The call that a context is for, if it is one of this conversation's open calls."""
        if not isinstance(context, ToolContext):
            return None
        arguments = parse_arguments(context.tool_arguments)
        call = ToolCall(context.tool_call_id, context.tool_name, arguments)
        return call if call in self.history.open_calls() else None

    def shows_responses(self, agent: Agent[Any]) -> bool:
        """Whether a hook of the owner's gets each response, which it can change in place."""
        stock = RunHooks.on_llm_end, AgentHooks.on_llm_end
        theirs = filter(None, [self._their_hooks, agent.hooks])
        return any(type(hooks).on_llm_end not in stock for hooks in theirs)

    def raise_errors(self) -> None:
        for error in self.errors.values():
            raise error

    async def _note_error(self, failure: ToolErrorFormatterArgs[Any]) -> str | None:
        # The SDK ignores what is raised here. Bad arguments are always for the model to mend.
        error = failure.error
        if error and not (self.gate.is_for_model(error) or isinstance(error, ModelBehaviorError)):
            self.errors[failure.call_id] = error
            return None
        theirs = self.their_config.tool_error_formatter
        text = theirs(failure) if theirs else None
        return await text if isawaitable(text) else text

    async def _filter_input(self, data: CallModelData[Any]) -> ModelInputData:
        self.raise_errors()
        self._next_input = self.history.with_own_results(data.model_data.input, self.stand_ins)
        items: list[Any] = list(self._next_input)
        data.model_data.input = items
        theirs = self.their_config.call_model_input_filter
        filtered = theirs(data) if theirs else data.model_data
        return await filtered if isawaitable(filtered) else filtered

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[Any],
    ) -> None:
        # Not `input_items`, which the owner's filter may have trimmed for this request alone.
        self.history.items = self._next_input
        if self.gate.stopped:
            raise MustWait
        self.gate.next_round()
        await self._their_hooks.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        await self._their_hooks.on_llm_end(context, agent, response)
        if any(ItemHelpers.extract_refusal(item) for item in response.output):
            raise Refused("refusal")
        items = sendable(response.to_input_items())
        for item in items:
            if item.get("type") == "image_generation_call" and item.get("result"):
                name = f"image.{item.get('output_format') or 'png'}"
                self.turn.attach(File(name, b64decode(item["result"])))
        # An answer is kept only once the output guardrails have passed it.
        if any("call_id" in item or item.get("type") == "mcp_approval_request" for item in items):
            self.history.items += items

    async def on_tool_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool
    ) -> None:
        self.emit(Progress.using(tool.name))
        if isinstance(context, ToolContext):
            self.sdk_calls.append(context.tool_call)
        await self._their_hooks.on_tool_start(context, agent, tool)
        # The gate marks a remote call itself, as one that does not hold up a handover.
        if not remote_behind(tool):
            await self.turn.checkpoint(self.history.encode, starting=_call_id(context, tool))

    async def on_tool_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        call = self.own_call(context)
        if call and call.id not in {*self.errors, *self.stand_ins}:
            await self._record(call, context, result)
        # With no result, a call that has ended would read as one that never started.
        if (call_id := _call_id(context, tool)) not in self.errors:
            await self.turn.checkpoint(self.history.encode, ended=call_id)
        await self._their_hooks.on_tool_end(context, agent, tool, result)

    async def _record(self, call: ToolCall, context: Any, result: object) -> None:
        async def ask() -> object:
            return result

        if isinstance(result, Question):
            self.stand_ins.add(call.id)
            await self.gate.call(call, ask, label="")
        elif isinstance(result, Approval):
            self.errors[call.id] = TypeError(
                f"{call.name} returned an Approval. Use function_tool(needs_approval=True)."
            )
        else:
            output: Any = ItemHelpers.tool_call_output_item(context.tool_call, result)
            self.history.add_output(output)
            for part in output["output"] if isinstance(output["output"], list) else ():
                if file := _file_in(part, call.name):
                    self.turn.attach(file)

    async def on_handoff(
        self, context: RunContextWrapper[Any], from_agent: Agent[Any], to_agent: Agent[Any]
    ) -> None:
        self.history.agent = self.team.key_of(to_agent)
        self.emit(Progress(f"Handing over to {to_agent.name}", tool=to_agent.name))
        await self._their_hooks.on_handoff(context, from_agent, to_agent)

    async def on_agent_start(self, context: Any, agent: Agent[Any]) -> None:
        await self._their_hooks.on_agent_start(context, agent)

    async def on_agent_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        await self._their_hooks.on_agent_end(context, agent, output)


def _call_id(context: RunContextWrapper[Any], tool: Tool) -> str:
    return context.tool_call_id if isinstance(context, ToolContext) else tool.name


def _file_in(part: Item, tool: str) -> File | None:
    name = part.get("filename") or tool
    if data := part.get("file_data"):
        source = data if data.startswith("data:") else f"data:;base64,{data}"
    elif not (source := part.get("image_url") or part.get("file_url")):
        return None
    header, is_inline, content = source.partition(";base64,")
    if not is_inline:
        return File(name, url=source)
    media_type = header.removeprefix("data:")
    return File(file_name(name, media_type), b64decode(content), media_type=media_type)
