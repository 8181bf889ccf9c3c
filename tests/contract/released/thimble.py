"""Thimble, a toy agent framework. It knows nothing of any2a or A2A."""

import asyncio
import inspect
import json
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from openai import AsyncOpenAI, omit
from pydantic import TypeAdapter

Messages = list[Any]
"""A conversation, in the chat-completions format."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]


def open_calls(messages: Messages) -> list[ToolCall]:
    """The calls that have no result yet."""
    answered = {message.get("tool_call_id") for message in messages}
    return [
        ToolCall(call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))
        for message in messages
        for call in message.get("tool_calls", ())
        if call["id"] not in answered
    ]


def result(call: ToolCall, text: str) -> dict[str, str]:
    return {"role": "tool", "tool_call_id": call.id, "content": text}


@dataclass(frozen=True, kw_only=True)
class Agent:
    client: AsyncOpenAI
    model: str
    name: str
    description: str = ""
    instructions: str = ""
    tools: Sequence[Callable[..., Any]] = ()
    risky_tools: Sequence[Callable[..., Any]] = ()

    @property
    def toolbox(self) -> Mapping[str, Callable[..., Any]]:
        return {tool.__name__: tool for tool in (*self.tools, *self.risky_tools)}

    async def run(
        self, messages: Messages, allowed: Sequence[str] = ()
    ) -> AsyncGenerator[str | ToolCall, None]:
        """Add to `messages`, yielding text as it is written and each call before it runs.

        Stops at the answer, or leaves open the calls to risky tools whose ids are not `allowed`.
        """
        while True:
            for call in open_calls(messages):
                tool = self.toolbox[call.name]
                if tool not in self.risky_tools or call.id in allowed:
                    yield call
                    messages.append(result(call, str(await _invoke(tool, call.arguments))))
            if open_calls(messages) or messages[-1]["role"] == "assistant":
                return
            async with self.client.chat.completions.stream(
                model=self.model,
                messages=[{"role": "system", "content": self.instructions}, *messages],
                tools=[_describe(tool) for tool in self.toolbox.values()] or omit,
            ) as stream:
                async for event in stream:
                    if event.type == "content.delta":
                        yield event.delta
                message = (await stream.get_final_completion()).choices[0].message
            fields = {"role", "content", "tool_calls"}
            messages.append(message.model_dump(include=fields, exclude_none=True))


def _describe(tool: Callable[..., Any]) -> Any:
    function = {"name": tool.__name__, "description": inspect.getdoc(tool)}
    schema = TypeAdapter(tool).json_schema()
    return {"type": "function", "function": {**function, "parameters": schema}}


async def _invoke(tool: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    if inspect.iscoroutinefunction(tool):
        return await tool(**arguments)
    return await asyncio.to_thread(tool, **arguments)
