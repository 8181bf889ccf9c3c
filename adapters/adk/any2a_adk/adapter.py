"""Serves an ADK agent."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from copy import copy
from typing import Any

from google.adk.agents import RunConfig
from google.adk.agents.run_config import StreamingMode, ToolThreadPoolConfig  # type: ignore[attr-defined]
from google.adk.apps import App, ResumabilityConfig
from google.adk.artifacts import BaseArtifactService
from google.adk.auth.credential_service.base_credential_service import BaseCredentialService
from google.adk.memory import BaseMemoryService
from google.adk.plugins import PluginManager
from google.adk.runners import InMemoryRunner, Runner
from google.adk.sessions import BaseSessionService
from google.adk.workflow import BaseNode

from any2a.adapter import Adapter, Event, PerTurn, Profile, Turn, from_turn
from any2a_adk.profile import agent_tools, describe, nodes_of
from any2a_adk.run import Run
from any2a_adk.state import Conversation, OneSession

_RUN_DEFAULTS = {
    "streaming_mode": StreamingMode.SSE,
    # Without a pool sync tools block the event loop, and ADK's default has four threads.
    "tool_thread_pool_config": ToolThreadPoolConfig(max_workers=1000),
}


class AdkAdapter(Adapter):
    """Serves an ADK agent, `Workflow` or `App`.

    `state` gives the session state to set for a request, as in
    `state=lambda turn: {"customer": turn.caller}`. With no `session_service` or
    `artifact_service`, any2a's store holds the session or the artifacts. `media_types` names the
    files that the agent takes, if they are not those that its models take.
    """

    state_format = "adk/1"

    def __init__(
        self,
        agent: BaseNode | App,
        *,
        state: PerTurn[Mapping[str, Any]] | None = None,
        session_service: BaseSessionService | None = None,
        artifact_service: BaseArtifactService | None = None,
        memory_service: BaseMemoryService | None = None,
        credential_service: BaseCredentialService | None = None,
        run_config: RunConfig | None = None,
        media_types: Sequence[str] | None = None,
    ) -> None:
        if state is not None and not callable(state):
            raise TypeError("state= takes a function of the turn. Pass state=lambda turn: {...}.")
        if isinstance(media_types, str):
            raise TypeError(f"media_types= takes a list. Pass [{media_types!r}].")
        self._state = state
        self._sessions = session_service
        self._media_types = media_types
        self._runner = Runner(
            app=_resumable_app(agent),
            session_service=session_service or OneSession(Conversation()),
            artifact_service=artifact_service,
            memory_service=memory_service,
            credential_service=credential_service,
        )
        self._nodes = {node.name: node for node in nodes_of(self._runner.agent)}
        config = run_config or RunConfig()
        unset = {key: _RUN_DEFAULTS[key] for key in _RUN_DEFAULTS.keys() - config.model_fields_set}
        self._config = config.model_copy(update=unset)

    async def describe(self) -> Profile:
        return await describe(self._runner.agent, self._media_types)

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        # A task of its own, because tools report their start while ADK yields nothing.
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        task = asyncio.create_task(self._run(turn, events.put_nowait))
        task.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
            yield task.result()
        finally:
            if task.cancel():
                await asyncio.gather(task, return_exceptions=True)

    async def _run(self, turn: Turn, report: Callable[[Event], None]) -> Event:
        conversation = turn.load(Conversation.model_validate_json) or Conversation()
        state = await from_turn(self._state, turn)
        runner = copy(self._runner)
        runner.session_service = self._sessions or OneSession(conversation)
        runner.artifact_service = runner.artifact_service or conversation.artifacts
        runner.plugin_manager = PluginManager(runner.app.plugins)
        try:
            return await Run(turn, runner, self._nodes, report).finish(state, copy(self._config))
        finally:
            turn.save(conversation.encode())

    async def aclose(self) -> None:
        await self._runner.close()
        # A runner does not close the toolsets of agents that are tools.
        for node in nodes_of(self._runner.agent):
            for agent in agent_tools(node):
                if agent.parent_agent is None:
                    await InMemoryRunner(agent).close()


def _resumable_app(agent: BaseNode | App) -> App:
    if isinstance(agent, BaseNode):
        # Not validated, as an app's name has stricter rules than an agent's.
        agent = App.model_construct(name=agent.name, root_agent=agent)
    elif isinstance(agent, Runner):
        raise TypeError(
            "AdkAdapter needs an agent, but got a Runner. "
            "Pass AdkAdapter(runner.app, session_service=runner.session_service)."
        )
    elif not isinstance(agent, App):
        raise TypeError(
            f"AdkAdapter needs an ADK agent, Workflow or App, but got {type(agent).__name__}. "
            "Pass one, such as LlmAgent(name=..., model=...)."
        )
    # Otherwise a SequentialAgent skips its remaining steps after a pause.
    return agent.model_copy(update={"resumability_config": ResumabilityConfig(is_resumable=True)})
