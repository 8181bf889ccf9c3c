"""Deferred tool calls as approvals and questions, and the answers as their results."""

import json
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from pydantic_ai import (
    DeferredToolRequests,
    DeferredToolResults,
    ToolCallPart,
    ToolDefinition,
    ToolDenied,
)
from pydantic_ai.capabilities import WrapToolValidateHandler
from pydantic_core import to_jsonable_python

from any2a.adapter import (
    DENIED,
    AgentChanged,
    Approval,
    Paused,
    Question,
    Relay,
    Request,
    ToolCall,
    Turn,
    call_as_question,
)
from any2a_pydantic_ai.remote import DECISION, LINK, is_remote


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
    return call_as_question(ToolCall(id, call.tool_name, arguments))


def results(waiting: DeferredToolRequests, turn: Turn) -> DeferredToolResults:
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


async def validate_as_approved(
    waiting: DeferredToolRequests,
    call: ToolCallPart,
    tool: ToolDefinition,
    written: str | dict[str, Any],
    validate: WrapToolValidateHandler,
) -> dict[str, Any]:
    """Validate an approved call to the arguments that the person saw, or raise `AgentChanged`."""
    if LINK in waiting.metadata.get(call.tool_call_id, {}):
        if not is_remote(tool):  # It would run on a "no" too.
            raise AgentChanged
        return await validate(written)
    if (shown := waiting.validated_args.get(call.tool_call_id)) is None:
        return await validate(written)
    # A default can differ each time, as a new id does. What was shown holds the one to use.
    for arguments in (written, shown):
        with suppress(ValidationError):
            if _spelling(validated := await validate(arguments)) == _spelling(shown):
                return validated
    raise AgentChanged


def _spelling(arguments: dict[str, Any]) -> str:
    plain = to_jsonable_python(arguments, serialize_unknown=True, bytes_mode="base64")
    return json.dumps(plain, sort_keys=True)
