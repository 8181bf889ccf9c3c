"""The adapter for Google ADK."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any

from google.adk import telemetry
from google.adk.agents import BaseAgent, LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode, ToolThreadPoolConfig  # type: ignore[attr-defined]
from google.adk.apps import App
from google.adk.artifacts import BaseArtifactService
from google.adk.memory import BaseMemoryService, InMemoryMemoryService
from google.adk.runners import InMemoryRunner, Runner
from google.adk.sessions import BaseSessionService
from google.adk.workflow import BaseNode, Workflow

from any2a.adapter import (
    Adapter,
    Answer,
    Emit,
    Event,
    Paused,
    PerTurn,
    Profile,
    Turn,
    as_events,
    per_turn,
)
from any2a_adk.content import ReceivedMessage
from any2a_adk.handover import RemoteSubAgent
from any2a_adk.profile import describe
from any2a_adk.run import TurnRunner
from any2a_adk.state import Conversation, OneSession, running
from any2a_adk.streaming import streaming_nodes
from any2a_adk.tree import AgentTree, agent_tools

# Without a pool sync tools block the event loop, and ADK's default has four threads.
_TOOL_THREADS = ToolThreadPoolConfig(max_workers=1000)


class AdkAdapter(Adapter):
    """Serves an ADK agent, `Workflow` or `App`.

    Args:
        state: Makes session state to set from the turn.
        session_service: Holds the sessions, in place of any2a's store.
        artifact_service: Holds the artifacts, in place of any2a's store.
        memory_service: Holds what agents remember. By default, this process does.
        run_config: The settings of each run.
        media_types: The files to accept besides text. By default, those that its models take.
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
        run_config: RunConfig | None = None,
        media_types: Sequence[str] | None = None,
    ) -> None:
        app = _as_app(agent)
        if isinstance(media_types, str):
            raise TypeError(f"media_types= takes a list. Pass [{media_types!r}].")
        self._state = per_turn("state", state)
        self._sessions = session_service
        self._media_types = media_types
        self._runner = Runner(
            app=app,
            session_service=session_service or OneSession(Conversation()),
            artifact_service=artifact_service,
            memory_service=memory_service or InMemoryMemoryService(),
        )
        self._tree = AgentTree(self._runner.agent)
        self._run_config = run_config or RunConfig()
        # An owner who turns streaming on has guards that see pieces under ADK's own runner too.
        guards = self._run_config.streaming_mode != StreamingMode.SSE
        self._streaming = streaming_nodes(self._tree, app.plugins, guards=guards)
        self._hands_over = any(isinstance(node, RemoteSubAgent) for node in self._tree.nodes)

    @cached_property
    def _config(self) -> RunConfig:
        """Made for the first turn, by when the environment is set."""
        defaults: dict[str, object] = {"tool_thread_pool_config": _TOOL_THREADS}
        # Or ADK reads the environment again for every span. It marks this field experimental.
        if "telemetry" in RunConfig.model_fields and hasattr(telemetry, "TelemetryConfig"):
            defaults["telemetry"] = telemetry.TelemetryConfig()
        return _by_default(self._run_config, **defaults)

    @cached_property
    def _streaming_config(self) -> RunConfig:
        speakers = map(self._tree.find, self._streaming)
        needs_pieces = any(isinstance(node, LlmAgent | RemoteSubAgent) for node in speakers)
        mode = StreamingMode.SSE if needs_pieces else StreamingMode.NONE
        return _by_default(self._config, streaming_mode=mode)

    @classmethod
    def serves(cls, candidate: object) -> bool:
        return isinstance(candidate, BaseAgent | Workflow | App)

    async def describe(self) -> Profile:
        return await describe(self._tree, self._media_types)

    def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        # Tools report their start while ADK yields nothing.
        return as_events(partial(self._run, turn))

    async def _run(self, turn: Turn, emit: Emit) -> Answer | Paused:
        conversation = turn.load(Conversation.decode) or Conversation()
        running.set((turn.conversation_key, conversation))  # For this task and those it starts.
        state = await self._state(turn)
        if not (turn.resumes or turn.recovers):
            needed = self._hands_over and (turn.files or turn.data)
            conversation.received = ReceivedMessage.of(turn) if needed else None
        runner = copy(self._runner)
        runner.session_service = self._sessions or OneSession(conversation)
        runner.artifact_service = runner.artifact_service or conversation.artifacts
        run = TurnRunner(turn, conversation, runner, self._tree, self._streaming, emit)
        try:
            return await run.finish(
                state, self._streaming_config if turn.streamed else self._config
            )
        finally:
            conversation.unfinished = None
            turn.save(conversation.encode())

    async def aclose(self) -> None:
        await self._runner.close()
        # A runner does not close the toolsets of agents that are tools.
        for node in self._tree.nodes:
            for agent in agent_tools(node):
                if agent.parent_agent is None:
                    await InMemoryRunner(agent).close()


def _by_default(config: RunConfig, **defaults: object) -> RunConfig:
    unset = {key: defaults[key] for key in defaults.keys() - config.model_fields_set}
    return config.model_copy(update=unset)


def _as_app(agent: BaseNode | App) -> App:
    if isinstance(agent, BaseNode):
        # Not validated, as an app's name has stricter rules than an agent's.
        agent = App.model_construct(name=agent.name, root_agent=agent)
    elif isinstance(agent, Runner):
        raise TypeError(
            "any2a needs an ADK agent, but got Runner. "
            "Pass AdkAdapter(runner.app, session_service=runner.session_service)."
        )
    elif not isinstance(agent, App):
        raise TypeError(
            f"any2a needs an ADK agent, Workflow or App, but got {type(agent).__name__}. "
            "Pass one, such as LlmAgent(name=..., model=...)."
        )
    return agent
