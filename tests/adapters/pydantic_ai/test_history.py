"""What a conversation keeps between turns."""

import threading

import pytest
from pydantic_ai import (
    ApprovalRequired,
    ToolReturn,
)
from pydantic_ai.capabilities import ProcessHistory

from any2a import RemoteAgentError
from any2a.testing import Call, Fail
from tests.adapters.pydantic_ai.helpers import plain


async def test_what_json_cannot_hold_does_not_cost_the_conversation(agent_with, model, served):
    def query() -> ToolReturn:
        return ToolReturn("3 rows", metadata=threading.Lock())

    def drop() -> None:
        raise ApprovalRequired({"lock": threading.Lock()})

    model.play([Call("query"), ["Half an emoji: \ud83d", Call("drop")], "Kept."])
    remote = served(agent_with(tools=[query, drop]))

    reply = await remote.ask("no", after=await remote.ask("Count"))

    assert reply.text == "Kept."
    assert "3 rows" in model.requests[-1].transcript


async def test_a_denial_outlives_a_failure_of_the_next_input(agent_with, model, served, order):
    model.play(["Hello.", Call("order", count=1), Fail(400), "Fine."])
    remote = served(plain(agent_with, order))
    start = await remote.ask("Hi")
    pause = await remote.ask("Order", after=start)

    with pytest.raises(RemoteAgentError):
        await remote.ask("Something refused", after=pause)
    await remote.ask("Go on", after=start)

    assert "did not approve" in model.requests[-1].transcript
    assert "Something refused" not in model.requests[-1].transcript


async def test_a_processors_change_to_an_earlier_message_is_stored(agent_with, model, served):
    def forget_on_request(messages):
        if messages[-1].parts[-1].content == "Forget my card.":
            messages[0].parts[-1].content = "Card ####."
        return messages

    model.play(["Noted.", "Forgotten.", "Bye."])
    remote, reply = served(agent_with(capabilities=[ProcessHistory(forget_on_request)])), None

    for text in ("Card 4111.", "Forget my card.", "Thanks."):
        reply = await remote.ask(text, after=reply)

    assert model.requests[-1].texts("user") == ["Card ####.", "Forget my card.", "Thanks."]
