"""Hooks, middleware and subclasses that change the prompt or the answer."""

import pytest
from strands import Agent
from strands.hooks import AfterInvocationEvent, MessageAddedEvent
from strands.middleware import InvokeModelStage

from any2a import Delta
from tests.frameworks.strands import chat_model


def redact(message):
    for block in message["content"]:
        block["text"] = block["text"].replace("4111", "####")


def as_added(event: MessageAddedEvent):
    redact(event.message)


def at_the_end(event: AfterInvocationEvent):
    redact(event.result.message)


def with_middleware(model):
    async def around(context, rest):
        async for event in rest(context):
            if "stop" in event:
                redact(event["stop"][1])
            yield event

    agent = Agent(model)
    agent.add_middleware(InvokeModelStage, around)
    return agent


class Invoking(Agent):
    async def invoke_async(self, prompt, **options):
        result = await super().invoke_async(prompt.replace("4111", "####"), **options)
        redact(result.message)
        return result


class Streaming(Agent):
    async def stream_async(self, prompt, **options):
        async for event in super().stream_async(prompt, **options):
            if "result" in event:
                redact(event["result"].message)
            yield event


@pytest.mark.parametrize(
    "guarded",
    [
        lambda model: Agent(model, hooks=[as_added]),
        lambda model: Agent(model, hooks=[at_the_end]),
        with_middleware,
        Invoking,
        Streaming,
    ],
)
async def test_what_is_redacted_is_not_streamed(model, host, guarded):
    model.play(["It is 4111."])
    remote = host(guarded(chat_model(model.url)), name="clerk")

    *events, reply = [event async for event in remote.stream("Which card?")]

    assert reply.text == "It is ####."
    assert "4111" not in "".join(event.text for event in events if isinstance(event, Delta))


async def test_what_a_subclass_redacts_reaches_no_model(model, host):
    model.play(["It is 4111.", "Bye."])
    remote = host(Invoking(chat_model(model.url), name="clerk"))

    await remote.ask("Thanks.", after=await remote.ask("Card 4111."))

    assert model.requests[-1].texts("user") == ["Card ####.", "Thanks."]
    assert model.requests[-1].texts("assistant") == ["It is ####."]
