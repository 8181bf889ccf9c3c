"""Calls that have no result yet: asking about them, answering them and closing them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from google.adk.events import Event
from google.genai import types

from any2a.adapter import (
    Approval,
    AuthRequired,
    Failed,
    Question,
    Relay,
    Request,
    ToolCall,
    call_as_question,
)
from any2a_adk.endings import A2A_RESPONSE
from any2a_adk.history import ABORTED, CONFIRMATION, INPUT_REQUEST
from any2a_adk.remote import DECISIONS, LINK
from any2a_adk.tree import AgentTree

_CREDENTIAL = "adk_request_credential"
_OUTLINE = "any2a_outline"
_STOCK_HINT = "Please approve or reject the tool call"


@dataclass(frozen=True)
class OpenCall:
    id: str
    name: str
    args: Mapping[str, Any]
    event: Event

    @property
    def pauses(self) -> bool:
        return self.id in (self.event.long_running_tool_ids or ())

    @property
    def is_request(self) -> bool:
        """Whether it is one of ADK's own calls to the user, and so no tool's."""
        return self.name in (CONFIRMATION, INPUT_REQUEST, _CREDENTIAL)

    @property
    def gated_id(self) -> str | None:
        """For a confirmation, the id of the call that waits for it."""
        return self.args["originalFunctionCall"].get("id") if self.name == CONFIRMATION else None

    @property
    def link(self) -> str | None:
        """For a remote agent's pause, passed on by `remote_agent` or `remote_tool`."""
        asked = self.args.get("toolConfirmation") if self.name == CONFIRMATION else None
        holder = asked.get("payload") if asked else None
        for fields in (self.event.custom_metadata, holder):
            if isinstance(fields, dict) and LINK in fields:
                return str(fields[LINK])
        return None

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
        if not (event.error_code == ABORTED and event.error_message):
            actions = event.actions
            waiting = {*actions.requested_tool_confirmations, *actions.requested_auth_configs}
            answered |= {response.id for response in event.get_function_responses()} - waiting
    return {id: call for id, call in made.items() if id not in answered}


def requests_in(
    events: Sequence[Event], arguments: Mapping[str, Mapping[str, Any]]
) -> list[Request]:
    """`arguments` has, by id, what gated calls would run with."""
    return [_request(call, arguments) for call in open_calls(events).values() if call.pauses]


def _request(call: OpenCall, arguments: Mapping[str, Mapping[str, Any]]) -> Request:
    if call.name == _CREDENTIAL:
        raise AuthRequired(f"A tool of {call.event.author} needs you to sign in.")
    if call.link:
        return Relay(call.link, id=call.id)
    if call.name == CONFIRMATION:
        asked = call.args.get("toolConfirmation") or {}
        hint = str(asked.get("hint") or "")
        original = call.args["originalFunctionCall"]
        reason = "" if hint.startswith(_STOCK_HINT) else hint
        shown = arguments.get(call.gated_id or "", original.get("args") or {})
        return Approval(original["name"], shown, id=call.id, reason=reason)
    if call.name == INPUT_REQUEST:
        text = str(call.args.get("message") or "The agent needs your input.")
        if (details := call.args.get("payload")) is not None:
            text += f"\n{json.dumps(details, ensure_ascii=False, default=str)}"
        schema = call.args.get("response_schema")
        return Question(text, schema=schema if isinstance(schema, dict) else None, id=call.id)
    return call_as_question(ToolCall(call.id, call.name, call.args))


def stamp(event: Event, tree: AgentTree) -> None:
    """Note on an event that pauses where in the agent it does so."""
    if event.long_running_tool_ids:
        event.custom_metadata = {**(event.custom_metadata or {}), _OUTLINE: tree.outline(event)}


def has_moved(call: OpenCall, tree: AgentTree) -> bool:
    """Whether the agent was changed so that ADK would resume elsewhere, or from the start."""
    stamped = (call.event.custom_metadata or {}).get(_OUTLINE)
    return stamped is not None and stamped != tree.outline(call.event)


def check_deliverable(call: OpenCall, tree: AgentTree) -> None:
    """A `RemoteA2aAgent` that runs as a node is not run again: the answer becomes its output."""
    event, node = call.event, tree.find(call.event.author)
    from_a_peer = A2A_RESPONSE in (event.custom_metadata or {})
    if from_a_peer and node and node.name == event.node_info.name and not node.rerun_on_resume:
        raise Failed(
            f"ADK cannot pass an answer on to the RemoteA2aAgent {node.name}, so nothing has run. "
            "This agent's owner can put any2a_adk.remote_agent(url) in its place."
        )


def answered_calls(events: Sequence[Event], answers: Mapping[str, Any]) -> list[OpenCall]:
    calls = open_calls(events)
    # ADK stores an answer before it runs the tool, so after a crash this stops a second run.
    if not answers.keys() <= calls.keys():
        raise Failed(
            "The session no longer waits for these answers: it has had them, or it was changed "
            "or deleted. Nothing was run. Send a new message to go on."
        )
    return [calls[id] for id in answers]


def answer_events(calls: Sequence[OpenCall], answers: Mapping[str, Any]) -> list[Event]:
    """The answers, in as many events as ADK needs.

    It shows a message to one branch only, hides from the model any that holds a confirmation, and
    looks for confirmations only in a branch's last.
    """
    groups: dict[tuple[bool, str], list[OpenCall]] = {}
    for call in calls:
        groups.setdefault((call.name == CONFIRMATION, call.event.branch or ""), []).append(call)
    return [
        _reply(group[0].event, [_answer(call, answers[call.id]) for call in group], author="user")
        for _, group in sorted(groups.items())
    ]


def _answer(call: OpenCall, answer: Any) -> types.Part:
    if call.link and isinstance(answer, Mapping):
        return call.result({"confirmed": any(answer.values()), "payload": {DECISIONS: {**answer}}})
    if call.name != CONFIRMATION:
        return call.result({"result": answer})
    # A tool that asks with a payload expects one back, and a yes takes it as it was proposed.
    payload = call.args.get("toolConfirmation", {}).get("payload")
    return call.result({"confirmed": answer, "payload": payload})


def closing_result(call: OpenCall, note: str) -> dict[str, Any]:
    return {"confirmed": False} if call.name == CONFIRMATION else {"error": note}


def result_events(
    events: Sequence[Event], results: Mapping[str, dict[str, Any]]
) -> Iterator[Event]:
    """Events that give open calls their results, by id, without resuming anything."""
    still_open = open_calls(events)
    calls = {id: call for id, call in still_open.items() if id in results}
    given = {
        part.function_response.id: part
        for event in events
        for part in (event.content and event.content.parts) or ()
        if part.function_response and part.function_response.id not in still_open
    } | {id: call.result(results[id]) for id, call in calls.items()}
    for event in {call.event.id: call.event for call in calls.values()}.values():
        ids = [call.id for call in event.get_function_calls() if call.id in given]
        new = [id for id in ids if id in calls]
        # Gemini pairs results with calls by position, so one that came early is said again.
        parts = [given[id] for id in (new if ids[-len(new) :] == new else ids)]
        # Marked as aborted, or ADK would take it for an answer and resume the call's agent.
        yield _reply(event, parts, error_code=ABORTED)


def _reply(event: Event, parts: list[types.Part], **fields: Any) -> Event:
    """An event that is seen by just the agents that see `event`."""
    place = event.model_dump(include={"invocation_id", "author", "branch", "isolation_scope"})
    return Event(**place | fields, content=types.Content(role="user", parts=parts))
