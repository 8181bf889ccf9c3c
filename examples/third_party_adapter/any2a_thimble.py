"""Serves Thimble agents: once this is installed, `to_a2a(agent)` takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import thimble
from openai.types.chat import ChatCompletion
from pydantic import BaseModel

from any2a import Directory, RemoteAgent, RemoteTool
from any2a.adapter import (
    Answer,
    ChatAdapter,
    Delta,
    Emit,
    GateState,
    Paused,
    Profile,
    Tool,
    ToolCall,
    ToolGate,
    Turn,
    Usage,
    call_unattended,
    check_ending,
    encode_state,
)


class Messages(BaseModel):
    """The `History` that `ChatAdapter` edits, with the state of the `ToolGate`."""

    messages: list[dict[str, Any]]
    gate: GateState

    def open_calls(self) -> Sequence[ToolCall]:
        return [_as_tool_call(call) for call in thimble.open_calls(self.messages)]

    def add_result(self, call: ToolCall, text: str) -> None:
        # Thimble loses a round that was cut short, but the gate knows which calls finished.
        finished = self.gate.result_of(call)
        self.messages.append(thimble.result(call.id, text if finished is None else finished))

    def add_input(self, turn: Turn) -> None:
        self.messages.append({"role": "user", "content": turn.prompt})

    def drop_unanswered_input(self) -> None:
        if self.messages and self.messages[-1]["role"] == "user":
            self.messages.pop()

    def replace_unread_results(self, text: str) -> None:
        for message in reversed(self.messages):
            if message["role"] == "assistant":
                break
            if message["role"] == "tool":
                message["content"] = text

    def encode(self) -> bytes:
        return encode_state(self.model_dump())


class ThimbleAdapter(ChatAdapter[Messages]):
    state_format = "thimble/1"

    def __init__(self, agent: thimble.Agent) -> None:
        if not self.serves(agent):
            raise TypeError(f"Pass a thimble.Agent, not a {type(agent).__name__}.")
        self._agent = agent

    @classmethod
    def serves(cls, candidate: object) -> bool:
        return isinstance(candidate, thimble.Agent)

    async def describe(self) -> Profile:
        agent = self._agent
        tools = [Tool(tool.name, tool.description) for tool in agent.tools]
        return Profile(name=agent.name, description=agent.description, tools=tools, resumable=True)

    def load(self, state: bytes | None) -> Messages:
        if state is None:
            return Messages(messages=[], gate=GateState())
        return Messages.model_validate_json(state)

    async def step(self, history: Messages, turn: Turn, emit: Emit) -> Answer | Paused:
        gate = ToolGate(turn, emit, history)
        hooks = _TurnHooks(turn, emit, gate)
        text = await self._agent.run(history.messages, hooks)
        return gate.outcome() or Answer(text, truncated=hooks.truncated)


@dataclass
class _TurnHooks(thimble.Hooks):
    turn: Turn
    emit: Emit
    gate: ToolGate
    truncated: bool = False

    def before_request(self) -> None:
        self.gate.next_round()

    def on_text(self, text: str) -> None:
        self.emit(Delta(text))

    def after_response(self, completion: ChatCompletion) -> None:
        if spent := completion.usage:
            self.turn.add_usage(Usage(spent.prompt_tokens, spent.completion_tokens, requests=1))
        choice = completion.choices[0]
        said = choice.message
        reason = "refusal" if said.refusal else choice.finish_reason
        self.truncated = check_ending(reason, usable=bool(said.content) and not said.tool_calls)

    async def run_tool(self, tool: thimble.Tool, call: thimble.Call) -> object:
        if isinstance(tool, _RemoteTool):
            return await self.gate.call_remote(_as_tool_call(call), tool.remote)
        invoke = partial(tool.invoke, call.arguments)
        return await self.gate.call(_as_tool_call(call), invoke, function=tool.function)

    def stops(self) -> bool:
        return self.gate.stopped


@dataclass(frozen=True)
class _RemoteTool(thimble.Tool):
    remote: RemoteTool


def remote_tool(agent: str | RemoteAgent | Directory, **options: Any) -> thimble.Tool:
    """A tool that calls an A2A agent. The options are `RemoteTool`'s."""
    remote = RemoteTool(agent, **options)

    async def call_unserved(**arguments: Any) -> str:
        """Under Thimble's own runner nobody can be asked, so approvals are denied."""
        return await call_unattended(remote, arguments)

    return _RemoteTool(remote.name, remote.description, remote.parameters, call_unserved, remote)


def _as_tool_call(call: thimble.Call) -> ToolCall:
    return ToolCall(call.id, call.name, call.arguments)
