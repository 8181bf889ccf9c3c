import pytest
from semantic_kernel.agents import ChatCompletionAgent

from any2a import Delta
from any2a.testing import Think
from tests.frameworks.semantic_kernel import chat_service, gemini


class Redacting(ChatCompletionAgent):
    async def invoke(self, *args, **kwargs):
        async for item in super().invoke(*args, **kwargs):
            item.message.content = item.message.content.replace("7391", "****")
            yield item


class RedactingStream(ChatCompletionAgent):
    async def invoke_stream(self, *args, **kwargs):
        async for item in super().invoke_stream(*args, **kwargs):
            item.message.content = item.message.content.replace("7391", "****")
            yield item


@pytest.mark.parametrize(("guard", "streams"), [(Redacting, False), (RedactingStream, True)])
async def test_a_subclass_guards_the_stream_and_the_answer(model, host, guard, streams):
    model.play(lambda request: ["It is ", "7391"])
    remote = host(guard(name="clerk", service=chat_service(model.url)))

    events = [event async for event in remote.stream("The code?")]

    first = next(event.text for event in events if isinstance(event, Delta))
    assert first == ("It is " if streams else "It is ****")
    assert "7391" not in "".join(event.text for event in events)
    assert events[-1].text == (await remote.ask("The code?")).text == "It is ****"


async def test_geminis_thoughts_are_not_its_answer(model, make, host):
    model.play(lambda request: [Think("Hmm."), "Three."])
    remote = host(make(on=gemini))

    assert {event.text async for event in remote.stream("Count.")} == {"Three."}
    assert (await remote.ask("Count.")).text == "Three."
