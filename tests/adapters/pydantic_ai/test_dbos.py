"""Agents that DBOS makes durable, on a real DBOS with SQLite."""

import warnings

import pytest
from dbos import DBOS
from pydantic_ai import Agent, Tool
from pydantic_ai.durable_exec.dbos import DBOSAgent, DBOSDurability

from any2a import RemoteAgentError, State, current_turn
from any2a.testing import Call, Fail
from tests.adapters.pydantic_ai.helpers import repeat_results, streamed
from tests.frameworks.pydantic_ai import chat_model


def wrapped(model, tools):
    with warnings.catch_warnings(action="ignore"):  # The wrapper is deprecated.
        return DBOSAgent(Agent(model, name="shop", tools=tools))


def with_capability(model, tools):
    return Agent(model, name="shop", tools=tools, capabilities=[DBOSDurability()])


@pytest.fixture
def launch(model, tmp_path):
    def launch(build, tools):
        url = f"sqlite:///{tmp_path}/dbos.db"
        DBOS(config={"name": "shop", "system_database_url": url, "run_admin_server": False})
        agent = build(chat_model(model.url), tools)
        DBOS.launch()
        return agent

    yield launch
    DBOS.destroy(destroy_registry=True)


@pytest.mark.parametrize("build", [wrapped, with_capability])
async def test_a_conversation_pauses_fails_and_goes_on(launch, model, served, order, orders, build):
    def whoami() -> str:
        return current_turn().text

    remote = served(launch(build, [whoami, Tool(order, requires_approval=True)]))
    model.play([Call("whoami"), repeat_results, Call("order", count=2), Fail(500), "Two."])

    _, first = await streamed(remote, "I am Ada.")
    pause = await remote.ask("Order", after=first)
    assert (first.text, pause.state, orders) == ("I am Ada.", State.INPUT_REQUIRED, [])
    with pytest.raises(RemoteAgentError):
        await remote.ask("yes", after=pause)

    assert (await remote.ask("How many?", after=first)).text == "Two."
    assert orders == [2] and "ordered 2" in model.requests[-1].transcript
    assert model.requests[-1].texts("user") == ["I am Ada.", "Order", "How many?"]


async def test_each_turn_of_the_wrapper_is_a_workflow(launch, model, served):
    model.play(["Hello."])

    assert (await served(launch(wrapped, [])).ask("Hi")).text == "Hello."

    [workflow] = await DBOS.list_workflows_async()
    steps = await DBOS.list_workflow_steps_async(workflow.workflow_id)
    assert (workflow.name, workflow.status) == ("shop.run", "SUCCESS")
    assert any("model.request" in step["function_name"] for step in steps)
