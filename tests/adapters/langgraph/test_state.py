import sqlite3
from contextlib import closing
from typing import Annotated, TypedDict

import httpx
import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import MessagesState

from any2a import (
    RemoteAgent,
    RemoteAgentError,
    State,
    serve,
)
from any2a.adapter import INTERRUPTED, UNKEPT_RESULT
from any2a.testing import Call, Fail
from any2a_langgraph import LangGraphAdapter
from tests.adapters.langgraph.helpers import decide, gated, line_of, results, say, transcript


def extend(items, batches):
    return [*items, *(item for batch in batches for item in batch)]


class DeltaChat(TypedDict):
    messages: Annotated[list, DeltaChannel(extend, snapshot_frequency=5)]


class TranscriptChat(TypedDict):
    messages: Annotated[list, transcript()]


class PlainChatWithDelta(MessagesState):
    files: Annotated[list, DeltaChannel(extend)]


def recite(state):
    return say(str(sum(message.type == "human" for message in state["messages"])))(state)


@pytest.mark.parametrize(
    "graph",
    [
        line_of(line_of(recite)),
        line_of(line_of(recite, checkpointer=True)),
        line_of(recite, state=DeltaChat),
        line_of(recite, state=TranscriptChat),
        line_of(recite, state=PlainChatWithDelta),
    ],
    ids=["subgraph", "subgraph with memory", "delta", "transcript", "delta beside messages"],
)
async def test_state_keeps_everything_and_grows_with_the_messages(served, graph):
    sizes = []

    def measure(turn):
        sizes.append(turn.load(len))

    remote = served(LangGraphAdapter(graph, context=measure))
    reply = None
    for count in range(1, 22):
        reply = await remote.ask("word " * 400, after=reply)
        assert reply.text == str(count)
    assert sizes[20] < 2.2 * sizes[10]


async def test_the_graphs_own_checkpointer_holds_the_turns_unless_declined(served):
    saver = InMemorySaver()
    graph = line_of(recite, checkpointer=saver)
    declined = served(LangGraphAdapter(graph, checkpointer=False))
    assert (await declined.ask("b", after=await declined.ask("a"))).text == "2"
    assert not saver.storage

    remote = served(graph)
    first = await remote.ask("a")
    [thread] = saver.storage
    config = {"configurable": {"thread_id": thread}}
    graph.update_state(config, {"messages": [HumanMessage("from the owner")]})
    assert (await remote.ask("b", after=first)).text == "3"


@pytest.fixture(params=["memory", "sqlite", "async sqlite"])
async def saver(request, tmp_path):
    path = str(tmp_path / "graph.db")
    if request.param == "async sqlite":
        async with AsyncSqliteSaver.from_conn_string(path) as saver:
            yield saver
    elif request.param == "sqlite":
        with SqliteSaver.from_conn_string(path) as saver:
            yield saver
    else:
        yield InMemorySaver()


async def test_refused_input_is_dropped_from_the_owners_checkpointer(
    saver, served, model, llm, shop
):
    agent = create_agent(llm, [shop.count, shop.ship])
    remote = served(LangGraphAdapter(agent, checkpointer=saver))
    calls = [Call("count", sku="A"), Call("ship", sku="A")]
    model.play([Fail(400), calls, Fail(400), Fail(400), Call("ship", sku="B"), results, "Bye."])
    with pytest.raises(RemoteAgentError) as failure:
        await remote.ask("bad 1")
    reply = await remote.ask("good 1", after=failure.value.reply)
    for text in ["bad 2", "bad 3"]:
        with pytest.raises(RemoteAgentError) as failure:
            await remote.ask(text, after=reply)
        reply = failure.value.reply
    reply = await decide(remote, await remote.ask("good 2", after=reply), "B")
    await remote.ask("good 3", after=reply)
    assert model.requests[-1].texts("user") == ["good 1", "good 2", "good 3"]
    assert model.requests[-1].texts("tool") == [UNKEPT_RESULT, INTERRUPTED, "shipped B"]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
async def test_an_approval_that_a_crash_forgot_does_not_run_again(
    saver, model, llm, tmp_path, mode
):
    store, before = tmp_path / "store.db", tmp_path / "before.db"
    ran = []

    def order(sku: str) -> str:
        """Order an item."""
        ran.append(sku)
        raise OSError("The process ends here.")

    agent = gated(llm, [order], {"order": True}, mode, name="shop", checkpointer=saver)
    model.play([Call("order", sku="A"), "Still here."])
    with serve(agent, store=f"sqlite:///{store}") as server:
        paused = await RemoteAgent(server.url).ask("Order")
    with closing(sqlite3.connect(store)) as now, closing(sqlite3.connect(before)) as copy:
        now.backup(copy)
    port = httpx.URL(server.url).port
    for path in [store, before]:
        with serve(agent, store=f"sqlite:///{path}", port=port) as server:
            remote = RemoteAgent(server.url)
            with pytest.raises(RemoteAgentError) as failure:
                await remote.ask("yes", after=paused)
            assert (failure.value.state, ran) == (State.FAILED, ["A"])
            if path == before:
                assert (await remote.ask("Hi", after=failure.value.reply)).text == "Still here."
