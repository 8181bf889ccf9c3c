"""Approvals and questions as message parts, in any2a's form and in ADK's."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from a2a.types import Message, Part

from any2a.adapter import Approval, Question
from any2a.wire.parts import data_part, read_struct, read_value, text_part, to_json

ADK_APPROVAL = "adk_request_confirmation"
ADK_QUESTION = "adk_request_input"

_LONGEST_DECISION = 100
_YES = {"yes", "y", "yes please", "ok", "okay", "approve", "approved"}
_NO = {"no", "n", "no thanks", "deny", "denied", "reject"}


def yes_or_no(text: str) -> bool | None:
    """Read a plain yes or no as people type it. Anything more, even "yes?", is neither."""
    if len(text := text.strip()) > _LONGEST_DECISION:
        return None
    typed = unicodedata.normalize("NFKC", text).casefold().replace(",", " ")
    words = " ".join(typed.split()).rstrip(".!。 ")
    return True if words in _YES else False if words in _NO else None


def describe(requests: Sequence[Approval | Question]) -> str:
    """The requests in words, naming every tool and its arguments."""
    lines = [
        _ask_for(request) if isinstance(request, Approval) else request.text for request in requests
    ]
    if any(isinstance(request, Approval) for request in requests):
        lines.append('Reply "yes" or "no".')
    return "\n".join(lines)


def _ask_for(approval: Approval) -> str:
    arguments = json.dumps(to_json(approval.arguments), ensure_ascii=False)
    # On the same line, so that a reason cannot pass for another request.
    return " ".join([f"Approve {approval.tool}({arguments})?", *approval.reason.split()])


def request_parts(requests: Sequence[Approval | Question]) -> list[Part]:
    adk_marks = {"adk_type": "function_call", "adk_is_long_running": True}
    return [
        text_part(describe(requests)),
        data_part({"requests": [request_to_json(request) for request in requests]}),
        *(data_part(_adk_call(request), adk_marks) for request in requests),
    ]


def once_answered(asking: Message) -> Message:
    """The message for a task's history, where ADK's client would read its calls as open again."""
    kept = Message()
    kept.CopyFrom(asking)
    del kept.parts[:]
    kept.parts.extend(part for part in asking.parts if "adk_type" not in part.metadata.fields)
    return kept


def request_to_json(request: Approval | Question) -> dict[str, Any]:
    if isinstance(request, Approval):
        call = {"tool": request.tool, "arguments": to_json(request.arguments)}
        reason = {"reason": request.reason} if request.reason else {}
        return {"id": request.id, "kind": "approval", **call, **reason}
    schema = {"schema": to_json(request.schema)} if request.schema else {}
    return {"id": request.id, "kind": "question", "text": request.text, **schema}


def request_from_json(fields: Any) -> Approval | Question | None:
    match fields:
        case {"kind": "approval", "id": str(id), "tool": str(tool), "arguments": dict(arguments)}:
            return Approval(tool, arguments, id=id, reason=str(fields.get("reason") or ""))
        case {"kind": "question", "id": str(id), "text": str(text)}:
            return Question(text, schema=fields.get("schema"), id=id)
    return None


def _adk_call(request: Approval | Question) -> dict[str, Any]:
    if isinstance(request, Question):
        return {"id": request.id, "name": ADK_QUESTION, "args": {"message": request.text}}
    call = {"id": f"{request.id}-call", "name": request.tool, "args": request.arguments}
    confirmation = {"hint": request.reason or f"Approve {request.tool}?", "confirmed": False}
    args = {"originalFunctionCall": call, "toolConfirmation": confirmation}
    return {"id": request.id, "name": ADK_APPROVAL, "args": args}


def answers_part(answers: Mapping[str, Any]) -> Part:
    return data_part({"answers": answers})


def read_answers(parts: Sequence[Part]) -> dict[str, Any] | None:
    """The answers that a message gives as data, or `None`. Raises `ValueError` if malformed."""
    given: list[tuple[str, Any]] | None = None
    for part in parts:
        if not part.HasField("data"):
            continue
        if read_struct(part.metadata).get("adk_type") == "function_response":
            given = [*(given or []), _read_adk_answer(read_value(part.data))]
        elif "answers" in part.data.struct_value.fields:
            answers = read_value(part.data.struct_value.fields["answers"])
            if not isinstance(answers, dict):
                raise ValueError('"answers" must be an object that maps request ids to answers.')
            given = [*(given or []), *answers.items()]
    if given is None:
        return None
    merged = dict(given)
    if any(merged[id] != answer for id, answer in given):
        raise ValueError("One request has two different answers.")
    return merged


def _read_adk_answer(data: Any) -> tuple[str, Any]:
    match data:
        case {"id": str(id), "response": {"confirmed": answer} | {"result": answer}}:
            return id, answer
        case {"id": str(id), "response": answer}:
            return id, answer
    raise ValueError('A function response needs an "id" and a "response".')
