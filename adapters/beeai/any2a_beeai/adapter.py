"""The adapter for BeeAI."""

import json
from collections.abc import Mapping
from typing import Any

from beeai_framework.agents import AnyAgent, BaseAgent
from beeai_framework.agents.lite import LiteAgent
from beeai_framework.agents.react import ReActAgent
from beeai_framework.backend import AssistantMessage

from any2a.adapter import (
    IMAGE_TYPES,
    Answer,
    ChatAdapter,
    Emit,
    Paused,
    PerTurn,
    Profile,
    Tool,
    ToolErrors,
    ToolGate,
    Turn,
    check_tool_errors,
    in_factory,
    per_turn,
)
from any2a_beeai.copies import KNOWN_AGENTS, tools_under
from any2a_beeai.run import AgentRun
from any2a_beeai.state import Conversation


class BeeAIAdapter(ChatAdapter[Conversation]):
    """Serves one of BeeAI's agents, or in a `Factory` an agent of a class of your own.

    Args:
        run_options: Makes the options of `agent.run` from the turn, such as `expected_output`.
        tool_errors: Whether a tool's exception goes to the model, or fails the task.
    """

    state_format = "beeai/1"

    def __init__(
        self,
        agent: AnyAgent,
        *,
        run_options: PerTurn[Mapping[str, Any]] | None = None,
        tool_errors: ToolErrors = "model",
    ) -> None:
        if not isinstance(agent, BaseAgent):
            raise TypeError(
                f"any2a needs a BeeAI agent, but got {type(agent).__name__}. Pass "
                "RequirementAgent(llm=...), or a function that runs what you have."
            )
        if not isinstance(agent, KNOWN_AGENTS) and not in_factory():
            raise TypeError(
                f"This {type(agent).__name__} holds its conversation, and any2a cannot copy it. "
                "Serve any2a.Factory(make), where make() builds a new one each time."
            )
        self._agent = agent
        self._options = per_turn("run_options", run_options)
        self._tool_errors = check_tool_errors(tool_errors)

    @classmethod
    def serves(cls, candidate: object) -> bool:
        return isinstance(candidate, BaseAgent)

    async def describe(self) -> Profile:
        agent, meta = self._agent, self._agent.meta
        if (clone := type(await agent.memory.clone())) is not type(agent.memory):
            raise TypeError(
                f"Each conversation starts from memory.clone(), whose class is {clone.__name__}, "
                f"so {type(agent.memory).__name__} would do nothing. Give it a clone() of its own."
            )
        is_react = isinstance(agent, ReActAgent)  # It drops a message's files.
        is_unnamed = meta.name in ("ReAct", *(kind.__name__ for kind in KNOWN_AGENTS))
        describes_beeai = (is_react and is_unnamed) or meta.description == LiteAgent.__doc__
        tools = {tool.name: Tool(tool.name, tool.description) for tool in tools_under(agent)}
        takes_files = isinstance(agent, KNOWN_AGENTS) and not is_react
        return Profile(
            name=None if is_unnamed else meta.name,
            description=None if describes_beeai else meta.description,
            tools=list(tools.values()),
            media_types=(*IMAGE_TYPES, "application/pdf") if takes_files else (),
            url_types=IMAGE_TYPES if takes_files else (),
            resumable=isinstance(agent, KNOWN_AGENTS),
        )

    def load(self, state: bytes | None) -> Conversation:
        return Conversation.load(state)

    async def step(self, history: Conversation, turn: Turn, emit: Emit) -> Answer | Paused:
        gate = ToolGate(turn, emit, history, tool_errors=self._tool_errors)
        run = AgentRun(self._agent, history, gate, turn)
        output = await run.respond(
            emit if turn.streamed else None, **await self._options(turn) or {}
        )
        if paused := gate.outcome():
            return paused
        assert output
        if run.wants_text or output.output_structured is None:
            return Answer(output.last_message.text, truncated=run.truncated)
        if isinstance(data := output.output_structured, AssistantMessage):  # A ToolCallingAgent's.
            return Answer(data=json.loads(data.text))
        return Answer(data=data)
