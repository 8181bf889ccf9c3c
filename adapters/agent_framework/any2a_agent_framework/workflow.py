"""A workflow's turn. Its agents keep their own conversations, and a checkpoint keeps the rest."""

import json
import logging
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile
from typing import Any, Self
from uuid import uuid4

from agent_framework import (
    Agent,
    AgentExecutor,
    AgentResponse,
    Content,
    InMemoryCheckpointStorage,
    InMemoryHistoryProvider,
    Message,
    Workflow,
    WorkflowAgent,
    WorkflowEvent,
    WorkflowExecutor,
)
from pydantic_core import to_jsonable_python

from any2a.adapter import (
    AgentChanged,
    Answer,
    Emit,
    Failed,
    Paused,
    Request,
    ToolCall,
    ToolErrors,
    ToolGate,
    Turn,
    as_answer,
    encode_state,
)
from any2a_agent_framework.checkpoints import from_json, to_json
from any2a_agent_framework.inputs import WorkflowInput
from any2a_agent_framework.requests import is_users_turn, request_for, response_to
from any2a_agent_framework.run import AgentRun, Scope, answer_in
from any2a_agent_framework.state import Conversation, calls_in, user_message

logger = logging.getLogger("any2a")
_NOTICES = ("TERMINATION_CONDITION_MET_MESSAGE", "MAX_ROUNDS_MET_MESSAGE")
_MAGENTIC_GAVE_UP = "Workflow terminated due to reaching maximum"


@dataclass
class WorkflowState:
    """A `History` that passes what concerns messages on to its members' conversations."""

    members: dict[str, Conversation] = field(default_factory=dict)
    finished: Any = None
    """The checkpoint of the last turn that gave an answer, from which new input goes on."""
    paused: Any = None
    said: list[dict[str, Any]] = field(default_factory=list)
    """The caller's messages and the answers, for a workflow that starts with them each time."""

    @classmethod
    def load(cls, state: bytes | None) -> Self:
        fields = json.loads(state or "{}")
        members = fields.pop("members", {}).items()
        return cls({path: Conversation.from_fields(each) for path, each in members}, **fields)

    def encode(self) -> bytes:
        members = {path: each.fields() for path, each in self.members.items()}
        return encode_state(vars(self) | {"members": members})

    def open_calls(self) -> Sequence[ToolCall]:
        return [call for member in self.members.values() for call in member.open_calls()]

    def add_result(self, call: ToolCall, text: str) -> None:
        for member in self.members.values():
            if any(each.id == call.id for each in calls_in(member.pending)):
                member.add_result(call, text)

    def add_input(self, turn: Turn) -> None:
        self.paused = None

    def drop_unanswered_input(self) -> None:
        for member in self.members.values():
            member.drop_unanswered_input()

    def replace_unread_results(self, text: str) -> None:
        for member in self.members.values():
            member.replace_unread_results(text)


