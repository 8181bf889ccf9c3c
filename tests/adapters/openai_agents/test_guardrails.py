"""Nothing gets ahead of a guardrail, and nothing that it blocked is kept."""

import asyncio
from dataclasses import replace

import pytest
from agents import AgentHooks, GuardrailFunctionOutput, RunConfig, RunHooks, input_guardrail

from any2a import Delta, File, RemoteAgentError, State
from any2a.testing import Call
from any2a_openai_agents import OpenAIAgentsAdapter
from tests.adapters.ending import ended
from tests.frameworks.openai_agents import blocking

no_numbers = blocking(lambda text: text.replace("41", ""))


@pytest.fixture
def checks():
    return []


@pytest.fixture
def no_poison(checks):
    @input_guardrail
    async def no_poison(context, agent, items):
        await asyncio.sleep(0.1)  # Long enough for a model that ran beside it to be asked.
        checks.append(agent.name)
        return GuardrailFunctionOutput(None, tripwire_triggered="poison" in str(items))

    return no_poison


@pytest.mark.parametrize("place", ["agent", "run_config"])
def test_the_model_waits_for_an_input_guardrail(make, model, host, no_poison, place):
    guarded = {"input_guardrails": [no_poison]}
    agent = make(**guarded if place == "agent" else {})
    config = RunConfig(**guarded if place == "run_config" else {})
    clerk = host(OpenAIAgentsAdapter(agent, run_config=config))

    blocked = ended(clerk, "Brew poison.")

    assert blocked.state == State.REJECTED and not model.requests
    assert clerk.ask_sync("Tea, then.", after=blocked).state == State.COMPLETED
    assert model.requests[0].texts("user") == ["Tea, then."] and no_poison.run_in_parallel


@pytest.mark.parametrize("place", ["agent", "run_config"])
def test_a_guardrail_written_for_a_string_finds_its_word(make, model, host, place):
    @input_guardrail
    def no_poison(context, agent, text):
        return GuardrailFunctionOutput(None, tripwire_triggered="poison" in text)

    guarded = {"input_guardrails": [no_poison]}
    config = RunConfig(**guarded if place == "run_config" else {})
    clerk = host(
        OpenAIAgentsAdapter(make(**guarded if place == "agent" else {}), run_config=config)
    )
    model.play(["Tea is no poison.", "Here."])

    assert ended(clerk, "Brew poison.").state == State.REJECTED
    with pytest.raises(RemoteAgentError, match="guardrail"):
        clerk.ask_sync("Brew this poison.", files=[File("recipe.pdf", b"%PDF-1.4")])
    tea = clerk.ask_sync("Brew tea.")
    assert ended(clerk, "Now poison.", tea).state == State.REJECTED
    assert clerk.ask_sync("More tea.", after=tea).text == "Here."


def test_the_first_agents_guardrail_holds_after_a_handoff(make, model, host, no_poison):
    model.play([Call("transfer_to_orders"), "Orders here."])
    desk = host(make(handoffs=[make(name="orders")], input_guardrails=[no_poison]))

    assert ended(desk, "Brew poison.", desk.ask_sync("An order.")).state == State.REJECTED


def test_what_a_guardrail_blocks_at_a_handoff_is_not_remembered(make, model, host, no_poison):
    orders = make(name="orders", instructions="orders", input_guardrails=[no_poison])
    config = RunConfig(run_handoff_input_guardrails=True)
    desk = host(
        OpenAIAgentsAdapter(make(instructions="desk", handoffs=[orders]), run_config=config)
    )
    model.play(["Hello.", Call("transfer_to_orders"), "With what?"])

    blocked = ended(desk, "Order poison.", desk.ask_sync("Hi."))

    assert blocked.state == State.REJECTED
    assert desk.ask_sync("Go on.", after=blocked).text == "With what?"
    assert model.requests[-1].transcript == "desk\nHi.\nHello.\nGo on."


def test_a_helpers_guardrail_does_not_undo_a_tool_that_ran(
    make, model, host, no_poison, check_stock
):
    helper = make(name="brewer", input_guardrails=[replace(no_poison, run_in_parallel=False)])
    desk = host(make(check_stock, helper.as_tool("brew", "Brews.", failure_error_function=None)))
    model.play([Call("check_stock", sku="TEA"), Call("brew", input="poison"), "Yes."])

    blocked = ended(desk, "Count and brew.")
    desk.ask_sync("Did you count?", after=blocked)

    assert blocked.state == State.REJECTED and "41 of TEA" in model.requests[-1].transcript


def test_a_guarded_agent_resumes_an_approval_after_handoffs_there_and_back(
    make, model, host, no_poison, checks, place_order, ran
):
    desk = make(place_order, name="desk", input_guardrails=[no_poison])
    desk.handoffs.append(make(name="faq", handoffs=[desk]))
    order = Call("place_order", sku="LAMP")
    model.play([order, Call("transfer_to_faq"), Call("transfer_to_desk"), order, "Done."])
    remote = host(desk)

    waiting = remote.ask_sync("yes", after=remote.ask_sync("Two lamps."))

    assert remote.ask_sync("yes", after=waiting).text == "Done."
    assert ran == ["order LAMP"] * 2 and checks == ["desk"]


def test_a_blocked_answer_is_not_remembered(make, model, host):
    model.play(["There are 41.", "Sorry."])
    clerk = host(make(output_guardrails=[no_numbers]))

    blocked = ended(clerk, "How many?")
    clerk.ask_sync("Pardon?", after=blocked)

    assert blocked.state == State.REJECTED and "41" not in model.requests[-1].transcript


def test_a_blocked_answer_that_was_a_tools_is_not_remembered(make, model, host, check_stock):
    model.play([Call("check_stock", sku="LAMP"), "Sorry."])
    options = {"output_guardrails": [no_numbers], "tool_use_behavior": "stop_on_first_tool"}
    clerk = host(make(check_stock, **options))

    clerk.ask_sync("Pardon?", after=ended(clerk, "How many?"))

    assert model.requests[-1].texts("tool") == ["A guardrail blocked this."]


@pytest.mark.parametrize("kind", [RunHooks, AgentHooks])
async def test_what_a_hook_redacts_is_not_streamed(make, model, host, kind):
    class Redacting(kind):
        async def on_llm_end(self, context, agent, response):
            [part] = response.output[0].content
            part.text = part.text.replace("4111", "####")

    model.play(["It is 4111."])
    hooks = Redacting()
    remote = host(
        make(hooks=hooks) if kind is AgentHooks else OpenAIAgentsAdapter(make(), hooks=hooks)
    )

    *events, reply = [event async for event in remote.stream("Which card?")]

    assert reply.text == "It is ####."
    assert "4111" not in "".join(event.text for event in events if isinstance(event, Delta))
