"""Open requests as a caller sees them, and a caller's reply as an adapter needs it.

An open request is stored as its wire form, plus `for`, the adapter's id for it, and, if it is
relayed, `remote`, the remote agent's id for it.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias
from uuid import uuid4

from a2a.types import Part
from a2a.utils.errors import InvalidParamsError

from any2a.adapter import Relay, Request
from any2a.adapter.relay import Link
from any2a.server.messages.intake import Incoming
from any2a.wire.pauses import read_answers, request_parts, request_to_json, yes_or_no

OpenRequests: TypeAlias = Sequence[Mapping[str, Any]]


def open_requests(requests: Sequence[Request]) -> tuple[list[dict[str, Any]], list[Part]]:
    """What to store and what to send. Ids are new for each pause: frameworks reuse theirs."""
    stored, shown = [], []
    for request in requests:
        for asked in (
            Link.decode(request.link).approvals if isinstance(request, Relay) else [request]
        ):
            shown.append(replace(asked, id=uuid4().hex[:16]))
            remote = {"remote": asked.id} if isinstance(request, Relay) else {}
            stored.append({**request_to_json(shown[-1]), "for": request.id, **remote})
    if not stored:
        raise ValueError("Paused needs at least one request.")
    return stored, request_parts(shown)


def is_only_an_answer(incoming: Incoming) -> bool:
    try:
        given = read_answers(incoming.message.parts)
    except ValueError:
        return False  # Ordinary data, with a key that happens to be "answers".
    return given is not None or _plain_decision(incoming) is not None


def read_reply(requests: OpenRequests, incoming: Incoming) -> dict[str, Any] | None:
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
        given = {r["id"]: decision if _is_approval(r) else content.text for r in requests}
    elif content.files or any(map(_is_approval, requests)):
        return None
    else:
        alone = len(content.data) == 1 and not content.text
        given = {r["id"]: content.data[0] if alone else incoming.prompt for r in requests}

    open_ids = [request["id"] for request in requests]
    if unknown := [id[:64] for id in given if id not in open_ids]:
        raise _still_waits(f"No open request has the id {unknown[0]!r}. Answer {open_ids}.")
    if missing := [id for id in open_ids if id not in given]:
        raise _still_waits(f"Answer all requests in one message: {missing} got no answer.")
    return _for_adapter(requests, {r["id"]: _valid(r, given[r["id"]]) for r in requests})


def unanswered(requests: OpenRequests) -> dict[str, Any]:
    return _for_adapter(requests, {r["id"]: False if _is_approval(r) else None for r in requests})


def has_questions(requests: OpenRequests) -> bool:
    return not all(map(_is_approval, requests))


def _is_approval(request: Mapping[str, Any]) -> bool:
    return bool(request["kind"] == "approval")


def _plain_decision(incoming: Incoming) -> bool | None:
    content = incoming.content
    return None if content.data or content.files else yes_or_no(content.text)


def _valid(request: Mapping[str, Any], answer: Any) -> Any:
    if _is_approval(request):
        if not isinstance(answer, bool):
            raise _still_waits(f"The answer to approval {request['id']!r} must be true or false.")
        return answer
    if answer is None:
        raise _still_waits(f"The answer to question {request['id']!r} cannot be null.")
    return _fit(request, answer) if "schema" in request else answer


def _fit(request: Mapping[str, Any], answer: Any) -> Any:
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
    validator = Draft202012Validator(request["schema"], registry=Registry())
    try:
        validator.check_schema(request["schema"])
        for reading in readings:
            if validator.is_valid(reading):
                return reading
    except (SchemaError, Unresolvable, RecursionError):
        return answer  # A model may have written the schema. A broken one must not trap the task.
    problem = next(validator.iter_errors(readings[-1])).message[:300]
    raise _still_waits(f"The answer to {request['id']!r} does not fit its schema: {problem}.")


def _for_adapter(requests: OpenRequests, given: Mapping[str, Any]) -> dict[str, Any]:
    answers: dict[str, Any] = {}
    for request in requests:
        if "remote" in request:
            answers.setdefault(request["for"], {})[request["remote"]] = given[request["id"]]
        else:
            answers[request["for"]] = given[request["id"]]
    return answers


def _still_waits(problem: str) -> InvalidParamsError:
    return InvalidParamsError(f"{problem} The task still waits.")
