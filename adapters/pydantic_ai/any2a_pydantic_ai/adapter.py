"""The adapter for Pydantic AI."""

from collections.abc import Collection, Mapping
from inspect import formatannotation, signature
from typing import Any

import pydantic_ai
from pydantic_ai import (
    Agent,
    AgentRunResult,
    Conversation,
    DeferredToolRequests,
    UsageLimits,
    UserError,
    capture_run_conversation,
)
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability

from any2a.adapter import (
    UNKEPT_RESULT,
    Answer,
    ChatAdapter,
    Emit,
    Paused,
    PerTurn,
    Profile,
    Turn,
    per_turn,
)
from any2a_pydantic_ai import content, guards, pauses
from any2a_pydantic_ai.deps import KeptDeps, needs_deps
from any2a_pydantic_ai.history import Messages
from any2a_pydantic_ai.hooks import NotePause, TurnHooks
from any2a_pydantic_ai.profile import describe
from any2a_pydantic_ai.resources import ToolThreads, close_mcp
from any2a_pydantic_ai.streaming import hooks_that_stream

# What a model class raises for content that it cannot send. It has its own class since 2.78.
_UNSUPPORTED = getattr(pydantic_ai, "ModelFeatureUnsupportedError", NotImplementedError)
_TAKES_USER_ID = "user_id" in signature(AbstractAgent.run).parameters


class PydanticAIAdapter(ChatAdapter[Messages]):
    """Serves an `Agent` or any of its wrappers.

    Args:
        deps: Makes the agent's dependencies from the turn.
        keep_deps: The fields of those that last for a conversation: their names, or their types
            by name. They are stored as JSON.
        usage_limits: The limits of each turn.
    """

    state_format = "pydantic-ai/1"

    def __init__(
        self,
        agent: AbstractAgent[Any, Any],
        *,
        deps: PerTurn[Any] | None = None,
        keep_deps: Collection[str] | Mapping[str, Any] = (),
        usage_limits: UsageLimits | None = None,
    ) -> None:
        if not self.serves(agent):
            raise TypeError(
                f"any2a needs a Pydantic AI agent, but got {type(agent).__name__}. "
                "Pass an Agent(...), or a wrapper of one."
            )
        if deps is None and (keep_deps or needs_deps(agent.deps_type)):
            raise ValueError(
                f"This agent needs deps of type {formatannotation(agent.deps_type)}. "
                "Pass PydanticAIAdapter(agent, deps=lambda turn: ...) in its place."
            )
        # A subclass or a wrapper may choose the model as it runs.
        if type(agent) is Agent and not (agent.model or agent.root_capability.get_model()):
            raise ValueError("This agent has no model. Pass Agent(model=...).")
        self._agent = agent
        self._deps = per_turn("deps", deps)
        self._kept_deps = KeptDeps(agent.deps_type, keep_deps)
        self._usage_limits = usage_limits
        self._edits_history = guards.may_edit_history(agent.root_capability)

    @classmethod
    def serves(cls, candidate: object) -> bool:
        return isinstance(candidate, AbstractAgent)

    async def describe(self) -> Profile:
        return await describe(self._agent)

    def load(self, state: bytes | None) -> Messages:
        return Messages(state, may_be_edited=self._edits_history)

    async def step(self, history: Messages, turn: Turn, emit: Emit) -> Answer | Paused:
        deps = self._kept_deps.restore(await self._deps(turn), history.kept_deps)
        try:
            result = await self._run_agent(history, turn, emit, deps)
        except _UNSUPPORTED:
            # The model class refused what it was to send, such as a video from a tool.
            if not history.open_calls():
                history.replace_unread_results(UNKEPT_RESULT)
            raise
        finally:
            history.kept_deps = self._kept_deps.dump(deps)
        if isinstance(result, DeferredToolRequests):
            history.waiting = result
            return pauses.paused(result)
        return content.answer_of(turn, result)

    async def _run_agent(
        self, history: Messages, turn: Turn, emit: Emit, deps: Any
    ) -> AgentRunResult[Any] | DeferredToolRequests:
        agent = self._agent
        kind = hooks_that_stream(agent) if turn.streamed else TurnHooks
        hooks, pause = kind(history, turn, emit, self._kept_deps), NotePause()
        capabilities: list[AbstractCapability[Any]] = [hooks]
        # Output validators forbid a wider output type, so such a run ends its pause in an error.
        if has_validators := guards.has_validators(agent):
            capabilities.append(pause)
        results = pauses.results(history.waiting, turn) if history.waiting else None
        history.answered = results.calls if results else ()
        # Usage starts from zero, or every turn would count against one limit.
        conversation = Conversation(
            messages=history.without_unsent_input(), conversation_id=turn.conversation_key
        )
        caller: dict[str, Any] = {"user_id": turn.caller} if _TAKES_USER_ID else {}
        threads = AbstractAgent.using_thread_executor(ToolThreads())
        with threads, capture_run_conversation() as captured:
            try:
                result = await agent.run(
                    history.unsent_input(),
                    conversation=conversation,
                    deferred_tool_results=results,
                    output_type=None
                    if has_validators
                    else [agent.output_type, DeferredToolRequests],
                    deps=deps,
                    usage_limits=self._usage_limits,
                    capabilities=capabilities,
                    infer_name=False,
                    **caller,
                )
            except BaseException as error:
                if captured.conversation and hooks.began:
                    hooks.finish(captured.conversation)
                if pause.requests and isinstance(error, UserError):
                    return pause.requests
                raise
        hooks.finish(result.conversation)
        return result.output if isinstance(result.output, DeferredToolRequests) else result

    async def aclose(self) -> None:
        await close_mcp(self._agent.toolsets)
