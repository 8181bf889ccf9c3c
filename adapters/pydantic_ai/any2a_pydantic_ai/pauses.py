"""Deferred tool calls as approvals and questions, and the answers as their results."""

import json
from typing import Any

from pydantic_ai import (
    Conversation,
    DeferredToolRequests,
    DeferredToolResults,
    ToolCallPart,
    ToolDenied,
)
from pydantic_ai.agent import AbstractAgent, WrapperAgent

from any2a.adapter import DENIED, Approval, Paused, Question, Relay, Request, Turn
from any2a_pydantic_ai.remote import DECISION, LINK


def output_type(agent: AbstractAgent[Any, Any]) -> list[Any] | None:
    """The agent's output type widened to allow a pause, or `None` if it cannot be changed."""
    if isinstance(agent, WrapperAgent):
        return output_type(agent.wrapped)
    # Output validators forbid the change, and nothing public tells whether an agent has any.
    if getattr(agent, "_output_validators", True):
        return None
    return [agent.output_type, DeferredToolRequests]


def paused(waiting: DeferredToolRequests) -> Paused:
    return Paused([_request(waiting, call) for call in [*waiting.approvals, *waiting.calls]])


def _request(waiting: DeferredToolRequests, call: ToolCallPart) -> Request:
    id = call.tool_call_id
    arguments = waiting.validated_args.get(id, call.args_as_dict())
    match waiting.kind(id), waiting.metadata.get(id, {}), list(arguments.values()):
        case "approval", metadata, _ if LINK in metadata:
            return Relay(metadata[LINK], id=id)
        case "approval", _, _:
            return Approval(call.tool_name, arguments, id=id)
        case (_, {"question": str(text)}, _) | ("question", _, [str(text)]):
            return Question(text, id=id)
    written = json.dumps(arguments, ensure_ascii=False)
    return Question(f"What is the answer to {call.tool_name}({written})?", id=id)


def results(conversation: Conversation, turn: Turn) -> DeferredToolResults:
    waiting = conversation.deferred_tool_requests or DeferredToolRequests()
    results = DeferredToolResults(metadata=dict(waiting.metadata))
    for id, answer in turn.answers.items():
        metadata = waiting.metadata.get(id, {})
        if waiting.kind(id) != "approval":
            # As text, because stored JSON in the shape of a file URL is read back as one.
            is_text = isinstance(answer, str)
            results.calls[id] = answer if is_text else json.dumps(answer, ensure_ascii=False)
        elif LINK in metadata:
            # The tool must run whatever the decision is, to pass it on.
            results.approvals[id] = True
            results.metadata[id] = {**metadata, DECISION: answer}
        else:
            results.approvals[id] = answer is True or ToolDenied(DENIED)
    return results
