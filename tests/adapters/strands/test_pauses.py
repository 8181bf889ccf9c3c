"""Interrupts, whose responses have no type."""

import pytest
from strands import ToolContext, tool
from strands.hooks import BeforeToolCallEvent, BeforeToolsEvent

from any2a import Approval, Question, Turn
from any2a.testing import Call
from any2a_strands import StrandsAdapter, remote_tool
from tests.frameworks.strands import gating

ORDER = Call("place_order", sku="LAMP")
TESTS = {
    "y": lambda response: response.lower() == "y",
    "truth": bool,
    "anything but n": lambda response: response != "n",
}


def asking(goes_ahead):
    def ask(event: BeforeToolCallEvent):
        if not goes_ahead(event.interrupt("approval", reason={"cost": 25})):
            event.cancel_tool = "Refused."

    return ask


@pytest.fixture
def supplier(served, ran):
    def supplier(turn: Turn):
        """Asks twice, with one id."""
        if turn.resumes:
            ran.append(turn.answers["ship"])
        return "Settled." if len(ran) == 2 else Approval("ship", id="ship")

    return remote_tool(served(supplier).url)


@pytest.mark.parametrize("test", TESTS.values(), ids=TESTS)
def test_a_hook_runs_its_tool_on_yes_alone(make, model, host, place_order, ran, test):
    model.play([ORDER, "As you wish.", ORDER, "Done."])
    clerk = host(make(place_order, hooks=[asking(test)]))

    waiting = clerk.ask_sync("A lamp.")
    clerk.ask_sync("no", after=waiting)
    assert not ran and "did not approve" in model.requests[-1].results[0]
    clerk.ask_sync("yes", after=clerk.ask_sync("A lamp."))

    [request] = waiting.requests
    assert (request.tool, request.arguments) == ("place_order", {"sku": "LAMP"})
    assert request.reason == '{"cost": 25}' and ran == ["order LAMP"]


def test_the_response_for_yes_can_be_set(make, model, host, place_order, ran):
    model.play([ORDER, "Done."])
    agent = make(place_order, hooks=[asking(lambda response: response == "APPROVE")])
    clerk = host(StrandsAdapter(agent, yes="APPROVE"))

    clerk.ask_sync("yes", after=clerk.ask_sync("A lamp."))

    assert ran == ["order LAMP"]
    with pytest.raises(ValueError, match="yes="):
        StrandsAdapter(agent, yes=None)


def test_a_no_to_a_whole_round_runs_none_of_it(make, model, host, place_order, ran):
    def ask(event: BeforeToolsEvent):
        event.interrupt("round", reason="Go ahead?")

    model.play([ORDER, "As you wish."])
    clerk = host(make(place_order, hooks=[ask]))

    assert clerk.ask_sync("no", after=clerk.ask_sync("A lamp.")).text == "As you wish."
    assert not ran


@pytest.mark.parametrize("answer", [{"size": 3}, False])
def test_a_tool_asks_with_a_question_as_its_reason(make, model, host, ran, answer):
    @tool(context=True)
    def measure(tool_context: ToolContext) -> str:
        """Ask for a size."""
        ran.append(tool_context.interrupt("size", reason=Question("What size?")))
        return "Noted."

    model.play([Call("measure"), "Done."])
    clerk = host(make(measure))

    waiting = clerk.ask_sync("A lamp.")
    clerk.ask_sync(answers={waiting.requests[0].id: answer}, after=waiting)

    assert waiting.requests[0].text == "What size?" and ran == [answer]


def test_new_text_keeps_a_free_calls_result(make, model, host, place_order, check_stock, ran):
    model.play([[ORDER, Call("check_stock", sku="DESK")], "Desks, then."])
    clerk = host(make(place_order, check_stock, interventions=[gating("place_order")]))

    clerk.ask_sync("Make it desks.", after=clerk.ask_sync("A lamp."))

    assert model.requests[-1].texts("tool")[1] == "41 of DESK" and ran == ["check DESK"]


@pytest.mark.parametrize("keeps", [False, True])
def test_a_helpers_pause_can_be_left_and_asked_again(make, model, host, place_order, ran, keeps):
    helper = make(place_order, name="helper", interventions=[gating("place_order")])
    delegate = Call("helper", input="A lamp.")
    model.play([delegate, ORDER, delegate, ORDER, "Ordered.", "Done."])
    desk = host(make(helper.as_tool(preserve_context=keeps)))

    waiting = desk.ask_sync("Start again.", after=desk.ask_sync("A lamp."))

    assert waiting.requests[0].arguments == {"sku": "LAMP"} and not ran
    assert desk.ask_sync("yes", after=waiting).text == "Done." and ran == ["order LAMP"]


@pytest.mark.parametrize("place", ["agent", "durable", "helper"])
def test_each_remote_approval_is_asked_by_itself(make, model, host, supplier, ran, place, tmp_path):
    agent, in_helper = make(supplier, name="helper"), place == "helper"
    call = Call("supplier", message="A lamp.")
    model.play([*[Call("helper", input="Go.")] * in_helper, call, "Done.", "Done."])
    options = {"durable": True, "store": f"sqlite:///{tmp_path}/a.db"} if place == "durable" else {}
    desk = host(make(agent.as_tool()) if in_helper else agent, **options)

    second = desk.ask_sync("yes", after=desk.ask_sync("Restock."))

    assert second.requests[0].tool == "ship"
    assert desk.ask_sync("no", after=second).text == "Done." and ran == [True, False]


async def test_under_strands_alone_the_text_no_denies(make, model, supplier, ran):
    model.play([Call("supplier", message="A lamp."), "Done."])
    desk = make(supplier, callback_handler=None)

    result = await desk.invoke_async("Restock.")
    for response in ("no", "y"):
        [interrupt] = result.interrupts
        assert "ship" in interrupt.reason["message"]
        answer = {"interruptId": interrupt.id, "response": response}
        result = await desk.invoke_async([{"interruptResponse": answer}])

    assert ran == [False, True] and model.requests[-1].results == ["Settled."]
