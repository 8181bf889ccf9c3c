"""The forms in which agents ask for input and want it back: any2a's, ADK's and plain text."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from a2a.types import Part, Task, TaskState

from any2a.adapter import Approval, Question
from any2a.wire.parts import data_part, read_struct, read_value, text_part
from any2a.wire.pauses import ADK_APPROVAL, answers_part, request_from_json, yes_or_no


def is_tool_traffic(part: Part) -> bool:
    return "adk_type" in part.metadata.fields


def is_for_the_caller(part: Part) -> bool:
    """False for the reasoning and tool traffic that ADK and fasta2a send among their answers."""
    if not part.metadata.fields:
        return True
    marks = read_struct(part.metadata)
    return not (
        is_tool_traffic(part) or marks.get("adk_thought") or marks.get("type") == "thinking"
    )


def adk_calls(parts: Iterable[Part], *, waiting: bool) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The id, name and arguments of ADK's tool calls: those that wait for the caller, or not."""
    for part in filter(is_tool_traffic, parts):
        marks = read_struct(part.metadata)
        if (
            marks["adk_type"] != "function_call"
            or bool(marks.get("adk_is_long_running")) != waiting
        ):
            continue
        match read_value(part.data):
            case {"name": str(name), **rest}:
                arguments = rest.get("args")
                yield (
                    str(rest.get("id", "")),
                    name,
                    arguments if isinstance(arguments, dict) else {},
                )


def stated_requests(task: Task) -> list[Approval | Question]:
    """What a waiting task asks for as data. Empty if it asks in words alone."""
    waiting = adk_calls(task.status.message.parts, waiting=True)
    return own_requests(task) or [_adk_request(*call) for call in waiting]


def own_requests(task: Task) -> list[Approval | Question]:
    for part in task.status.message.parts:
        match read_value(part.data):
            case {"requests": list(listed)}:
                return [request for request in map(request_from_json, listed) if request]
    return []


def _adk_request(id: str, name: str, arguments: dict[str, Any]) -> Approval | Question:
    match arguments:
        case {"originalFunctionCall": {"name": str(tool), **call}} if name == ADK_APPROVAL:
            given = call.get("args")
            return Approval(tool, given if isinstance(given, dict) else {}, id=id)
        case _ if name == ADK_APPROVAL:
            return Approval(name, arguments, id=id)
        case {"message": str(text)}:
            schema = arguments.get("response_schema") or arguments.get("responseSchema")
            return Question(text, schema=schema if isinstance(schema, dict) else None, id=id)
    return Question(f"The agent waits for the result of {name}({arguments}).", id=id)


def speaks_adk(task: Task | None) -> bool:
    return task is not None and not own_requests(task) and bool(stated_requests(task))


def answer_parts(task: Task | None, answers: Mapping[str, Any]) -> list[Part]:
    """The answers in the form that the task asked in. An any2a server checks them itself."""
    if task is None or own_requests(task):
        return [answers_part(answers)]
    names = {id: name for id, name, _ in adk_calls(task.status.message.parts, waiting=True)}
    expected = list(names) or [task.id]
    if set(answers) != set(expected):
        raise ValueError(f"answers= needs one answer for each of these request ids: {expected}.")
    if names:
        return [_adk_response(id, name, answers[id]) for id, name in names.items()]
    match answers[task.id]:
        case bool(decision):
            return [text_part("yes" if decision else "no")]
        case str(text):
            return [text_part(text)]
        case value:
            return [data_part(value)]


def adk_answers(task: Task, text: str) -> dict[str, Any] | None:
    """ADK takes no words for an answer, so read them here. `None` if they are no answer."""
    if task.status.state != TaskState.TASK_STATE_INPUT_REQUIRED:
        return None
    requests = stated_requests(task)
    if all(isinstance(request, Question) for request in requests):
        return {request.id: text for request in requests}
    decision = yes_or_no(text)
    return None if decision is None else {request.id: decision for request in requests}


def _adk_response(id: str, name: str, answer: Any) -> Part:
    if name != ADK_APPROVAL:
        response = answer if isinstance(answer, dict) else {"result": answer}
    elif isinstance(answer, bool):
        response = {"confirmed": answer}
    else:
        raise ValueError(f"The answer to the approval {id!r} must be True or False.")
    return data_part(
        {"id": id, "name": name, "response": response}, {"adk_type": "function_response"}
    )
