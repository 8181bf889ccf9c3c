"""`to_executor`, behind a2a-sdk's own handler."""

import pytest
from a2a.server.request_handlers import DefaultRequestHandlerV2
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard
from starlette.applications import Starlette

from any2a import to_executor
from tests.server.hosting.rigs import hosted
from tests.support import Wire, answer, eventually, request_ids, said, state


@pytest.fixture
async def hand_built(clerk):
    executor = to_executor(clerk.clerk)
    card = AgentCard(name="clerk", capabilities=AgentCapabilities(streaming=True))
    handler = DefaultRequestHandlerV2(executor, InMemoryTaskStore(), card)
    async with hosted(Starlette(routes=create_jsonrpc_routes(handler, "/"))) as url:
        yield Wire(url)
    await handler.aclose()
    await executor.aclose()


async def test_the_executor_remembers_orders_and_hides_failures(hand_built, clerk):
    first = await hand_built.start("hold")
    second = await hand_built.start("fail", after=first)
    third = await hand_built.start("a", after=first)
    clerk.release()
    assert answer(await hand_built.settled(third)) == "hold | fail | a"
    assert answer(await hand_built.settled(first)) == "Working. Done."
    assert said(await hand_built.settled(second)).startswith("The agent failed; its log")


async def test_the_executor_keeps_a_task_waiting_until_it_is_approved(hand_built, clerk):
    task = await hand_built.send("order chairs")
    again = await hand_built.send({"data": {"answers": {"old": True}}}, after=task)
    assert (state(again), request_ids(again)) == ("input-required", request_ids(task))
    assert "No open request" in said(again)
    assert state(await hand_built.send("yes", contextId=task["contextId"])) == "rejected"
    assert state(await hand_built.send("yes", after=task)) == "completed"
    assert clerk.notes() == ["ran order chairs"]


async def test_the_executor_cancels(hand_built, clerk):
    task = await hand_built.start("hold")
    await eventually(clerk.notes)
    assert state(await hand_built.cancel(task)) == "canceled"
    assert answer(await hand_built.send("a", after=task)) == "hold | a"
    assert "stopped hold" in clerk.notes()
