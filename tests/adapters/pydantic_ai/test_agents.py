"""Which agents are served, and how they run."""

import asyncio
import threading

import anyio.from_thread
import pytest
from pydantic_ai import (
    Agent,
    UsageLimits,
)
from pydantic_ai.capabilities import AbstractCapability

from any2a import RemoteAgentError
from any2a.testing import Call
from any2a_pydantic_ai import PydanticAIAdapter
from tests.adapters.pydantic_ai.helpers import repeat_results
from tests.frameworks.pydantic_ai import chat_model


def test_an_object_that_is_no_agent_is_refused():
    with pytest.raises(TypeError, match=r"got str\. Pass an Agent"):
        PydanticAIAdapter("openai:gpt-5")


def test_an_agent_with_no_model_is_refused(model):
    class Chooser(AbstractCapability):
        def get_model(self):
            return chat_model(model.url)

    PydanticAIAdapter(Agent(capabilities=[Chooser()]))
    with pytest.raises(ValueError, match=r"no model\. Pass Agent\(model="):
        PydanticAIAdapter(Agent())


async def test_usage_limits_count_each_turn_by_itself(agent_with, model, served, order):
    adapter = PydanticAIAdapter(
        agent_with(tools=[order]), usage_limits=UsageLimits(request_limit=1)
    )
    model.play(["One.", "Two.", Call("order", count=1)])
    remote = served(adapter)

    second = await remote.ask("Again", after=await remote.ask("Hi"))

    assert second.text == "Two."
    with pytest.raises(RemoteAgentError):
        await remote.ask("Order", after=second)
    assert len(model.requests) == 3


async def test_an_unnamed_agent_stays_unnamed(agent_with, served):
    agent = agent_with()

    await served(agent).ask("Hi")

    assert agent.name is None


async def test_more_sync_tools_run_at_once_than_anyio_allows(agent_with, model, served):
    everyone = threading.Barrier(45, timeout=60)

    def meet() -> str:
        everyone.wait()
        return anyio.from_thread.run(asyncio.sleep, 0, "met")

    model.play([[Call("meet")] * everyone.parties, repeat_results])

    reply = await served(agent_with(tools=[meet])).ask("Meet")

    assert reply.text.split(" | ") == ["met"] * everyone.parties
