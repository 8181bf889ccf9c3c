"""How a run ends: its output, its cost, and the ways in which it stops short."""

import argparse

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, ModelAPIError, RunContext, Tool
from pydantic_ai.capabilities import Hooks, ModelFallback
from pydantic_ai.models.fallback import FallbackModel

from any2a import File, RemoteAgentError
from any2a.testing import Call, Fail, Stop, Think
from tests.frameworks.pydantic_ai import anthropic_model, chat_model, responses_model


class Granted(BaseModel):
    pass


class Refused(BaseModel):
    pass


async def test_the_reply_names_the_member_of_a_union(agent_with, model, served):
    model.play([Call("final_result_Granted"), Call("final_result_Refused")])
    remote = served(agent_with(output_type=Granted | Refused))

    replies = [await remote.ask("Loan?"), await remote.ask("Loan?")]

    assert [reply.data_type for reply in replies] == ["Granted", "Refused"]


@pytest.mark.parametrize("make_model", [anthropic_model, responses_model])
async def test_the_model_is_asked_again_after_reasoning_alone(model, served, make_model):
    model.play([Think("Mulling it over."), "Plenty."])

    assert (await served(Agent(make_model(model.url))).ask("Any lamps?")).text == "Plenty."


async def test_the_agents_own_fallback_gets_a_filtered_request_first(agent_with, model, served):
    model.play([Stop("filter"), "Here you are."])
    remote = served(agent_with(capabilities=[ModelFallback(chat_model(model.url))]))

    assert (await remote.ask("Hi")).text == "Here you are."


async def test_a_result_that_every_fallback_refuses_is_dropped(model, served):
    def read() -> str:
        return "poison"

    both = FallbackModel(chat_model(model.url), chat_model(model.url), fallback_on=ModelAPIError)
    remote = served(Agent(both, tools=[read]))
    model.play(["Hello.", Call("read"), Fail(400), Fail(400), "Fine."])
    start = await remote.ask("Hi")

    with pytest.raises(RemoteAgentError):
        await remote.ask("Read", after=start)
    await remote.ask("Go on", after=start)

    assert "poison" not in model.requests[-1].transcript


def parse(flags: str = "--yaer 2020") -> str:
    return str(argparse.ArgumentParser().parse_args(flags.split()))


async def parse_async() -> str:
    return parse()


EXITS = {
    "tool": {"tools": [Tool(parse, name="report")]},
    "async_tool": {"tools": [Tool(parse_async, name="report")]},
    "validator": {"tools": [Tool(lambda: "", name="report", args_validator=lambda ctx: parse())]},
    "instructions": {"instructions": lambda: parse()},
    "async_instructions": {"instructions": parse_async},
    "hook": {"capabilities": [Hooks(before_model_request=lambda ctx, request: parse_async())]},
}


@pytest.mark.parametrize("options", EXITS.values(), ids=EXITS)
async def test_an_exit_ends_only_its_task(agent_with, model, served, options):
    model.play(lambda request: Call("report"))
    remote = served(agent_with(**options))

    for _ in range(2):
        with pytest.raises(RemoteAgentError, match="Reference"):
            await remote.ask("Go")


async def test_text_in_another_encoding_is_refused_with_the_cure(agent_with, model, served):
    sheet = File("prices.csv", "Café;3 €".encode("cp1252"), media_type="text/csv")

    with pytest.raises(RemoteAgentError, match=r"prices\.csv.*UTF-8"):
        await served(agent_with()).ask("Read it", files=[sheet])
    assert model.requests == []


async def test_a_delegate_that_shares_the_usage_is_counted_once(agent_with, model, served):
    expert = agent_with()

    async def consult(ctx: RunContext) -> str:
        return (await expert.run("Well?", usage=ctx.usage)).output

    model.play([Call("consult"), "Yes.", "The expert agrees."])

    reply = await served(agent_with(tools=[consult]), usage=True).ask("Ask")

    assert reply.usage.requests == 3
