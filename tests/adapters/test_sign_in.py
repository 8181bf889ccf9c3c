"""A sign-in that is asked for before the model has seen the request."""

import asyncio
from dataclasses import replace

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import before_agent

from any2a import AuthRequired, File, RemoteAgent, State, serve
from any2a.testing import AgentSpec, Call
from any2a_adk import AdkAdapter
from any2a_langgraph import LangGraphAdapter
from any2a_pydantic_ai import PydanticAIAdapter
from any2a_semantic_kernel import SemanticKernelAdapter
from tests.frameworks import adk, langgraph, pydantic_ai, semantic_kernel


def in_adk_callback(spec, check):
    agent = adk.build(spec)
    agent.before_agent_callback = lambda callback_context: check()
    return agent


def in_pydantic_ai_instructions(spec, check):
    agent = pydantic_ai.build(spec)
    agent.instructions(lambda: check())
    return agent


def in_semantic_kernel_instructions(spec, check):
    def greeting() -> str:
        """Greet the user."""
        check()
        return "Welcome."

    return semantic_kernel.build(replace(spec, tools=[greeting], instructions="{{tools.greeting}}"))


def in_langgraph_middleware(spec, check):
    gate = before_agent(lambda state, runtime: check())
    return create_agent(langgraph.chat_model(spec.model_url), middleware=[gate])


PLACES = {
    "adk state": lambda spec, check: AdkAdapter(adk.build(spec), state=check),
    "adk callback": in_adk_callback,
    "langgraph config": lambda spec, check: LangGraphAdapter(langgraph.build(spec), config=check),
    "langgraph middleware": in_langgraph_middleware,
    "pydantic-ai deps": lambda spec, check: PydanticAIAdapter(pydantic_ai.build(spec), deps=check),
    "pydantic-ai instructions": in_pydantic_ai_instructions,
    "semantic-kernel arguments": lambda spec, check: SemanticKernelAdapter(
        semantic_kernel.build(spec), arguments=check
    ),
    "semantic-kernel instructions": in_semantic_kernel_instructions,
}


class Door:
    open = False

    def check(self, turn=None):
        if not self.open:
            raise AuthRequired("Sign in at the kiosk.")


@pytest.mark.parametrize("place", PLACES)
async def test_the_model_gets_the_request_once_the_caller_has_signed_in(model, place):
    door = Door()
    model.play(["Hello.", "Two chairs."])
    with serve(PLACES[place](AgentSpec(model_url=model.url), door.check), port=0) as server:
        remote = RemoteAgent(server.url)
        door.open = True
        greeted = await remote.ask("Hi.")
        door.open = False
        waiting = await remote.ask("What did I order?", after=greeted)
        still_waiting = await remote.ask("One moment.", after=waiting)
        door.open = True
        done = await remote.ask("Done.", after=still_waiting)

    assert (waiting.state, still_waiting.state) == (State.AUTH_REQUIRED,) * 2
    assert (done.text, done.task_id) == ("Two chairs.", waiting.task_id)
    heard = model.requests[1].transcript
    assert [heard.count(text) for text in ("Hi.", "What did I order?", "Done.")] == [1, 1, 1]


async def test_a_function_gets_the_request_and_no_note_meant_for_a_model():
    door = Door()

    def echo(text):
        door.check()
        return text

    with serve(echo, port=0) as server:
        remote = RemoteAgent(server.url)
        waiting = await remote.ask("CHAIR")
        door.open = True
        done = await remote.ask("Done.", after=waiting)

    assert done.text == "CHAIR\n\nDone."


async def test_a_file_that_was_not_kept_is_named():
    door = Door()

    def echo(turn):
        door.check()
        return turn.prompt

    with serve(echo, port=0) as server:
        remote = RemoteAgent(server.url)
        files = [File("list.txt", b"two chairs"), File("room.png", b"\x89PNG")]
        waiting = await remote.ask("Look.", files=files)
        door.open = True
        done = await remote.ask("Done.", after=waiting)

    assert "two chairs" in done.text
    assert "room.png was not kept" in done.text


@pytest.mark.parametrize("framework", [adk, langgraph, pydantic_ai])
async def test_a_call_cut_short_by_anothers_sign_in_may_have_taken_effect(model, framework):
    paying = asyncio.Event()

    async def pay() -> str:
        """Pay."""
        paying.set()
        await asyncio.Event().wait()

    async def look_up() -> str:
        """Look the account up."""
        await paying.wait()
        raise AuthRequired("Sign in at the kiosk.")

    model.play([[Call("pay"), Call("look_up")], "Done."])
    with serve(framework.build(AgentSpec(model_url=model.url, tools=[pay, look_up]))) as server:
        remote = RemoteAgent(server.url)
        await remote.ask("Here I am.", after=await remote.ask("Pay."))

    assert "may or may not have taken effect" in model.requests[-1].texts("tool")[0]
