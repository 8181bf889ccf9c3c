"""Serves Thimble agents: once this is installed, `to_a2a(agent)` takes them."""

import inspect
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from pydantic import TypeAdapter
from thimble import Agent, open_calls, result

from any2a.adapter import (
    DENIED,
    Adapter,
    Answer,
    Approval,
    Delta,
    Event,
    Paused,
    Profile,
    Progress,
    Tool,
    Turn,
)

_MESSAGES = TypeAdapter(list[dict[str, Any]])


class ThimbleAdapter(Adapter):
    def __init__(self, agent: Agent) -> None:
        if not isinstance(agent, Agent):
            raise TypeError(f"Pass a thimble.Agent, not a {type(agent).__name__}.")
        self._agent = agent

    async def describe(self) -> Profile:
        agent = self._agent
        tools = [Tool(name, inspect.getdoc(tool) or "") for name, tool in agent.toolbox.items()]
        return Profile(name=agent.name, description=agent.description, tools=tools)

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        messages = turn.load(_MESSAGES.validate_json) or []
        approved = [id for id, answer in turn.answers.items() if answer]
        for call in open_calls(messages):
            if call.id not in approved:
                messages.append(result(call, DENIED if turn.resumes else turn.closing_note))
        if not turn.resumes:
            messages.append({"role": "user", "content": turn.prompt})

        try:
            async with aclosing(self._agent.run(messages, approved)) as events:
                async for event in events:
                    yield Delta(event) if isinstance(event, str) else Progress.using(event.name)
        finally:
            # Input that the model never answered may be what it refuses, so it is not kept.
            if messages[-1]["role"] == "user":
                messages.pop()
            turn.save(json.dumps(messages).encode())

        if waiting := open_calls(messages):
            yield Paused([Approval(call.name, call.arguments, id=call.id) for call in waiting])
        else:
            yield Answer(messages[-1].get("content", ""))
