"""Reading a session's events, and taking back those that a model refused."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from google.adk.events import Event, EventActions
from google.genai import types

from any2a.adapter import UNKEPT_RESULT

ABORTED = "INVOCATION_ABORTED"
CONFIRMATION = "adk_request_confirmation"
INPUT_REQUEST = "adk_request_input"

_LOST_ANSWER = "The user's answer was lost. Ask again."
_UNKEPT_MESSAGE = "[A message is left out here, as a model could not take it.]"


class Reader(NamedTuple):
    """An agent whose model reads the history."""

    name: str
    branch: str | None

    def sees(self, event: Event) -> bool:
        return not (self.branch and event.branch) or f"{self.branch}.".startswith(
            f"{event.branch}."
        )


def live(events: Sequence[Event]) -> list[Event]:
    """Without what was rewound."""
    kept: list[Event] = []
    for event in events:
        if target := event.actions.rewind_before_invocation_id:
            del kept[len(kept) - len(since(kept, target)) :]
        else:
            kept.append(event)
    return kept


def since(events: Sequence[Event], invocation: str) -> Sequence[Event]:
    """The events from the start of an invocation on."""
    starts = (index for index, event in enumerate(events) if event.invocation_id == invocation)
    return events[next(starts, len(events)) :]


def latest_exchange(events: Sequence[Event]) -> Sequence[Event]:
    """The events since the user last said something new. Answers to pauses are not new."""
    for index in reversed(range(len(events))):
        event = events[index]
        if event.actions.rewind_before_invocation_id:
            return latest_exchange(live(events))
        if event.author == "user" and event.content and not event.get_function_responses():
            return events[index:]
    return events


def calls_tools(events: Sequence[Event]) -> bool:
    calls = (call for event in events for call in event.get_function_calls())
    return any(call.name != "transfer_to_agent" for call in calls)


def without(events: Sequence[Event], unwanted: Sequence[Event]) -> list[Event]:
    """Also without the results that ADK made up for the calls in `unwanted`."""
    ids = {event.id for event in unwanted}
    calls: set[str | None] = set()
    kept = []
    for event in events:
        if event.id in ids:
            calls |= {call.id for call in event.get_function_calls()}
        elif not any(result.id in calls for result in event.get_function_responses()):
            kept.append(event)
    return kept


def retract_answers(events: Sequence[Event], questions: Container[str | None]) -> list[Event]:
    def edit(event: Event, part: types.Part) -> types.Part:
        result = part.function_response
        answers = result and event.author == "user" and result.id in questions
        return _with_note(part, _LOST_ANSWER) if answers else part

    return [_edited(event, [edit(event, part) for part in _parts(event)]) for event in events]


def retract_unread(events: Sequence[Event], reader: Reader) -> list[Event]:
    """Put notes in place of all that came after `reader`'s model last took a request."""

    def edit(part: types.Part) -> types.Part:
        if result := part.function_response:
            kept = result.response == {"error": _LOST_ANSWER} or result.name == "transfer_to_agent"
            return part if kept else _with_note(part, UNKEPT_RESULT)
        said = (part.text and not part.thought) or part.inline_data or part.file_data
        return types.Part(text=_UNKEPT_MESSAGE) if said else part

    edited = list(events)
    for index, event in reversed(list(enumerate(events))):
        if not reader.sees(event) or not event.content:
            continue
        asks = any(call.name == CONFIRMATION for call in event.get_function_calls())
        if event.author == reader.name and event.content.role == "model" and not asks:
            break
        edited[index] = _edited(event, [edit(part) for part in _parts(event)])
    return edited


def rewritten(events: Sequence[Event], author: str) -> list[Event]:
    """What to append so that `events` replace the invocation that they belong to.

    A session service can only append, and a later result for a call would hide the earlier one
    from no agent but the caller.
    """
    invocation = events[0].invocation_id
    rewind = EventActions(rewind_before_invocation_id=invocation)
    marker = Event(invocation_id=f"e-{Event.new_id()}", author="user", actions=rewind)
    # Or ADK would take a result at the end for an answer, and resume the agent that made the call.
    end = Event(invocation_id=invocation, author=author, error_code=ABORTED)
    # Databases sort events by their time, to the microsecond, and key them by their id.
    copies = (
        event.model_copy(update={"id": Event.new_id(), "timestamp": marker.timestamp + n * 2e-6})
        for n, event in enumerate([*events, end], 1)
    )
    return [marker, *copies]


def _parts(event: Event) -> list[types.Part]:
    return (event.content and event.content.parts) or []


def _edited(event: Event, parts: list[types.Part]) -> Event:
    if not event.content or parts == _parts(event):
        return event
    content = types.Content(role=event.content.role, parts=parts)
    return event.model_copy(update={"content": content})


def _with_note(part: types.Part, note: str) -> types.Part:
    result = part.function_response
    if not result or result.name == CONFIRMATION:
        return part
    noted = types.FunctionResponse(id=result.id, name=result.name, response={"error": note})
    return types.Part(function_response=noted)
