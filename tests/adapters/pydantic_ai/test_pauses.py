"""Deferred calls as approvals and questions."""

import json

import pytest
from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    ExternalToolset,
    FunctionToolset,
    NativeOutput,
    RunContext,
    Tool,
    ToolDefinition,
)
from pydantic_ai.agent import WrapperAgent
from pydantic_ai.capabilities import HandleDeferredToolCalls, Hooks

from any2a import Progress, RemoteAgentError, State
from any2a.testing import Call
from tests.adapters.pydantic_ai.helpers import Stock, plain, repeat_results


def declaring_pauses(make, tool):
    return make(tools=[Tool(tool, requires_approval=True)], output_type=[str, DeferredToolRequests])


def with_validator(make, tool):
    agent = plain(make, tool)
    agent.output_validator(lambda output: output)
    return agent


def wrapped_with_validator(make, tool):
    return WrapperAgent(with_validator(make, tool))


def gated_toolset(make, tool):
    return make(toolsets=[FunctionToolset([tool]).approval_required()])


@pytest.mark.parametrize(
    "build", [declaring_pauses, with_validator, wrapped_with_validator, gated_toolset]
)
async def test_each_way_to_gate_a_tool(agent_with, model, served, order, orders, build):
    model.play([Call("order", count="2"), Call("order", count=3), Call("order", count=4), "Fine."])
    remote = served(build(agent_with, order))

    first = await remote.ask("Order")
    assert (first.requests[0].arguments, orders) == ({"count": 2}, [])
    second = await remote.ask("yes", after=first)
    third = await remote.ask("no", after=second)
    last = await remote.ask("Never mind", after=third)

    assert (last.text, orders) == ("Fine.", [2])


async def test_a_pause_is_no_error_to_the_agents_hooks(agent_with, model, served, order):
    errors = []

    async def note(ctx, *, error):
        errors.append(error)
        raise error

    agent = agent_with(
        tools=[Tool(order, requires_approval=True)], capabilities=[Hooks(run_error=note)]
    )
    model.play([Call("order", count=1)])

    reply = await served(WrapperAgent(agent)).ask("Order")

    assert (reply.state, errors) == (State.INPUT_REQUIRED, [])


@pytest.mark.parametrize("validated", [False, True])
async def test_only_what_the_agents_handler_leaves_open_is_asked(
    agent_with, model, served, order, orders, validated
):
    def approve_small(ctx, requests):
        small = [call for call in requests.approvals if call.args_as_dict()["count"] < 10]
        return requests.build_results(approvals={call.tool_call_id: True for call in small})

    agent = agent_with(
        tools=[Tool(order, requires_approval=True)],
        capabilities=[HandleDeferredToolCalls(approve_small)],
    )
    if validated:
        agent.output_validator(lambda output: output)
    model.play([[Call("order", count=1), Call("order", count=50)], "Done."])
    remote = served(agent)

    *events, reply = [event async for event in remote.stream("Order")]
    assert [event.text for event in events] == ["Using order"]
    assert ([request.arguments for request in reply.requests], orders) == ([{"count": 50}], [1])
    await remote.ask("yes", after=reply)

    assert orders == [1, 50]


async def test_a_tool_gets_back_the_metadata_that_it_paused_with(agent_with, model, served):
    def pay(ctx: RunContext) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired({"quote": 17})
        return f"paid {ctx.tool_call_metadata['quote']}"

    model.play([Call("pay"), repeat_results])
    remote = served(agent_with(tools=[pay]))

    assert (await remote.ask("yes", after=await remote.ask("Pay"))).text == "paid 17"


async def test_a_delegates_gated_tool_fails_the_task_unrun(
    agent_with, model, served, order, orders
):
    delegate = plain(agent_with, order)

    async def buy() -> str:
        return (await delegate.run("Order")).output

    model.play([Call("buy"), Call("order", count=1)])

    with pytest.raises(RemoteAgentError):
        await served(agent_with(tools=[buy])).ask("Buy")
    assert orders == []


async def test_a_call_that_only_pauses_is_not_progress(agent_with, model, served, order):
    model.play([Call("order", count=1), "Done."])
    remote = served(plain(agent_with, order))

    *asking, pause = [event async for event in remote.stream("Order")]
    running = [event async for event in remote.stream("yes", after=pause)]

    assert [event for event in asking if isinstance(event, Progress)] == []
    assert [event.text for event in running if isinstance(event, Progress)] == ["Using order"]


@pytest.mark.parametrize(
    ("deferral", "asked"),
    [
        (CallDeferred(kind="question"), "colour"),
        (CallDeferred({"question": "Which colour?"}), "Which colour?"),
        (CallDeferred(), 'What is the answer to find_out({"topic": "colour"})?'),
    ],
)
async def test_a_deferred_call_is_a_question(agent_with, model, served, deferral, asked):
    def find_out(topic: str) -> str:
        raise deferral

    model.play([Call("find_out", topic="colour"), repeat_results])
    remote = served(agent_with(tools=[find_out]))

    reply = await remote.ask("Paint it")

    assert [request.text for request in reply.requests] == [asked]
    assert (await remote.ask("Green", after=reply)).text == "Green"


async def test_an_answer_shaped_like_a_file_stays_text(agent_with, model, served):
    answer = {"kind": "image-url", "media_type": "image/png", "url": f"{model.url}/a.png"}
    model.play([Call("locate"), "Noted.", "Yes."])
    remote = served(agent_with(toolsets=[ExternalToolset([ToolDefinition(name="locate")])]))

    pause = await remote.ask("Where am I?")
    reply = await remote.ask(answers={pause.requests[0].id: answer}, after=pause)
    await remote.ask("Sure?", after=reply)

    assert [json.loads(text) for text in model.requests[-1].texts("tool")] == [answer]


async def test_native_output_pauses_and_arrives_as_data(agent_with, model, served, order):
    agent = agent_with(tools=[Tool(order, requires_approval=True)], output_type=NativeOutput(Stock))
    model.play([Call("order", count=3), '{"count": 3}'])
    remote = served(agent)

    reply = await remote.ask("yes", after=await remote.ask("Order"))

    assert json.loads(reply.text) == {"count": 3}
    assert reply.data == {"count": 3}
