import json
import re

import pytest
from semantic_kernel.agents import ChatHistoryAgentThread
from semantic_kernel.contents import (
    AuthorRole,
    ChatMessageContent,
    FunctionCallContent,
    ImageContent,
    TextContent,
)

from any2a import File, Turn
from any2a.adapter.turn import running_turn
from any2a.adapter.workspace import Workspace
from any2a.testing import Call, Think
from any2a_semantic_kernel import SemanticKernelAdapter
from any2a_semantic_kernel.content import as_message, as_stored
from any2a_semantic_kernel.state import Conversation
from tests.adapters.semantic_kernel.helpers import check_stock
from tests.frameworks.semantic_kernel import anthropic, azure, chat_service, gemini

COUNT = Call("check_stock", quantity=1)


async def take_turn(agent, state=None, **fields):
    """The result and the state of one turn, in an adapter that has seen no other."""
    adapter, workspace = SemanticKernelAdapter(agent), Workspace()
    workspace.state = state
    await adapter.describe()
    events = [event async for event in adapter.run(Turn(_workspace=workspace, **fields))]
    return events[-1], workspace.state


def without_ids(body):
    """The mock makes up new ids and signatures in each run."""
    return re.sub(r'"(\w*id|thoughtSignature)": "[^"]+"', r'"\1": ""', json.dumps(body))


@pytest.mark.parametrize("service", [chat_service, azure, gemini, anthropic])
async def test_the_provider_is_sent_what_the_framework_alone_sends(model, make, service):
    agent = make(check_stock, on=service, instructions="Be brief.")
    model.play([["Counting.", COUNT, Call("check_stock", quantity=2)], "Three.", "Bye."] * 2)
    photo = File("shelf.png", b"\x89PNG\xff", media_type="image/png")
    image = ImageContent(data=photo.content, data_format="base64", mime_type="image/png")
    asked = ChatMessageContent(AuthorRole.USER, items=[TextContent(text="Count."), image])
    thread = ChatHistoryAgentThread()
    for message in (asked, "Thanks."):
        await agent.get_response(message, thread=thread)
    alone = without_ids(model.requests[-1].body)

    _, state = await take_turn(agent, prompt="Count.", media=[photo], streamed=False)
    await take_turn(agent, state, prompt="Thanks.", streamed=False)

    assert without_ids(model.requests[-1].body) == alone


def test_all_that_a_message_says_is_stored():
    call = FunctionCallContent(id="a", index=1, name="shop-count", arguments='{"sku": "LAMP"}')
    image = ImageContent(uri="https://example.com/shelf.png")
    items = [TextContent(text="One."), image, TextContent(text="Two."), call]
    message = ChatMessageContent(AuthorRole.ASSISTANT, items=items, name="clerk")

    assert as_message(json.loads(json.dumps(as_stored(message)))) == message


async def test_geminis_signature_comes_back_after_a_pause(model, make, place_order, orders):
    model.play([[Think("Order it."), Call("place_order", sku="LAMP")], "Ordered."])
    agent = make(place_order, on=gemini)
    paused, state = await take_turn(agent, prompt="Order.")

    answers = {paused.requests[0].id: True}
    answer, _ = await take_turn(agent, state, resumes=True, answers=answers)

    assert (answer.text, orders) == ("Ordered.", ["LAMP"])
    assert "thoughtSignature" in str(model.requests[-1].body)


async def test_a_turn_only_adds_to_the_end_of_the_state(model, make):
    model.play([COUNT, "One."] * 3)
    agent = make(check_stock)
    _, before = await take_turn(agent, prompt="Count.")

    for _ in range(2):
        _, after = await take_turn(agent, before, prompt="Count.")
        assert after.startswith(before[:-29])
        before = after


def call(id, plugin, function, **arguments):
    """As format 1 has it."""
    names = {"name": f"{plugin}-{function}", "plugin_name": plugin, "function_name": function}
    return {"content_type": "function_call", "id": id, **names, "arguments": json.dumps(arguments)}


@pytest.mark.parametrize("answered", [True, False])
async def test_results_that_gemini_merged_in_format_1_are_sent_once(model, make, answered):
    calls = [call(id, "shop", "check_stock", quantity=1) for id in "ab"]
    one, two = (
        {"content_type": "function_result", "id": id, "name": "shop-check_stock", "result": id * 3}
        for id in "ab"
    )
    said = [{"content_type": "text", "text": "Well?"}]
    items = [("user", said), ("assistant", calls), ("tool", [one, two, two]), ("tool", [two])]
    items += [("assistant", said)] * answered
    messages = [{"role": role, "items": each} for role, each in items]
    stored = json.dumps({"history": {"messages": messages}, "pauses": []}).encode()
    model.play(["Bye."])

    await take_turn(make(check_stock), stored, prompt="Thanks.")

    assert model.requests[-1].texts("tool") == ["aaa", "bbb"]


async def test_a_sub_agents_pause_in_format_1_resumes(model, make, place_order, orders):
    def conversation(calls, results, **pause):
        messages = [
            {"role": "user", "items": [{"content_type": "text", "text": "Buy."}]},
            {"role": "assistant", "items": calls},
            *({"role": "tool", "items": [result]} for result in results),
        ]
        return {
            "history": {"messages": messages},
            "pauses": [{"call": calls[0], "link": "", **pause}],
        }

    inner = conversation(
        [call("c", "shop", "place_order", sku="LAMP")], [], kind="approval", id="yes"
    )
    calls = [
        call("a", "buyer", "buyer", messages="Buy."),
        call("b", "shop", "check_stock", quantity=1),
    ]
    counted = {"content_type": "function_result", "id": "b", "result": "counted before"}
    stored = conversation(calls, [counted], kind="agent", id="outer", inner=inner)
    model.play(["Bought.", "Done."])
    desk = make(check_stock, plugins=[make(place_order, name="buyer")])

    await take_turn(desk, json.dumps(stored).encode(), resumes=True, answers={"yes": True})

    assert orders == ["LAMP"]
    assert model.requests[-1].results == ["Bought.", "counted before"]


def test_a_long_history_is_parsed_once_and_never_stale():
    written = Conversation.load(None)
    for number in range(50):
        written.say("user", f"Message {number}.")
    state = written.encode()

    def load_in(conversation, state):
        token = running_turn.set(Turn(conversation_key=conversation))
        try:
            return Conversation.load(state).parse(as_message, 50)
        finally:
            running_turn.reset(token)

    first, strangers = load_in("ada", state), load_in("ben", state)
    edited = load_in("ada", state.replace(b"Message 45.", b"Changed."))

    assert edited[44] is first[44] and strangers[44] is not first[44]
    assert [message.content for message in edited[45:47]] == ["Changed.", "Message 46."]


async def test_a_result_of_none_beside_a_pause_in_format_1_resumes(
    model, make, place_order, orders
):
    calls = [
        call("a", "shop", "check_stock", quantity=1),
        call("b", "shop", "place_order", sku="L"),
    ]
    messages = [
        {"role": "user", "items": [{"content_type": "text", "text": "Buy."}]},
        {"role": "assistant", "items": calls},
        {"role": "tool", "items": [{"content_type": "function_result", "id": "a"}]},
    ]
    pause = {"call": calls[1], "link": "", "kind": "approval", "id": "yes"}
    stored = json.dumps({"history": {"messages": messages}, "pauses": [pause]}).encode()
    model.play(["Done."])

    await take_turn(make(check_stock, place_order), stored, resumes=True, answers={"yes": True})

    assert (orders, model.requests[-1].results) == (["L"], ["None", "ordered L"])
