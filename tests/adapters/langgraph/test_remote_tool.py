import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import ValidationError

from any2a import (
    Approval,
    Paused,
    Turn,
)
from any2a.testing import Call
from any2a_langgraph import remote_tool
from tests.adapters.insistent import Insistent
from tests.adapters.langgraph.helpers import hand_built, results


@pytest.fixture
def warehouse(served, shop):
    def warehouse(turn: Turn):
        """Takes orders."""
        heard = turn.load(bytes.decode) or ""
        if turn.resumes:
            return ", ".join(shop.order(sku) for sku, yes in turn.answers.items() if yes) or "none"
        if turn.text.isupper():
            return Paused([Approval("order", {"sku": sku}, id=sku) for sku in turn.text.split()])
        turn.save(f"{heard}{turn.text};".encode())
        return f"heard {heard}{turn.text}"

    return remote_tool(served(warehouse))


THREAD = {"configurable": {"thread_id": "1"}}


def test_a_sync_graph_pauses_for_each_remote_approval(model, llm, shop, warehouse):
    model.play([Call("warehouse", message="A B"), results])
    agent = create_agent(llm, [warehouse], checkpointer=InMemorySaver())
    [pause] = agent.invoke({"messages": ["Order"]}, THREAD)["__interrupt__"]
    assert [action["args"]["sku"] for action in pause.value["action_requests"]] == ["A", "B"]
    for wrong in ["no", {"decisions": [{"type": "approve"}]}]:
        with pytest.raises(ValidationError):
            agent.invoke(Command(resume=wrong), THREAD)
    decisions = {"decisions": [{"type": "reject"}, {"type": "approve"}]}
    assert "ordered B" in agent.invoke(Command(resume=decisions), THREAD)["messages"][-1].text
    assert shop.ran == ["order B"]


async def test_parallel_remote_calls_in_one_tool_node_keep_their_answers(
    model, llm, shop, warehouse
):
    model.play([[Call("warehouse", message=sku) for sku in "ABC"], results])
    agent = hand_built(llm, [warehouse], checkpointer=InMemorySaver())
    output = await agent.ainvoke({"messages": ["Order"]}, THREAD)
    while pauses := output.get("__interrupt__"):
        answers = {p.id: p.value["action_requests"][0]["args"]["sku"] != "B" for p in pauses}
        output = await agent.ainvoke(Command(resume=answers), THREAD)
    assert sorted(shop.ran) == ["order A", "order C"]
    for result, expected in zip(model.requests[-1].results, ["A", "none", "C"], strict=True):
        assert expected in result


def test_the_history_alone_keeps_the_remote_conversation(model, llm, warehouse):
    model.play([Call("warehouse", message="a"), "Ok.", Call("warehouse", message="b"), results])
    agent = create_agent(llm, [warehouse])
    history = agent.invoke({"messages": ["First"]})["messages"]
    assert "heard a;b" in agent.invoke({"messages": [*history, "Next"]})["messages"][-1].text
    assert "context_id" not in str(model.requests[-1].body)


def test_the_model_is_told_of_wrong_arguments(model, llm, warehouse):
    model.play([Call("warehouse", query="a"), results])
    output = create_agent(llm, [warehouse]).invoke({"messages": ["Go"]})
    assert "message must be text" in output["messages"][-1].text


async def test_outside_a_graph_the_tool_answers_but_cannot_pause(warehouse, served):
    assert "heard a" in warehouse.invoke({"message": "a"})
    assert "heard b" in await warehouse.ainvoke({"message": "b"})

    supplier = Insistent(served)
    tool = remote_tool(supplier.remote)
    with pytest.raises(RuntimeError, match="only a graph can pause"):
        tool.invoke({"message": "Order"})
    with pytest.raises(RuntimeError, match="only a graph can pause"):
        await tool.ainvoke({"message": "Order"})
    assert supplier.states() == ["TASK_STATE_CANCELED"] * 2