class ServedWorkflow:
    """A workflow that was built for this one turn."""

    def __init__(self, served: Workflow | WorkflowAgent) -> None:
        providers = getattr(served, "context_providers", ())
        if any(type(each) is not InMemoryHistoryProvider for each in providers):
            raise TypeError(
                "any2a cannot run a WorkflowAgent's context providers. Give them to its agents."
            )
        self.workflow = served.workflow if isinstance(served, WorkflowAgent) else served
        # A workflow that was given no name has a random one.
        self.name = None if (served.name or "").startswith("WorkflowBuilder-") else served.name
        self.description = served.description
        self._executors = dict(_agent_executors(self.workflow))
        self.members: list[Any] = [executor.agent for executor in self._executors.values()]
        self.input = WorkflowInput(served)
        self._needs_history = isinstance(served, WorkflowAgent) and not self._remembers()
        self._waiting: dict[str, Sequence[Request]] = {}
        self._last_said = Answer()

    def _remembers(self) -> bool:
        """Whether input goes straight to agents, which have the earlier turns already."""
        start = self.workflow.get_start_executor()
        is_orchestration = type(start).__module__.startswith("agent_framework_orchestrations")
        return bool(self.members) and (is_orchestration or isinstance(start, AgentExecutor))

    async def step(
        self, state: WorkflowState, scope: Scope, emit: Emit, tool_errors: ToolErrors
    ) -> Answer | Paused:
        turn, storage = scope.turn, InMemoryCheckpointStorage()
        make_gate = partial(ToolGate, turn, emit, tool_errors=tool_errors)
        for path, executor in self._executors.items():
            member = state.members.setdefault(path, Conversation.load(None))
            stand_in: Any = copy(executor.agent)
            given: Any = executor, executor.agent, member, make_gate, scope
            stand_in.run = partial(self._run_member, *given)
            # An executor has no public way to take middleware, or another agent.
            executor._agent = stand_in
        run = partial(self.workflow.run, checkpoint_storage=storage)

        stored = state.paused if turn.resumes else state.finished
        checkpoint, state.paused = stored and from_json(stored), None
        if checkpoint and checkpoint.graph_signature_hash != self.workflow.graph_signature_hash:
            if turn.resumes:
                raise AgentChanged
            logger.warning("The workflow's graph has changed, so it starts again. Name its agents.")
            checkpoint = None
        asked = checkpoint.pending_request_info_events if checkpoint else {}
        if asked:
            responses = {id: response_to(event, turn) for id, event in asked.items()}
            result = await run(checkpoint_id=await storage.save(checkpoint), responses=responses)
        else:
            if checkpoint:
                await run(checkpoint_id=await storage.save(checkpoint))
            result = await run(self.input.of(turn, list(map(Message.from_dict, state.said))))
            if self._needs_history:
                state.said.append(user_message(turn).to_dict())

        last = await storage.load(self.workflow.get_last_checkpoint_id() or "")
        events = last.pending_request_info_events.values()
        if requests := [request for event in events for request in self._requests(event)]:
            state.paused = to_json(last)
            return Paused(requests)
        takes_one_task = type(self.workflow.get_start_executor()).__name__ == "MagenticOrchestrator"
        try:
            state.finished = None if takes_one_task else to_json(last)
        except TypeError as error:
            state.finished = None
            logger.warning("%s Until then, only its agents remember earlier turns.", error)
        answer = self._answer(result.get_outputs())
        if self._needs_history and (text := _text_of(answer)):
            state.said.append(Message("assistant", [text]).to_dict())
        return answer

    async def _run_member(
        self,
        executor: AgentExecutor,
        agent: Agent[Any],
        conversation: Conversation,
        make_gate: "partial[ToolGate]",
        scope: Scope,
        messages: list[Message],
        **_: Any,
    ) -> AgentResponse[Any]:
        if conversation.open_calls():
            # Left alone, the executor passes on the answer to its request in place of the input.
            executor._cache[:] = [m for m in conversation.pending if m.role == "user"]
        else:
            # After a handoff the executor repeats that call's result.
            conversation.add_messages(list(dropwhile(lambda m: m.role == "tool", messages)))
        gate = make_gate(conversation)
        run = AgentRun(agent, conversation, gate, scope)
        response = await run.respond()
        if not (paused := gate.outcome()):
            self._last_said = Answer(answer_in(response), truncated=run.truncated)
            return response
        request = Content.from_function_call(id := uuid4().hex, "any2a", id=id)
        request.user_input_request = True
        self._waiting[id] = paused.requests
        return AgentResponse(messages=[Message("assistant", [request])])

    def _requests(self, event: WorkflowEvent[Any]) -> Sequence[Request]:
        if isinstance(event.data, Content) and event.data.id in self._waiting:
            return self._waiting[event.data.id]
        return [] if is_users_turn(event) else [request_for(event)]

    def _answer(self, outputs: Sequence[Any]) -> Answer:
        match outputs:
            case [*_, AgentResponse() as response]:
                text = answer_in(response)
            case [*_, Message() as message] | [*_, [*_, Message() as message]]:
                text = message.text
            case [*_, value]:
                return as_answer(value)
            case _:
                raise Failed("The workflow ended with no output.")
        if text.startswith(_MAGENTIC_GAVE_UP):
            raise Failed(text)
        # A group chat's output may say only that it is over.
        notices = [getattr(self.workflow.get_start_executor(), name, None) for name in _NOTICES]
        last = self._last_said
        return last if last.text and text in (last.text, *notices) else Answer(text)


def _text_of(answer: Answer) -> str:
    if answer.text or answer.data is None:
        return answer.text
    return json.dumps(to_jsonable_python(answer.data, fallback=str), ensure_ascii=False)


def _agent_executors(workflow: Workflow, path: str = "") -> Iterator[tuple[str, AgentExecutor]]:
    for executor in workflow.get_executors_list():
        if isinstance(executor, WorkflowExecutor):
            yield from _agent_executors(executor.workflow, f"{path}{executor.id}/")
        elif isinstance(executor, AgentExecutor) and isinstance(executor.agent, Agent):
            yield path + executor.id, executor
