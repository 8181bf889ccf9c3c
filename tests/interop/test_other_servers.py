"""`RemoteAgent`, against the servers that ADK and Pydantic AI offer."""

import pytest
from fasta2a.pydantic_ai import agent_to_a2a
from google.adk.a2a.executor.a2a_agent_executor import A2aAgentExecutor
from google.adk.a2a.utils.agent_to_a2a import to_a2a as adk_to_a2a
from google.genai import types

from any2a import RemoteAgent, RemoteAgentError, State
from any2a.adapter import Delta
from any2a.client import dialect_of
from any2a.testing import Fail
from tests.frameworks import adk, pydantic_ai
from tests.interop.peers import hosting
from tests.interop.shop import ANSWER
from tests.support import Wire

pytestmark = pytest.mark.filterwarnings(r"ignore:\[EXPERIMENTAL\]")

ADK_EXECUTORS = ["use_legacy", "force_new_version"]


def think(callback_context, llm_response):
    """Reason as Gemini does: ADK's OpenAI model drops what the scripted one thinks."""
    if llm_response.content:
        llm_response.content.parts.insert(0, types.Part(text="It says three.", thought=True))


@pytest.fixture(scope="module", params=[*ADK_EXECUTORS, "fasta2a"])
def url(request, shop):
    def make_app(port):
        if request.param == "fasta2a":
            return agent_to_a2a(pydantic_ai.build(shop.spec), url=f"http://127.0.0.1:{port}")
        return adk_to_a2a(
            adk.build(shop.spec).clone({"after_model_callback": think}),
            host="127.0.0.1",
            port=port,
            agent_executor_factory=lambda runner: A2aAgentExecutor(
                runner=runner, **{request.param: True}
            ),
        )

    with hosting(make_app) as url:
        yield url


@pytest.fixture
async def remote(url):
    async with RemoteAgent(url) as remote:
        yield remote


async def test_the_answer_has_no_reasoning_or_tool_traffic(remote, shop):
    shop.will_answer()

    reply = await remote.ask("Any lamps?")

    assert (reply.state, reply.text, reply.data) == (State.COMPLETED, ANSWER, None)
    assert "It says three" in str(await Wire(remote.url).get({"id": reply.task_id}))


async def test_nor_has_the_stream(remote, shop):
    shop.will_answer()

    *events, reply = [event async for event in remote.stream("Any lamps?")]

    assert reply.text == ANSWER
    pieces = [event.text for event in events if isinstance(event, Delta)]
    assert ("".join(pieces), len(pieces)) == (ANSWER, 2 if dialect_of(reply) == "fasta2a" else 1)
    for private in ("Check the shelf", "It says three", "shelf-7"):
        assert private not in str(events)


@pytest.mark.parametrize("url", ADK_EXECUTORS, indirect=True)
async def test_adks_usage_is_that_of_every_request(remote, shop):
    shop.model.play(["Hello."])
    one = (await remote.ask("Hi.")).usage
    shop.will_answer()

    two = (await remote.ask("Any lamps?")).usage

    assert (one.requests, two) == (1, one + one)
    assert one.input_tokens and one.output_tokens


@pytest.mark.parametrize("url", ["fasta2a"], indirect=True)
async def test_fasta2a_fails_an_approval(remote, shop):
    shop.will_order()

    with pytest.raises(RemoteAgentError, match="failed"):
        await remote.ask("Order a lamp.")
    assert shop.orders == []


async def test_a_conversation_goes_on(remote, shop):
    shop.model.play(["Hello, Ann.", "Ann."])

    reply = await remote.ask("Who am I?", after=await remote.ask("I am Ann."))

    assert reply.text == "Ann."
    assert shop.model.requests[-1].texts("user") == ["I am Ann.", "Who am I?"]


async def test_a_failure_is_an_error(remote, shop):
    shop.model.play([Fail(400)])

    with pytest.raises(RemoteAgentError, match="failed"):
        await remote.ask("Any lamps?")


@pytest.mark.parametrize("url", ADK_EXECUTORS, indirect=True)
@pytest.mark.parametrize(("words", "orders"), [("yes", ["LAMP"]), ("no", [])])
async def test_adks_confirmation_takes_a_plain_yes_or_no(remote, shop, words, orders):
    shop.will_order()

    waiting = await remote.ask("Order a lamp.")
    (approval,) = waiting.requests
    assert (approval.tool, approval.arguments) == ("place_order", {"sku": "LAMP"})
    assert (waiting.state, shop.orders) == (State.INPUT_REQUIRED, [])

    reply = await remote.ask(words, after=waiting)
    assert (reply.text, shop.orders) == ("That is settled.", orders)
