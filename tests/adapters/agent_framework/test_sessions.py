"""A long conversation, whose old messages are converted only once."""

import json
from datetime import date
from uuid import UUID

import pytest
from agent_framework import (
    AgentSession,
    CompactionProvider,
    Content,
    InMemoryHistoryProvider,
    Message,
    SlidingWindowStrategy,
    register_state_type,
)

from any2a.adapter.kit import parsed
from any2a_agent_framework.state import Conversation
from tests.frameworks.agent_framework import run_natively


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    monkeypatch.setattr("any2a_agent_framework.lines._parsed", parsed.ParsedMessages())
    monkeypatch.setattr(parsed, "FEWEST_MESSAGES", 2)


def begun(source="in_memory"):
    call = Content.from_function_call("1", "charge", arguments={"cards": ["4111"]})
    conversation = Conversation(AgentSession())
    conversation.session.state |= {
        "notes": {"messages": ["Not the history."]},
        source: {
            "messages": [
                Message("user", ["My card is 4111."]),
                Message("assistant", [call]),
                Message("tool", [Content.from_function_result("1", result="Charged 4111.")]),
            ]
        },
    }
    return conversation


def messages_of(conversation, source="in_memory"):
    return conversation.session.state[source]["messages"]


@pytest.mark.parametrize("source", ["in_memory", "memory"])
def test_old_messages_are_parsed_once_and_stored_as_they_were(source):
    state = begun(source).encode()

    first, second = Conversation.load(state), Conversation.load(state)

    assert list(map(id, messages_of(first, source))) == list(map(id, messages_of(second, source)))
    assert second.encode() == state
    assert messages_of(second, source)[0].text == "My card is 4111."


def test_the_state_is_plain_json_whose_line_breaks_are_optional():
    conversation = begun()

    loaded = Conversation.load(json.dumps(conversation.fields()).encode())

    assert loaded.encode() == conversation.encode()
    assert json.loads(loaded.encode())["session"] == conversation.session.to_dict()


def with_a_note(message):
    message.note = "Mine."
    return message


@pytest.mark.parametrize(
    "message",
    [
        Message("user", ["One.", "Two."], author_name="Ada", message_id="1"),
        Message("user", [""]),
        Message("user"),
        Message("user", ["Hi."], message_id=UUID(int=1)),
        Message("assistant", [Content.from_text("Hi.", raw_representation=object())]),
        Message("assistant", ["Hi."], raw_representation=object()),
        Message("assistant", ["Hi."], additional_properties={"day": date(2026, 1, 2)}),
        Message("assistant", [Content.from_text("Hi.", additional_properties={"a": object()})]),
        Message("assistant", [Content.from_text("Hi.", annotations=[])]),
        Message("assistant", [Content.from_text_reasoning(text="Hm.")]),
        Message("assistant", [Content.from_text_reasoning(text="Hm.", protected_data="x")]),
        Message("tool", [Content.from_function_result("1", exception="The key is s3.")]),
        with_a_note(Message("user", ["Hi."])),
    ],
)
def test_a_message_is_stored_as_the_framework_writes_it(message):
    messages_of(conversation := begun()).append(message)

    stored = json.loads(conversation.encode())["session"]["state"]["in_memory"]["messages"]

    assert stored[-1] == message.to_dict()


def test_a_registered_kind_of_message_comes_back_as_itself():
    class Signed(Message):
        pass

    register_state_type(Signed)
    messages_of(conversation := begun()).append(Signed("user", ["It is me."]))

    assert type(messages_of(Conversation.load(conversation.encode()))[-1]) is Signed


CHANGES = {
    "text": lambda messages: setattr(messages[0].contents[0], "text", "Redacted."),
    "role": lambda messages: setattr(messages[0], "role", "system"),
    "property": lambda messages: messages[0].additional_properties.update(hidden=True),
    "contents": lambda messages: messages[0].contents.append(Content.from_text("Or not.")),
    "argument": lambda messages: messages[1].contents[0].arguments["cards"].clear(),
    "result": lambda messages: setattr(messages[2].contents[0].items[0], "text", "Redacted."),
    "order": lambda messages: messages.reverse(),
    "all": lambda messages: messages.clear(),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_in_place_is_stored(change):
    Conversation.load(state := begun().encode())
    conversation = Conversation.load(state)

    change(messages_of(conversation))

    assert conversation.encode() != state
    assert json.loads(conversation.encode())["session"] == conversation.session.to_dict()


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_that_was_not_stored_is_gone_in_the_next_turn(change):
    state = (conversation := begun()).encode()

    change(messages_of(Conversation.load(state)))

    assert Conversation.load(state).fields() == conversation.fields()


async def test_compaction_leaves_out_what_it_does_without_a_server(model, make, host):
    compaction = CompactionProvider(after_strategy=SlidingWindowStrategy(keep_last_groups=3))
    agent = make(context_providers=[compaction, InMemoryHistoryProvider(skip_excluded=True)])
    model.play(lambda request: f"Not {request.prompt}")
    texts = [f"Lamp {number}" for number in range(6)]
    await run_natively(agent, texts)
    remote, reply = host(agent), None

    for text in texts:
        reply = await remote.ask(text, after=reply)

    sent = [request.transcript for request in model.requests]
    assert sent[6:] == sent[:6] and "Lamp 0" not in sent[-1]
