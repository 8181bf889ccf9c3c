"""ADK's `RemoteA2aAgent`, against every adapter."""

from importlib.metadata import version

import httpx
import pytest
from a2a.client import ClientConfig, ClientFactory
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.runners import InMemoryRunner
from google.genai import types

from any2a import Rejected, serve
from any2a.adapter import Question, Turn
from tests.interop.shop import ANSWER

pytestmark = pytest.mark.filterwarnings(r"ignore:\[EXPERIMENTAL\]")


@pytest.fixture(scope="module")
def server(agent):
    with serve(agent) as server:
        yield server


@pytest.fixture(params=["default", "new", "default blocking", "new blocking"])
async def connect(request):
    """Starts a conversation, with each of the ways in which `RemoteA2aAgent` reads a reply."""
    async with httpx.AsyncClient(timeout=60, verify=False) as http:
        blocks = ClientFactory(ClientConfig(httpx_client=http, streaming=False))
        options = {"a2a_client_factory": blocks} if "blocking" in request.param else {}

        async def connect(server):
            card = f"{server.url}/.well-known/agent-card.json"
            legacy = "default" in request.param
            remote = RemoteA2aAgent("shop", card, httpx_client=http, use_legacy=legacy, **options)
            runner = InMemoryRunner(remote)
            session = await runner.session_service.create_session(
                app_name=runner.app_name, user_id="ann"
            )

            async def say(part):
                events = runner.run_async(
                    user_id="ann", session_id=session.id, new_message=types.UserContent([part])
                )
                return [event async for event in events]

            return say

        yield connect


def shown(events):
    """The text that an ADK app keeps: neither partial nor thought."""
    assert [event.error_message for event in events if event.error_message] == []
    parts = [p for e in events if e.content and not e.partial for p in e.content.parts or ()]
    return [part.text for part in parts if part.text and not part.thought]


def waiting_call(events):
    (call,) = [
        call
        for event in events
        for call in event.get_function_calls()
        if call.id in (event.long_running_tool_ids or ())
    ]
    return call


def response_to(call, **response):
    return types.Part(function_response={"id": call.id, "name": call.name, "response": response})


async def test_the_answer_comes_exactly_once(connect, server, shop):
    say = await connect(server)
    shop.will_answer()

    assert shown(await say("Any lamps?")) == [ANSWER]

    shop.model.play(["Yes, three."])
    assert shown(await say("Sure?")) == ["Yes, three."]
    assert shop.model.requests[-1].texts("user") == ["Any lamps?", "Sure?"]


@pytest.mark.parametrize("confirmed", [True, False])
async def test_an_approval_is_adks_own_confirmation(connect, server, shop, confirmed):
    say = await connect(server)
    shop.will_order()

    call = waiting_call(await say("Order a lamp."))
    asked = call.args["originalFunctionCall"]
    assert call.name == "adk_request_confirmation"
    assert (asked["name"][-11:], asked["args"]) == ("place_order", {"sku": "LAMP"})
    assert shop.orders == []

    events = await say(response_to(call, confirmed=confirmed))
    assert shown(events) == ["That is settled."]
    assert [again.name for event in events for again in event.get_function_calls()] == []
    assert shop.orders == ["LAMP"] * confirmed


async def test_a_question_is_adks_own_request_for_input(connect, served):
    def asks(turn: Turn):
        if turn.resumes:
            return f"Painted {turn.answers['colour']}."
        return Question("Which colour?", id="colour")

    say = await connect(served(asks))

    call = waiting_call(await say("Paint it."))
    assert (call.name, call.args["message"]) == ("adk_request_input", "Which colour?")

    assert shown(await say(response_to(call, result="red"))) == ["Painted red."]


async def test_a_failure_is_an_error_and_a_rejection_is_text(connect, served):
    def refuses(text):
        raise Rejected("We sell furniture only.") if text == "Any fish?" else RuntimeError

    say = await connect(served(refuses))

    assert shown(await say("Any fish?")) == ["We sell furniture only."]
    events = await say("Crash.")
    errors = [event.error_message for event in events if event.error_message]
    [error] = shown(events) if version("google-adk").startswith("2.13.") else errors
    assert "The agent failed" in error
