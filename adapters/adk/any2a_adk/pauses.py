"""Calls that have no result yet: asking about them, answering them and closing them."""

import json
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from google.adk.events import Event
from google.genai import types

from any2a.adapter import Approval, AuthRequired, Question, Relay, Request
from any2a_adk.remote import DECISIONS, LINK

_CONFIRMATION = "adk_request_confirmation"
_CREDENTIAL = "adk_request_credential"
_INPUT = "adk_request_input"
_ABORTED = "INVOCATION_ABORTED"


@dataclass(frozen=True)
class OpenCall:
    id: str
    name: str
    args: Mapping[str, Any]
    event: Event

    @property
    def pauses(self) -> bool:
        return self.id in (self.event.long_running_tool_ids or ())

    def result(self, response: dict[str, Any]) -> types.Part:
        result = types.FunctionResponse(id=self.id, name=self.name, response=response)
        return types.Part(function_response=result)


def open_calls(events: Sequence[Event]) -> dict[str, OpenCall]:
    made: dict[str, OpenCall] = {}
    answered: set[str | None] = set()
    for event in events:
        for call in event.get_function_calls():
            if call.id and call.name:
                made[call.id] = OpenCall(call.id, call.name, call.args or {}, event)
                answered.discard(call.id)
        # What ADK writes for a call that waits, or that it cut off, is not the call's result.
        if not (event.error_code == _ABORTED and event.error_message):
            actions = event.actions
            waiting = {*actions.requested_tool_confirmations, *actions.requested_auth_configs}
            answered |= {response.id for response in event.get_function_responses()} - waiting
    return {id: call for id, call in made.items() if id not in answered}


def requests_in(events: Sequence[Event]) -> list[Request]:
    return [_request(call) for call in open_calls(events).values() if call.pauses]


def _request(call: OpenCall) -> Request:
    if call.name == _CREDENTIAL:
        raise AuthRequired(f"A tool of {call.event.author} needs you to sign in.")
    if call.name == _CONFIRMATION:
        match call.args.get("toolConfirmation"):
            case {"payload": dict(payload)} if LINK in payload:
                return Relay(payload[LINK], id=call.id)
        original = call.args["originalFunctionCall"]
        return Approval(original["name"], original.get("args", {}), id=call.id)
    if call.name == _INPUT:
        text = str(call.args.get("message") or "The agent needs your input.")
        if (details := call.args.get("payload")) is not None:
            text += f"\n{_as_json(details)}"
        schema = call.args.get("response_schema")
        return Question(text, schema=schema if isinstance(schema, dict) else None, id=call.id)
    return Question(f"What is the result of {call.name}({_as_json(call.args)})?", id=call.id)


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def answer_events(events: Sequence[Event], answers: Mapping[str, Any]) -> list[Event]:
    """The answers, in as many events as ADK needs.

    It shows a message to one branch only, hides from the model any that holds a confirmation, and
    looks for confirmations only in a branch's last.
    """
    calls = open_calls(events)
    # ADK stores an answer before it runs the tool, so after a crash this stops a second run.
    if not answers.keys() <= calls.keys():
        raise RuntimeError(
            "The session no longer waits for these answers: it has had them, or it was changed "
            "or deleted. Nothing was run. Send a new message to go on."
        )
    groups: dict[tuple[bool, str], list[OpenCall]] = {}
    for call in (calls[id] for id in answers):
        groups.setdefault((call.name == _CONFIRMATION, call.event.branch or ""), []).append(call)
    return [
        _reply(group[0].event, [_answer(call, answers[call.id]) for call in group], author="user")
        for _, group in sorted(groups.items())
    ]


def _answer(call: OpenCall, answer: Any) -> types.Part:
    if call.name != _CONFIRMATION:
        return call.result({"result": answer})
    if isinstance(answer, Mapping):
        return call.result({"confirmed": any(answer.values()), "payload": {DECISIONS: {**answer}}})
    # A tool that asks with a payload expects one back, and a yes takes it as it was proposed.
    payload = call.args.get("toolConfirmation", {}).get("payload")
    return call.result({"confirmed": answer, "payload": payload})


def closing_event(call: OpenCall, note: str) -> Event:
    refusal = call.name == _CONFIRMATION
    return result_event(call, {"confirmed": False} if refusal else {"error": note})


def retractions(events: Sequence[Event], answered: Container[str]) -> Iterator[Event]:
    """Events that take back the answers to questions: a model sees only a call's last result."""
    for call in open_calls([event for event in events if event.author != "user"]).values():
        if call.id in answered and call.name != _CONFIRMATION:
            yield result_event(call, {"error": "The user's answer was lost. Ask again."})


def result_event(call: OpenCall, response: dict[str, Any]) -> Event:
    # Marked as aborted, or ADK would take it for an answer and resume the agent that made the call.
    return _reply(call.event, [call.result(response)], error_code=_ABORTED)


def _reply(event: Event, parts: list[types.Part], **fields: Any) -> Event:
    """An event that is seen by just the agents that see `event`."""
    place = event.model_dump(include={"invocation_id", "author", "branch", "isolation_scope"})
    return Event(**place | fields, content=types.Content(role="user", parts=parts))
