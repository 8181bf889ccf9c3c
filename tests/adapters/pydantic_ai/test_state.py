"""The stored form of a conversation."""

import pytest
from pydantic_ai import (
    BinaryContent,
    Conversation,
    ConversationTypeAdapter,
    ModelRequest,
    ModelResponse,
    TextPart,
    UserPromptPart,
)

from any2a import Turn
from any2a.adapter.kit import parsed
from any2a.adapter.turn import running_turn
from any2a_pydantic_ai.history import Messages
from tests.adapters.pydantic_ai.helpers import PNG


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    monkeypatch.setattr("any2a_pydantic_ai.history._parsed", parsed.ParsedMessages())


def exchanges(count, topic="lamps"):
    image = BinaryContent(PNG, media_type="image/png")
    return [
        message
        for number in range(count)
        for message in (
            ModelRequest([UserPromptPart([f"{topic}\n{number}?", image])]),
            ModelResponse([TextPart(f"{number}\u2028{topic}")]),
        )
    ]


def stored(messages, after=None):
    history = Messages(after)
    history.messages += messages
    return history.encode()


@pytest.mark.parametrize("count", [0, 1, 30])
def test_pydantic_ai_reads_what_any2a_does(count):
    state = stored(exchanges(count))

    theirs = ConversationTypeAdapter.validate_json(state).messages

    assert len(theirs) == 2 * count
    assert Messages(state).messages == Messages(state).messages == theirs


def test_the_first_releases_form_is_read():
    messages = exchanges(30)
    state = ConversationTypeAdapter.dump_json(Conversation(messages=messages))

    assert Messages(state).encode() == stored(messages)


def test_a_turn_only_appends_to_the_messages():
    before = stored(exchanges(30))

    after = stored(exchanges(1), after=before)

    assert after.startswith(before.rpartition(b"\n")[0])


def test_a_long_history_is_parsed_once():
    first = Messages(state := stored(exchanges(30)))

    second = Messages(stored(exchanges(1), after=state))

    assert second.messages[50] is first.messages[50] and len(second.messages) == 62


@pytest.mark.parametrize("kept", [1, 10, 59])
@pytest.mark.parametrize("added", [0, 30])
def test_a_history_that_another_process_rewrote_is_read_as_stored(kept, added):
    messages = exchanges(30)
    Messages(stored(messages))
    rewritten = stored(messages[:kept] + exchanges(added, "desks"))

    assert Messages(rewritten).messages == ConversationTypeAdapter.validate_json(rewritten).messages


def test_the_oldest_parsed_history_makes_room(monkeypatch):
    old, new = stored(exchanges(30)), stored(exchanges(30, "desks"))
    monkeypatch.setattr(parsed, "MOST_BYTES", len(old) * 3 // 2)

    def first_message(conversation, state):
        token = running_turn.set(Turn(conversation_key=conversation))
        try:
            return Messages(state).messages[0]
        finally:
            running_turn.reset(token)

    first_of_old, first_of_new = first_message("old", old), first_message("new", new)

    assert first_message("new", new) is first_of_new
    assert first_message("old", old) is not first_of_old
