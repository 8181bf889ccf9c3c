"""Open requests as a caller sees them, and a caller's reply as an adapter needs it."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import uuid4

from a2a.types import Part
from a2a.utils.errors import InvalidParamsError

from any2a.adapter import Approval, Question, Relay, Request
from any2a.adapter.relay import Link
from any2a.server.messages.intake import Incoming
from any2a.store import OpenRequest
from any2a.wire.parts import to_json
from any2a.wire.pauses import read_answers, request_parts, yes_or_no


def open_requests(requests: Sequence[Request]) -> tuple[list[OpenRequest], list[Part]]:
    """What to store and what to send."""
    opened = []
    for request in requests:
        if isinstance(request, Relay):
            remote = Link.decode(request.link).requests
            opened += [OpenRequest(_to_show(asked), request.id, asked.id) for asked in remote]
        else:
            opened.append(OpenRequest(_to_show(request), request.id))
    if not opened:
        raise ValueError("Paused needs at least one request.")
    return opened, request_parts([request.shown for request in opened])


def _to_show(request: Approval | Question) -> Approval | Question:
    id = uuid4().hex[:16]
    if isinstance(request, Approval):
        return replace(request, id=id, arguments=to_json(request.arguments))
    return replace(request, id=id, schema=to_json(request.schema) if request.schema else None)


def is_only_an_answer(incoming: Incoming) -> bool:
    try:
        given = read_answers(incoming.message.parts)
    except ValueError:
        return False  # Ordinary data, with a key that happens to be "answers".
    return given is not None or _plain_decision(incoming) is not None


def read_reply(requests: Sequence[OpenRequest], incoming: Incoming) -> dict[str, Any] | None:
    """The answers by the adapter's ids, or `None` if the message moves on without answering.

    Raises `InvalidParamsError` unless there is exactly one valid answer for each request.
    """
    content = incoming.content
    try:
        given = read_answers(incoming.message.parts)
    except ValueError as error:
        raise _still_waits(str(error)) from error
    decision = _plain_decision(incoming)
    if given is not None:
        if content.files:
            raise _still_waits("Answers cannot come with files. Send those afterwards.")
    elif decision is not None:
        given = {r.shown.id: decision if r.is_approval else content.text for r in requests}
    elif content.files or any(request.is_approval for request in requests):
        return None
    else:
        alone = len(content.data) == 1 and not content.text
        given = {r.shown.id: content.data[0] if alone else incoming.prompt for r in requests}

    open_ids = [request.shown.id for request in requests]
    if unknown := [id[:64] for id in given if id not in open_ids]:
        raise _still_waits(f"No open request has the id {unknown[0]!r}. Answer {open_ids}.")
    if missing := [id for id in open_ids if id not in given]:
        raise _still_waits(f"Answer all requests in one message: {missing} got no answer.")
    return _for_adapter(requests, [_valid(r.shown, given[r.shown.id]) for r in requests])


def unanswered(requests: Sequence[OpenRequest]) -> dict[str, Any]:
    return _for_adapter(requests, [False if r.is_approval else None for r in requests])


def _plain_decision(incoming: Incoming) -> bool | None:
    content = incoming.content
    return None if content.data or content.files else yes_or_no(content.text)


def _valid(request: Approval | Question, answer: Any) -> Any:
    if isinstance(request, Approval):
        if not isinstance(answer, bool):
            raise _still_waits(f"The answer to approval {request.id!r} must be true or false.")
        return answer
    if answer is None:
        raise _still_waits(f"The answer to question {request.id!r} cannot be null.")
    return _fit(request.id, request.schema, answer) if request.schema else answer


def _fit(id: str, schema: Mapping[str, Any], answer: Any) -> Any:
    # Imported late: it is slow to load, and few agents ask with a schema.
    from jsonschema import Draft202012Validator, SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    readings = [answer]
    if isinstance(answer, str):
        if (decision := yes_or_no(answer)) is not None:
            readings.append(decision)
        with suppress(ValueError, RecursionError):
            readings.append(json.loads(answer))
    # An empty registry keeps it from fetching a schema's references.
    validator = Draft202012Validator(schema, registry=Registry())
    try:
        validator.check_schema(dict(schema))
        for reading in readings:
            if validator.is_valid(reading):
                return reading
    except (SchemaError, Unresolvable, RecursionError):
        return answer  # A model may have written the schema. A broken one must not trap the task.
    problem = next(validator.iter_errors(readings[-1])).message[:300]
    raise _still_waits(f"The answer to {id!r} does not fit its schema: {problem}.")


def _for_adapter(requests: Sequence[OpenRequest], given: Sequence[Any]) -> dict[str, Any]:
    answers: dict[str, Any] = {}
    for request, answer in zip(requests, given, strict=True):
        if request.remote_id is None:
            answers[request.adapter_id] = answer
        else:
            answers.setdefault(request.adapter_id, {})[request.remote_id] = answer
    return answers


def _still_waits(problem: str) -> InvalidParamsError:
    return InvalidParamsError(f"{problem} The task still waits.")
