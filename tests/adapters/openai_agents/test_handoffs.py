"""The agent that took a conversation over keeps it."""

import pytest
from agents import handoff
from agents.extensions.handoff_filters import remove_all_tools

from any2a import RemoteAgentError
from any2a.testing import Call, Fail

TRANSFER = Call("transfer_to_orders")


def speakers(model):
    return [request.texts("system")[0] for request in model.requests]


def test_a_handoff_lasts_for_that_conversation_alone(make, model, host):
    orders = make(name="orders", instructions="orders")
    model.play([TRANSFER, "Orders here.", "Still orders.", "Desk here."])
    desk = host(make(instructions="desk", handoffs=[orders]))

    desk.ask_sync("And?", after=desk.ask_sync("An order."))
    desk.ask_sync("Hello.")

    assert speakers(model) == ["desk", "orders", "orders", "desk"]


def test_a_handoff_outlasts_a_failure(make, model, host):
    model.play([TRANSFER, Fail(), "Orders here."])
    orders = make(name="orders", instructions="orders")
    desk = host(make(instructions="desk", handoffs=[orders]))
    job = desk.submit_sync("An order.")
    with pytest.raises(RemoteAgentError):
        desk.wait_sync(job)

    assert desk.ask_sync("Hello?", after=desk.get_sync(job)).text == "Orders here."
    assert speakers(model)[-1] == "orders"


def test_two_agents_with_one_name_are_told_apart(make, model, host):
    first, second = (make(name="orders", instructions=text) for text in ("first", "second"))
    handoffs = [first, handoff(second, tool_name_override="second")]
    model.play([Call("second"), "Here.", "Still here."])
    desk = host(make(instructions="desk", handoffs=handoffs))

    desk.ask_sync("And?", after=desk.ask_sync("An order."))

    assert speakers(model) == ["desk", "second", "second"]


def test_what_a_handoff_filters_out_stays_out(make, model, host, check_stock):
    orders = handoff(make(name="orders"), input_filter=remove_all_tools)
    model.play([Call("check_stock", sku="LAMP"), TRANSFER, "Orders here.", "Yes."])
    desk = host(make(check_stock, handoffs=[orders]))

    desk.ask_sync("Still there?", after=desk.ask_sync("Lamps."))

    assert "41" not in model.requests[-1].transcript
    assert model.requests[-1].texts("user") == ["Lamps.", "Still there?"]


def test_an_approval_behind_a_handoff_resumes_there(make, model, host, place_order, ran):
    orders = make(place_order, name="orders", instructions="orders")
    model.play([TRANSFER, Call("place_order", sku="LAMP"), "Done.", "Welcome."])
    desk = host(make(instructions="desk", handoffs=[orders]))

    desk.ask_sync("Thanks.", after=desk.ask_sync("yes", after=desk.ask_sync("A lamp.")))

    assert ran == ["order LAMP"] and speakers(model)[1:] == ["orders"] * 3
