"""`remote_tool` under Pydantic AI's own runner, and inside its toolsets."""

import json

import pytest
from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    ModelMessagesTypeAdapter,
    Tool,
)

from any2a.testing import Call, ScriptedModel
from any2a_pydantic_ai import remote_tool
from tests.adapters.insistent import Insistent
from tests.adapters.pydantic_ai.helpers import repeat_results
from tests.frameworks.pydantic_ai import chat_model, run_natively


@pytest.fixture
def supplier_model():
    with ScriptedModel([Call("order", count=2), repeat_results]) as model:
        yield model
    assert model.errors == []


@pytest.fixture
def supplier(supplier_model, served, order):
    agent = Agent(chat_model(supplier_model.url), tools=[Tool(order, requires_approval=True)])
    return remote_tool(served(agent), name="supplier", description="Sells chairs.")


@pytest.fixture
def buyer(agent_with, model, supplier):
    model.play([Call("supplier", message="Two chairs"), repeat_results])
    return agent_with(tools=[supplier], output_type=[str, DeferredToolRequests])


def test_a_pause_resumes_from_stored_messages_alone(buyer, model, orders):
    paused = buyer.run_sync("Buy")
    [call] = paused.output.approvals
    shown = paused.output.metadata[call.tool_call_id]
    assert shown["approvals"] == [{"tool": "order", "arguments": {"count": 2}}]
    assert "order" in shown["text"]

    result = buyer.run_sync(
        message_history=ModelMessagesTypeAdapter.validate_json(paused.all_messages_json()),
        deferred_tool_results=DeferredToolResults(approvals={call.tool_call_id: True}),
    )

    assert "ordered 2" in result.output
    assert orders == [2]
    assert list(model.requests[0].tools["supplier"]["properties"]) == ["message", "files", "data"]
    assert "any2a" not in json.dumps(model.requests[-1].body)


async def test_a_denial_reaches_the_remote_agent_once(buyer, model, supplier_model, orders):
    paused = await buyer.run("Buy")
    [call] = paused.output.approvals

    denied = await buyer.run(
        conversation=paused.conversation,
        deferred_tool_results=DeferredToolResults(approvals={call.tool_call_id: False}),
    )
    assert "did not approve" in supplier_model.requests[-1].results[0]
    model.play([Call("supplier", message="Why not?"), "I see."])
    supplier_model.play(["You said no."])
    await buyer.run("Ask why", conversation=denied.conversation)

    assert supplier_model.requests[-1].texts("user") == ["Two chairs", "Why not?"]
    assert orders == []


async def test_an_agent_that_asks_again_after_a_denial_is_canceled(agent_with, model, served):
    supplier = Insistent(served)
    model.play([Call("supplier", message="Two chairs"), "Never mind."])

    await run_natively(agent_with(tools=[remote_tool(supplier.remote)]), ["Buy"], False)

    assert (supplier.answers, supplier.states()) == ([False], ["TASK_STATE_CANCELED"])


async def test_approving_the_tool_itself_approves_nothing_remote(
    agent_with, model, served, supplier, orders
):
    model.play([Call("eu_supplier", message="Two chairs"), repeat_results])
    toolset = FunctionToolset([supplier]).approval_required().prefixed("eu")
    remote = served(agent_with(toolsets=[toolset]))

    local = await remote.ask("Buy")
    relayed = await remote.ask("yes", after=local)
    assert [reply.requests[0].tool for reply in (local, relayed)] == ["eu_supplier", "order"]
    assert orders == []
    await remote.ask("yes", after=relayed)

    assert orders == [2]


async def test_wrong_arguments_go_back_to_the_model(buyer, model, supplier_model):
    model.play([Call("supplier", text="Two chairs"), repeat_results])

    result = await buyer.run("Buy")

    assert "message" in result.output
    assert supplier_model.requests == []
