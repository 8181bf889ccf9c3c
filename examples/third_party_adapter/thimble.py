"""Thimble, a toy agent framework. It cannot pause, and knows nothing of any2a or A2A."""

import asyncio
import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from openai import AsyncOpenAI, omit
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion
from pydantic import TypeAdapter

Messages = list[Any]
"""A conversation, in the chat-completions format."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    function: Callable[..., Any]

    @classmethod
    def of(cls, function: Callable[..., Any]) -> Self:
        schema = TypeAdapter(function).json_schema()
        return cls(function.__name__, inspect.getdoc(function) or "", schema, function)

    async def invoke(self, arguments: dict[str, Any]) -> object:
        if inspect.iscoroutinefunction(self.function):
            return await self.function(**arguments)
        return await asyncio.to_thread(self.function, **arguments)


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: dict[str, Any]


class Hooks:
    """Subclass this to watch a run or to steer it."""

    def before_request(self) -> None:
        pass

    def on_text(self, text: str) -> None:
        pass

    def after_response(self, completion: ChatCompletion) -> None:
        """If this raises, the response is not added to the messages."""

    async def run_tool(self, tool: Tool, call: Call) -> object:
        return await tool.invoke(call.arguments)

    def stops(self) -> bool:
        """Asked after a round of calls. True ends the run, and leaves the whole round open."""
        return False


@dataclass(frozen=True, kw_only=True)
class Agent:
    client: AsyncOpenAI
    model: str
    name: str
    description: str = ""
    instructions: str = ""
    tools: Sequence[Tool] = ()

    async def run(self, messages: Messages, hooks: Hooks | None = None) -> str:
        """Go on from `messages`, adding to them, until the model answers."""
        hooks = hooks or Hooks()
        tools = {tool.name: tool for tool in self.tools}
        while True:
            calls = open_calls(messages)
            running = (
                hooks.run_tool(tools[call.name], call) for call in calls if call.name in tools
            )
            values = iter(await asyncio.gather(*running))
            if hooks.stops():
                return ""
            for call in calls:
                value = next(values) if call.name in tools else "There is no such tool."
                messages.append(result(call.id, str(value)))

            hooks.before_request()
            hooks.after_response(completion := await self._request(messages, hooks))
            said = completion.choices[0].message
            if said.content or said.tool_calls:
                fields = {"content", "tool_calls"}
                kept = said.model_dump(include=fields, exclude_none=True)
                messages.append({"role": "assistant", **kept})
            if not said.tool_calls:
                return said.content or ""

    async def _request(self, messages: Messages, hooks: Hooks) -> ChatCompletion:
        stream = await self.client.chat.completions.create(
            model=self.model,
            messages=[{"role": "system", "content": self.instructions}, *messages],
            tools=[_describe(tool) for tool in self.tools] or omit,
            stream=True,
            stream_options={"include_usage": True},
        )
        state = ChatCompletionStreamState[None]()
        async with stream:
            async for chunk in stream:
                state.handle_chunk(chunk)
                if chunk.choices and (text := chunk.choices[0].delta.content):
                    hooks.on_text(text)
        return state.current_completion_snapshot


def open_calls(messages: Messages) -> list[Call]:
    """The calls of the model's last message that have no result yet."""
    answered = set()
    for message in reversed(messages):
        if message["role"] != "tool":
            return [
                Call(call["id"], call["function"]["name"], _parse(call["function"]["arguments"]))
                for call in message.get("tool_calls", ())
                if call["id"] not in answered
            ]
        answered.add(message["tool_call_id"])
    return []


def result(call_id: str, text: str) -> dict[str, str]:
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def _parse(arguments: str) -> dict[str, Any]:
    try:
        return dict(json.loads(arguments))
    except (ValueError, TypeError):
        return {}


def _describe(tool: Tool) -> Any:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}
