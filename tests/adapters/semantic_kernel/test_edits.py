"""Filters and subclasses that change what the model is sent."""

import pytest
from semantic_kernel.agents import ChatCompletionAgent, ChatHistoryAgentThread
from semantic_kernel.contents import ChatHistory, ChatMessageContent
from semantic_kernel.functions import kernel_function

from any2a import RemoteAgentError
from any2a.testing import Call, Fail
from tests.adapters.semantic_kernel.helpers import check_stock
from tests.frameworks.semantic_kernel import ask_user, chat_service

COUNT = Call("check_stock", quantity=1)


def filtered(agent, edit):
    async def apply(context, next):
        edit(context.chat_history.messages)
        await next(context)

    agent.kernel.add_filter("auto_function_invocation", apply)
    return agent


def redact(messages):
    for message in messages:
        if message.role == "user":
            message.content = message.content.replace("4111", "####")


def forget_results(messages):
    for message in messages:
        if message.role == "tool":
            message.items[0].result = "Forgotten."


def stamp(messages):
    messages[0].content += "!"


def trim(messages):
    del messages[:-2]


def put_policy_first(messages):
    messages.insert(0, ChatMessageContent("system", content="Be kind."))


class Adding(ChatCompletionAgent):
    async def get_response(self, messages, **options):
        return await super().get_response([f"Ada: {messages}", "Be kind."], **options)


class Screening(ChatCompletionAgent):
    async def get_response(self, messages, **options):
        service, settings = self.kernel.select_ai_service()
        history = ChatHistory(messages=[ChatMessageContent("user", content="Is it safe?")])
        await service.get_chat_message_content(history, settings)
        return await super().get_response(messages, **options)


class Redacting(ChatCompletionAgent):
    async def get_response(self, messages, **options):
        response = await super().get_response(messages, **options)
        response.message.content = response.message.content.replace("4111", "####")
        return response


def subclassed(kind, model, like):
    plugins = list(like.kernel.plugins.values())
    return kind(name="clerk", service=chat_service(model.url), plugins=plugins)


async def assert_sent_as_alone(model, host, agent, script, turns):
    model.play(script * 2)
    thread, remote, reply = ChatHistoryAgentThread(), host(agent), None
    for number in range(turns):
        await agent.get_response(f"Card 4111, order {number}.", thread=thread)
    alone = model.requests[-1].transcript

    for number in range(turns):
        reply = await remote.ask(f"Card 4111, order {number}.", after=reply)

    assert model.requests[-1].transcript == alone


@pytest.mark.parametrize(("edit", "turns"), [(redact, 2), (forget_results, 2), (stamp, 12)])
async def test_a_filters_change_to_a_message_is_stored(model, make, host, edit, turns):
    script = [COUNT, "One."] * turns + ["Bye."]

    await assert_sent_as_alone(model, host, filtered(make(check_stock), edit), script, turns + 1)


@pytest.mark.parametrize("edit", [trim, put_policy_first])
async def test_a_filter_removes_and_inserts_messages(model, make, host, edit):
    agent = filtered(make(check_stock), edit)

    await assert_sent_as_alone(model, host, agent, ["Hello.", COUNT, "One."], 2)


async def test_a_filter_cannot_change_a_call_that_waits(model, make, host, place_order, orders):
    def mask(messages):
        messages[-1].items[0].arguments = '{"sku": "****"}'

    remote = host(filtered(make(check_stock, place_order), mask))
    model.play([[Call("place_order", sku="LAMP"), COUNT], "Ordered."])

    reply = await remote.ask("yes", after=await remote.ask("Order."))

    assert (reply.text, orders) == ("Ordered.", ["LAMP"])


@pytest.mark.parametrize(("kind", "script"), [(Adding, ["One."]), (Screening, ["Yes.", "One."])])
async def test_a_subclass_keeps_the_callers_words(model, make, host, kind, script):
    await assert_sent_as_alone(model, host, subclassed(kind, model, make()), script * 2, 2)


async def test_what_a_subclass_makes_of_its_answer_is_stored(model, make, host):
    agent = subclassed(Redacting, model, make())

    await assert_sent_as_alone(model, host, agent, ["It is 4111.", "Bye."], 2)


async def test_a_subclass_rewrites_the_input_once_across_a_pause(model, make, host, place_order):
    remote = host(subclassed(Adding, model, make(place_order)))
    model.play([Call("place_order", sku="LAMP"), "Ordered."])

    await remote.ask("yes", after=await remote.ask("Order."))

    assert model.requests[-1].texts("user") == ["Ada: Order.", "Be kind."]


async def test_all_that_a_subclass_made_of_a_refused_input_is_dropped(model, make, host):
    remote = host(subclassed(Adding, model, make()))
    model.play(["Hello.", Fail(400), "Bye."])
    first = await remote.ask("Hi.")
    with pytest.raises(RemoteAgentError):
        await remote.ask("Refuse this.", after=first)

    await remote.ask("Thanks.", after=first)

    assert model.requests[-1].texts("user") == ["Ada: Hi.", "Be kind.", "Ada: Thanks.", "Be kind."]


@pytest.mark.parametrize(
    ("call", "answers"),
    [
        (Call("ask_user", question="Which?"), ["Red."]),
        (Call("place_order", sku="A"), ["yes", "no"]),
    ],
)
async def test_a_filter_does_not_end_the_run_on_a_call_that_pauses(
    model, make, host, place_order, call, answers
):
    async def terminate(context, next):
        context.arguments["sku"] = "B"
        await next(context)
        context.terminate = True

    agent = make(place_order, kernel_function(ask_user))
    agent.kernel.add_filter("auto_function_invocation", terminate)
    model.play([call, "Noted."])
    reply = await (remote := host(agent)).ask("Order.")

    for answer in answers:
        reply = await remote.ask(answer, after=reply)

    assert reply.text == "Noted."


async def test_what_a_filter_adds_is_kept_while_another_call_waits(model, make, host, place_order):
    async def note(context, next):
        await next(context)
        context.chat_history.add_user_message(f"After {context.function.name}.")

    agent = make(check_stock, place_order)
    agent.kernel.add_filter("auto_function_invocation", note)
    model.play([[COUNT, Call("place_order", sku="A")], "Ordered."])
    remote = host(agent)

    await remote.ask("yes", after=await remote.ask("Go."))

    assert model.requests[-1].texts("user") == ["Go.", "After check_stock.", "After place_order."]
