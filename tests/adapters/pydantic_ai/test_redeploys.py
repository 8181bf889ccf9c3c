"""A yes is for the arguments that the person saw, whatever the tool has become."""

from typing import Annotated
from uuid import uuid4

import pytest
from pydantic import AfterValidator, Field

from any2a import RemoteAgentError, Reply
from any2a.testing import Call
from any2a_pydantic_ai import remote_tool
from tests.adapters.pydantic_ai.helpers import plain


def converting(orders):
    def order(count: Annotated[int, AfterValidator(lambda dozens: dozens * 12)]) -> None:
        orders.append(count)

    return order


def with_another_argument(orders):
    def order(count: int, express: bool = True) -> None:
        orders.append(count)

    return order


@pytest.mark.parametrize("changed", [converting, with_another_argument])
async def test_a_tool_that_would_get_other_arguments_does_not_run(
    agent_with, model, deploy, order, orders, changed
):
    model.play([Call("order", count=2), "Hello."])
    pause = await deploy(plain(agent_with, order)).ask("Order")
    new = deploy(plain(agent_with, changed(orders)))

    with pytest.raises(RemoteAgentError, match="has changed"):
        await new.ask("yes", after=pause)

    reply = await new.ask("Hi", after=Reply(context_id=pause.context_id))
    assert reply.text == "Hello." and orders == []


async def test_a_default_that_differs_each_time_runs_as_shown(agent_with, model, served, orders):
    def order(reference: Annotated[str, Field(default_factory=lambda: uuid4().hex)]) -> None:
        orders.append(reference)

    model.play([Call("order"), "Ordered."])
    remote = served(plain(agent_with, order))
    pause = await remote.ask("Order")

    await remote.ask("yes", after=pause)

    assert orders == [pause.requests[0].arguments["reference"]]


async def test_a_local_tool_in_a_remote_ones_place_does_not_run_on_a_no(
    agent_with, model, served, deploy, order, orders
):
    def supplier(message: str) -> None:
        orders.append(message)

    model.play([Call("supplier", message="Order"), Call("order", count=1)])
    tool = remote_tool(served(plain(agent_with, order)).url, name="supplier")
    pause = await deploy(agent_with(tools=[tool])).ask("Order")

    with pytest.raises(RemoteAgentError, match="has changed"):
        await deploy(agent_with(tools=[supplier])).ask("no", after=pause)

    assert orders == []
