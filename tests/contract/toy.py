"""An adapter that is its own small framework, with a method for each thing that can go wrong."""

import inspect
import json
from dataclasses import replace
from functools import partial

import httpx
from pydantic import BaseModel, TypeAdapter

from any2a import RemoteTool
from any2a.adapter import (
    NO_RESULT,
    Adapter,
    Answer,
    GateState,
    Profile,
    ToolCall,
    ToolGate,
    as_events,
    call_function,
)

_REQUEST = {"type": "object", "properties": {"request": {"type": "string"}}}


class Chat(BaseModel):
    messages: list[dict] = []
    gate: GateState = GateState()

    @classmethod
    def load(cls, state):
        return cls.model_validate_json(state or "{}")

    def encode(self):
        return self.model_dump_json().encode()

    def open_calls(self):
        calls = self.messages[-1].get("tool_calls", ()) if self.messages else ()
        return [
            ToolCall(
                id=call["id"],
                name=call["function"]["name"],
                arguments=json.loads(call["function"]["arguments"]),
            )
            for call in calls
        ]

    def hear(self, text):
        if not self.open_calls():
            self.messages.append({"role": "user", "content": text})


def converted(function, arguments):
    """The arguments as the function's types have them, without those that it does not take."""
    return {
        name: TypeAdapter(parameter.annotation).validate_python(arguments[name])
        for name, parameter in inspect.signature(function).parameters.items()
    }


async def invoke(function, arguments):
    return await call_function(function, converted(function, arguments))


class ToyAdapter(Adapter):
    def __init__(self, spec):
        self._spec = spec

    async def describe(self):
        return Profile(name=self._spec.name)

    def run(self, turn):
        return as_events(partial(self.take_turn, turn))

    async def take_turn(self, turn, emit):
        chat = turn.load(Chat.load) or Chat()
        chat.hear(turn.prompt)
        gate = ToolGate(turn, emit, chat)
        text = await self._converse(self._spec, gate, chat)
        turn.save(chat.encode())
        return gate.outcome() or Answer(text)

    async def call_plain(self, function, gate, call):
        return await gate.call(call, partial(invoke, function, call.arguments))

    async def call_gated(self, function, gate, call):
        call = replace(call, arguments=converted(function, call.arguments))
        return await gate.call(call, partial(invoke, function, call.arguments), approval=True)

    call_confirming = call_gated

    async def call_remote(self, tool, gate, call):
        return await gate.call_remote(call, tool)

    def load_sub_agent(self, state):
        return Chat.load(state)

    async def _call_sub_agent(self, spec, gate, call):
        async def step(inner, chat, arguments):
            chat.hear(arguments["request"])
            return await self._converse(spec, inner, chat)

        return await gate.call_agent(call, self.load_sub_agent, step)

    def _tools(self, spec):
        """By name, each tool's schema and how to call it."""
        ways = (
            dict.fromkeys(spec.tools, self.call_plain)
            | dict.fromkeys(spec.gated_tools, self.call_gated)
            | dict.fromkeys(spec.confirming_tools, self.call_confirming)
        )
        for function, way in ways.items():
            yield function.__name__, (TypeAdapter(function).json_schema(), partial(way, function))
        for tool in map(RemoteTool, spec.remotes):
            yield tool.name, (tool.parameters, partial(self.call_remote, tool))
        for agent in spec.sub_agents:
            yield agent.name, (_REQUEST, partial(self._call_sub_agent, agent))

    async def _converse(self, spec, gate, chat):
        tools = dict(self._tools(spec))
        while True:
            calls = chat.open_calls()
            results = [await tools[call.name][1](gate, call) for call in calls]
            if NO_RESULT in results:
                return ""
            for call, result in zip(calls, results, strict=True):
                chat.messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
            gate.next_round()
            chat.messages.append(message := await _ask_model(spec, chat, tools))
            if not message.get("tool_calls"):
                return message["content"]


async def _ask_model(spec, chat, tools):
    system = {"role": "system", "content": spec.instructions}
    body = {"model": "scripted", "messages": [system, *chat.messages]}
    for name, (schema, _) in tools.items():
        function = {"name": name, "parameters": schema}
        body.setdefault("tools", []).append({"type": "function", "function": function})
    async with httpx.AsyncClient(base_url=spec.model_url, timeout=None, trust_env=False) as http:
        response = await http.post("chat/completions", json=body)
    return response.raise_for_status().json()["choices"][0]["message"]
