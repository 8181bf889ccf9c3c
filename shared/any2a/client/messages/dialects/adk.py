"""ADK's servers, and kagent's, which send ADK's parts under a prefix of their own."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from a2a.types import Part, Task
from google.protobuf.struct_pb2 import Struct

from any2a.adapter import Approval, Question, Usage
from any2a.client.messages.dialects.base import Dialect, as_object, decision
from any2a.client.messages.usage import count
from any2a.wire.parts import data_part, read_value
from any2a.wire.pauses import ADK_APPROVAL

_PREFIXES = {"adk_": "ADK", "kagent_": "kagent"}


class FunctionCall(NamedTuple):
    id: str
    name: str
    arguments: dict[str, Any]


def mark(metadata: Struct, name: str, prefixes: Iterable[str] = _PREFIXES) -> Any:
    for prefix in prefixes:
        if prefix + name in metadata.fields:
            return read_value(metadata.fields[prefix + name])
    return None


def marked_by(metadata: Struct) -> str:
    """The dialect whose keys the metadata has, or ""."""
    found = (
        dialect
        for prefix, dialect in _PREFIXES.items()
        for name in ("app_name", "author")
        if prefix + name in metadata.fields
    )
    return next(found, "")


def is_tool_traffic(part: Part) -> bool:
    return bool(part.metadata.fields) and mark(part.metadata, "type") is not None


def function_calls(
    parts: Iterable[Part], *, waiting: bool, prefixes: Iterable[str] = _PREFIXES
) -> Iterator[FunctionCall]:
    """The tool calls among the parts: those that wait for the caller, or the others."""
    for part in parts:
        is_call = mark(part.metadata, "type", prefixes) == "function_call"
        if is_call and bool(mark(part.metadata, "is_long_running", prefixes)) == waiting:
            match read_value(part.data):
                case {"name": str(name), **rest}:
                    yield FunctionCall(str(rest.get("id", "")), name, as_object(rest.get("args")))


def usage_in(metadata: Struct) -> Usage | None:
    """What the model request behind one event cost."""
    counts = as_object(mark(metadata, "usage_metadata"))
    if not counts or mark(metadata, "partial"):
        return None
    written = count(counts.get("candidatesTokenCount")) + count(counts.get("thoughtsTokenCount"))
    return Usage(count(counts.get("promptTokenCount")), written, 1)


class Adk(Dialect):
    name = "ADK"
    takes_words = False
    prefix = "adk_"

    def requests(self, task: Task) -> list[Approval | Question]:
        return [_request(call) for call in self._waiting(task)]

    def answer(self, task: Task, answers: Mapping[str, Any]) -> list[Part]:
        return [self._response(call, answers[call.id]) for call in self._waiting(task)]

    def _waiting(self, task: Task) -> list[FunctionCall]:
        parts = task.status.message.parts
        return list(function_calls(parts, waiting=True, prefixes=[self.prefix]))

    def _response(self, call: FunctionCall, answer: Any) -> Part:
        if call.name == ADK_APPROVAL:
            response = {"confirmed": decision(call.id, answer)}
        else:
            response = answer if isinstance(answer, dict) else {"result": answer}
        fields = {"id": call.id, "name": call.name, "response": response}
        return data_part(fields, {f"{self.prefix}type": "function_response"})


class Kagent(Adk):
    """Confirmations are settled by one part for the whole pause."""

    name = "kagent"
    prefix = "kagent_"

    def requests(self, task: Task) -> list[Approval | Question]:
        calls = self._waiting(task)
        return [*_user_questions(calls)] or [_with_hint(_request(call), call) for call in calls]

    def must_be_answered(self, task: Task) -> bool:
        return True  # It has no cancel.

    def answer(self, task: Task, answers: Mapping[str, Any]) -> list[Part]:
        calls = self._waiting(task)
        if questions := _user_questions(calls):
            given = [{"answer": [str(answers[question.id])]} for question in questions]
            return [data_part({"decision_type": "approve", "ask_user_answers": given})]
        if any(call.name != ADK_APPROVAL for call in calls):
            return super().answer(task, answers)
        approved = [decision(call.id, answers[call.id]) for call in calls]
        ids = [as_object(call.arguments.get("originalFunctionCall")).get("id") for call in calls]
        # A batch approves whatever it does not name, and it cannot name a sub-agent's calls.
        can_differ = all(ids) and not any(map(_is_for_sub_agent, calls))
        if len(set(approved)) == 1 or not can_differ:
            return [data_part({"decision_type": _verdict(all(approved))})]
        decisions = dict(zip(ids, map(_verdict, approved), strict=True))
        return [data_part({"decision_type": "batch", "decisions": decisions})]


def _request(call: FunctionCall) -> Approval | Question:
    id, name, arguments = call
    match arguments:
        case {"originalFunctionCall": {"name": str(tool), **original}} if name == ADK_APPROVAL:
            return Approval(tool, as_object(original.get("args")), id=id)
        case _ if name == ADK_APPROVAL:
            return Approval(name, arguments, id=id)
        case {"message": str(text)}:
            schema = arguments.get("response_schema") or arguments.get("responseSchema")
            return Question(text, schema=as_object(schema) or None, id=id)
    return Question(f"The agent waits for the result of {name}({arguments}).", id=id)


def _with_hint(request: Approval | Question, call: FunctionCall) -> Approval | Question:
    match request, call.arguments:
        case Approval() as approval, {"toolConfirmation": {"hint": str(hint)}}:
            return replace(approval, reason=hint)
    return request


def _user_questions(calls: list[FunctionCall]) -> list[Question]:
    """Only if `ask_user` waits alone: its answer would approve every call beside it."""
    match [call.arguments.get("originalFunctionCall") for call in calls]:
        case [{"name": "ask_user", "args": {"questions": list(asked)}}]:
            return [
                Question(str(as_object(each).get("question", "")), id=f"{calls[0].id}:{place}")
                for place, each in enumerate(asked)
            ]
    return []


def _is_for_sub_agent(call: FunctionCall) -> bool:
    return "hitl_parts" in as_object(
        as_object(call.arguments.get("toolConfirmation")).get("payload")
    )


def _verdict(approved: bool) -> str:
    return "approve" if approved else "reject"
