"""Approvals, questions and remote approvals, beyond the contract."""

from dataclasses import dataclass

import pytest
from agents import (
    RunContextWrapper,
    Runner,
    ToolGuardrailFunctionOutput,
    function_tool,
    tool_output_guardrail,
)

from any2a import Approval, Factory, Question, State, Turn
from any2a.testing import Call
from any2a_openai_agents import OpenAIAgentsAdapter, remote_tool
from tests.adapters.ending import ended
from tests.frameworks.openai_agents import ask_user, chat_model, responses_model

ORDER = Call("place_order", sku="LAMP")


@dataclass
class Account:
    key: str


@pytest.fixture
def supplier(served, ran):
    def supplier(turn: Turn):
        """Sells lamps."""
        if not turn.resumes:
            return Approval("ship", {"what": turn.text}, id="ship")
        if not turn.answers["ship"]:
            return "Not shipped."
        ran.append("ship")
        return "Shipped, at cost 41."

    return remote_tool(served(supplier).url)


@pytest.mark.parametrize("kind", [dict, Account])
@pytest.mark.parametrize("in_helper", [False, True])
def test_the_context_is_never_stored_and_is_made_again(make, model, host, kind, in_helper):
    seen, states = [], []
    keys = iter(["hunter2", "hunter3"])

    class Watched(OpenAIAgentsAdapter):
        def load(self, state):
            states.append(state)
            return super().load(state)

    @function_tool(needs_approval=True)
    def pay(context: RunContextWrapper) -> str:
        seen.append(context.context)
        return "Paid"

    agent = make(pay)
    model.play([*[Call("helper", input="Pay.")] * in_helper, Call("pay"), "Paid.", "Paid."])
    agent = make(agent.as_tool("helper", ""), name="desk") if in_helper else agent
    clerk = host(Watched(agent, context=lambda turn: kind(key=next(keys))))

    clerk.ask_sync("yes", after=clerk.ask_sync("Pay."))

    assert b"pay" in states[-1] and b"hunter" not in states[-1]
    assert seen == [kind(key="hunter3")]


def test_new_text_goes_to_an_agent_that_stops_at_its_tool(make, model, host, place_order, ran):
    model.play([ORDER, ORDER])
    clerk = host(make(place_order, tool_use_behavior="stop_on_first_tool"))

    waiting = clerk.ask_sync("Think again.", after=clerk.ask_sync("A lamp."))

    assert model.requests[1].prompt == "Think again." and not ran
    assert clerk.ask_sync("yes", after=waiting).text == "Ordered LAMP"


def test_a_question_beside_a_handoff_keeps_both(make, model, host):
    orders = make(name="orders", instructions="orders")
    model.play([[Call("ask_user", question="Where?"), Call("transfer_to_orders")], "To Lyon."])
    desk = host(make(function_tool(ask_user), handoffs=[orders]))

    assert desk.ask_sync("Lyon", after=desk.ask_sync("Ship it.")).text == "To Lyon."

    assert model.requests[1].texts("system") == ["orders"]
    assert model.requests[1].results[0] == "Lyon"


def test_a_question_is_not_the_answer_of_an_agent_that_stops_at_tools(make, model, host):
    model.play([Call("ask_user", question="Where?"), "To Lyon."])
    desk = host(make(function_tool(ask_user), tool_use_behavior="stop_on_first_tool"))

    waiting = desk.ask_sync("Ship it.")

    assert [type(request) for request in waiting.requests] == [Question]
    assert desk.ask_sync("Lyon", after=waiting).text == "To Lyon."


@pytest.mark.parametrize("on", [chat_model, responses_model])
def test_a_remote_approval_beside_the_sdks_own_and_a_free_tool(
    make, model, host, supplier, place_order, check_stock, ran, on
):
    calls = [Call("supplier", message="A lamp."), ORDER, Call("check_stock", sku="LAMP")]
    model.play([calls, "Done.", "Welcome."])
    desk = host(make(supplier, place_order, check_stock, on=on))

    waiting = desk.ask_sync("Restock.")
    desk.ask_sync("Thanks.", after=desk.ask_sync("yes", after=waiting))

    assert {request.tool for request in waiting.requests} == {"ship", "place_order"}
    assert sorted(ran) == ["check LAMP", "order LAMP", "ship"]
    for request in model.requests[1:]:
        assert request.texts("tool") == ["Shipped, at cost 41.", "Ordered LAMP", "41 of LAMP"]


def test_a_remote_tool_can_itself_need_approval(make, model, host, supplier, ran):
    supplier.needs_approval = True
    model.play([Call("supplier", message="A lamp."), "Done."])
    desk = host(make(supplier))

    first = desk.ask_sync("Restock.")
    second = desk.ask_sync("yes", after=first)

    assert [reply.requests[0].tool for reply in (first, second)] == ["supplier", "ship"]
    assert desk.ask_sync("yes", after=second).text == "Done." and ran == ["ship"]


def test_a_remote_result_after_an_approval_passes_the_tools_guardrail(make, model, host, supplier):
    @tool_output_guardrail
    def no_costs(data):
        if "cost" in data.output:
            return ToolGuardrailFunctionOutput.reject_content("Withheld.")
        return ToolGuardrailFunctionOutput.allow()

    supplier.tool_output_guardrails = [no_costs]
    model.play([Call("supplier", message="A lamp."), "Done."])
    desk = host(make(supplier))

    desk.ask_sync("yes", after=desk.ask_sync("Restock."))

    assert model.requests[-1].results == ["Withheld."]


def test_a_helpers_remote_approval_is_denied(make, model, host, supplier, ran):
    model.play([Call("helper", input="Go."), Call("supplier", message="A lamp."), "No.", "No."])
    desk = host(make(make(supplier, name="helper").as_tool("helper", "")))

    assert desk.ask_sync("Restock.").state == State.COMPLETED
    assert "denied" in model.requests[2].results[0] and not ran


def test_a_tool_that_returns_an_approval_fails_the_task(make, model, host):
    @function_tool
    def pay():
        return Approval("pay")

    model.play([Call("pay")])

    assert ended(host(make(pay)), "Pay.").state == State.FAILED


@pytest.mark.parametrize("on", [chat_model, responses_model])
async def test_under_the_sdks_runner_a_remote_conversation_lasts_unseen(make, model, served, on):
    def echo(turn: Turn) -> str:
        return turn.context_id

    call = Call("echo", message="Hi.")
    model.play([call, call, "Done.", call, "Done.", call, "Done."])
    desk = make(remote_tool(served(echo).url), on=on)

    first = await Runner.run(desk, "Twice.")
    await Runner.run(desk, [*first.to_input_list(), {"role": "user", "content": "Again."}])
    await Runner.run(desk, "A stranger.")

    [ada], [stranger] = set(model.requests[4].texts("tool")), model.requests[6].texts("tool")
    assert ada != stranger
    assert "any2a_link" not in str([request.body for request in model.requests])


def test_a_pause_of_an_agent_that_was_renamed_runs_nothing(make, model, host, place_order, ran):
    deployed = [make(place_order)]
    model.play([ORDER, "Hello."])
    clerk = host(Factory(lambda: deployed[-1]))
    waiting = clerk.ask_sync("A lamp.")
    deployed.append(make(place_order, name="renamed"))

    reply = ended(clerk, "yes", waiting)

    assert reply.state == State.FAILED and "changed" in reply.text and not ran
    assert clerk.ask_sync("Hi.", after=reply).text == "Hello."
