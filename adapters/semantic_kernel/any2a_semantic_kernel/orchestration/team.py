"""An orchestration as one agent."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from inspect import getclosurevars, isawaitable
from typing import Any, cast, get_args

from pydantic import TypeAdapter, ValidationError
from semantic_kernel.agents import (
    ChatCompletionAgent,
    ConcurrentOrchestration,
    GroupChatOrchestration,
    HandoffOrchestration,
    SequentialOrchestration,
)
from semantic_kernel.agents.orchestration.orchestration_base import (
    DefaultTypeAlias,
    OrchestrationBase,
)
from semantic_kernel.agents.orchestration.tools import structured_outputs_transform
from semantic_kernel.agents.runtime import InProcessRuntime
from semantic_kernel.contents import ChatMessageContent

from any2a.adapter import Answer, Emit, Paused, Profile, Rejected, Tool, ToolGate, Turn, as_answer
from any2a_semantic_kernel.calls import Scope
from any2a_semantic_kernel.content import as_message, as_stored
from any2a_semantic_kernel.model import stand_in
from any2a_semantic_kernel.orchestration.manager import Manager
from any2a_semantic_kernel.orchestration.state import TeamState
from any2a_semantic_kernel.orchestration.steps import SEEN, TRUNCATED, Member, Steps
from any2a_semantic_kernel.profile import image_types

_KINDS = (
    SequentialOrchestration,
    ConcurrentOrchestration,
    HandoffOrchestration,
    GroupChatOrchestration,
)
_CURE = "Serve a function that invokes it instead, which cannot pause."


class Team:
    """An orchestration keeps its parts in private attributes. Only this class touches them."""

    def __init__(self, orchestration: OrchestrationBase[Any, Any]) -> None:
        if not isinstance(orchestration, _KINDS):
            raise TypeError(
                f"A {type(orchestration).__name__} cannot be resumed in another process. any2a "
                f"serves sequential, concurrent, handoff and group chat orchestrations. {_CURE}"
            )
        self._orchestration = cast(Any, orchestration)
        needed = ["_members", "_set_types", "_input_transform", "_output_transform"]
        needed += ["_manager"] * isinstance(orchestration, GroupChatOrchestration)
        needed += ["_human_response_function"] * isinstance(orchestration, HandoffOrchestration)
        if missing := [name for name in needed if not hasattr(orchestration, name)]:
            raise TypeError(f"In this Semantic Kernel, orchestrations lack {missing[0]}. {_CURE}")
        _structured_arguments(self._orchestration._output_transform)  # It may refuse.
        self._orchestration._set_types()
        self.members: Sequence[ChatCompletionAgent] = self._orchestration._members
        for member in self.members:
            if not isinstance(member, ChatCompletionAgent):
                raise TypeError(
                    f"The member {member.name!r} is a {type(member).__name__}, whose thread any2a "
                    f"cannot resume in another process. Make it a ChatCompletionAgent. Or: {_CURE}"
                )

    def profile(self, tools: Sequence[Tool]) -> Profile:
        team = self._orchestration
        media, urls = (
            [kind for kind in first if all(kind in other for other in others)]
            for first, *others in zip(*map(image_types, self.members), strict=True)
        )
        return Profile(
            # One that was given no name has its class's, and a random suffix.
            name=None if team.name.startswith(f"{type(team).__name__}_") else team.name,
            description=team.description,
            tools=[*(Tool(each.name, each.description or "") for each in self.members), *tools],
            media_types=media,
            url_types=urls,
            resumable=True,
        )

    async def step(
        self, state: Any, gate: ToolGate, emit: Emit | None, scope: Scope
    ) -> Answer | Paused:
        if not (scope.turn.resumes or scope.turn.recovers):
            await self._take_typed_input(state, scope.turn)
        del state.messages[state.task_length :]  # The replay adds it again.
        steps = Steps(state, gate, scope)
        runtime = _Runtime(steps)
        runtime.start()
        try:
            task = list(map(as_message, state.messages))
            result = await self._copy_for(steps, emit).invoke(task, runtime)
            await result.background_task
            await runtime.stop_when_idle()
        except BaseException:
            steps.cancel()
            await runtime.close()
            raise
        if error := steps.error or result.exception:
            raise error
        if paused := gate.outcome():
            return paused
        gate.next_round()
        if result.value is None:
            raise RuntimeError("The orchestration ended with no result. Its log says why.")
        answer = self._answer(result.value)
        said = answer.text or TypeAdapter(Any).dump_json(answer.data, fallback=vars).decode()
        state.say("assistant", said)
        state.members = {}
        return answer

    async def _take_typed_input(self, state: TeamState, turn: Turn) -> None:
        """Data goes through the input transform, if the orchestration takes a type of its own."""
        wanted = self._orchestration.t_in
        if not turn.data or wanted in (DefaultTypeAlias, *get_args(DefaultTypeAlias), str):
            return
        try:
            if hasattr(wanted, "model_validate"):
                value = wanted.model_validate(turn.data[0])
            else:
                value = wanted(**turn.data[0])
        except (TypeError, ValidationError) as error:
            del state.messages[state.task_at :]
            raise Rejected(f"The data is not a valid {wanted.__name__}: {error}") from error
        task = await _result_of(self._orchestration._input_transform, value)
        state.messages += map(as_stored, task if isinstance(task, list) else [task])
        if not (turn.text or turn.files):
            del state.messages[state.task_at]  # It only repeats the data.
        state.task_length = len(state.messages)

    def _copy_for(self, steps: Steps, emit: Emit | None) -> Any:
        own, team = self._orchestration, copy(self._orchestration)
        # Only here is a member's text sure to be the answer.
        plain = getattr(own._output_transform, "__self__", None) is own
        speaker = self.members[-1] if plain and isinstance(own, SequentialOrchestration) else None
        team._members = [Member(m, steps, emit if m is speaker else None) for m in self.members]
        if isinstance(own, GroupChatOrchestration):
            team._manager = Manager(own._manager, steps)
        handoff = isinstance(own, HandoffOrchestration)
        if handoff and own._human_response_function:
            team._human_response_function = steps.ask_user
        for name in ("_agent_response_callback", "_streaming_agent_response_callback"):
            if callback := getattr(own, name, None):
                setattr(team, name, _only_news(callback))

        async def transform(output: Any) -> Any:
            if handoff and steps.last_response:
                # With no user to ask, a handoff gives a stock sentence for the member's words.
                output = steps.last_response
            try:
                return (
                    None
                    if steps.stopped
                    else await _result_of(_afresh(own._output_transform, steps.scope.turn), output)
                )
            except Exception as error:
                steps.error = error  # The runtime would only log it.

        team._output_transform = transform
        return team

    def _answer(self, value: object) -> Answer:
        match value:
            case ChatMessageContent():
                return Answer(value.content, truncated=bool(value.metadata.get(TRUNCATED)))
            case [ChatMessageContent(), *_]:
                places = {member.name: place for place, member in enumerate(self.members)}
                said: list[Any] = sorted(value, key=lambda each: places.get(each.name, len(places)))
                answer = Answer("\n\n".join(f"{each.name}: {each.content}" for each in said))
                return replace(answer, truncated=any(each.metadata.get(TRUNCATED) for each in said))
        return as_answer(value)


class _Runtime(InProcessRuntime):
    """Passes on no more messages once the steps have stopped."""

    def __init__(self, steps: Steps) -> None:
        super().__init__()
        self._steps = steps

    async def send_message(self, *args: Any, **kwargs: Any) -> Any:
        return None if self._steps.stopped else await super().send_message(*args, **kwargs)

    async def publish_message(self, *args: Any, **kwargs: Any) -> None:
        if not self._steps.stopped:
            await super().publish_message(*args, **kwargs)


def _afresh(transform: Any, turn: Turn) -> Any:
    """`structured_outputs_transform` keeps one history, which would show callers to each other."""
    if not (arguments := _structured_arguments(transform)):
        return transform
    structure, service, settings = arguments
    return structured_outputs_transform(structure, stand_in(service, turn), settings)


def _structured_arguments(transform: Any) -> Sequence[Any]:
    """What `structured_outputs_transform` made this from, if it did. Only a closure holds that."""
    if not getattr(transform, "__qualname__", "").startswith("structured_outputs_transform."):
        return ()
    held = getclosurevars(transform).nonlocals
    try:
        return held["target_structure"], held["service"], held["settings"]
    except KeyError as error:
        raise TypeError(
            "In this Semantic Kernel, any2a cannot keep callers apart in "
            "structured_outputs_transform. Pass an output_transform of your own."
        ) from error


def _only_news(callback: Callable[..., object]) -> Callable[..., Any]:
    async def call(message: ChatMessageContent, *rest: object) -> None:
        if not message.metadata.get(SEEN):
            await _result_of(callback, message, *rest)

    return call


async def _result_of(function: Callable[..., Any], *arguments: object) -> Any:
    result = function(*arguments)
    return await result if isawaitable(result) else result
