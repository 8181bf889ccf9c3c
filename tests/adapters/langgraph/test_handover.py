import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from any2a import (
    Answer,
    Data,
    File,
    Question,
    Rejected,
    RemoteAgentError,
    State,
    Turn,
)
from any2a.adapter import Failed
from any2a.testing import Call, Hold
from any2a_langgraph import remote_agent
from tests.adapters.langgraph.helpers import PNG, gated, line_of, results, say, streamed
from tests.frameworks.langgraph import ask_user


def echo(turn: Turn):
    """Repeats what it got."""
    heard = (turn.load(bytes.decode) or "") + turn.text
    turn.save(heard.encode())
    data = [Data({"data": list(turn.data)}, media_type="application/x.echo+json")]
    return Answer(heard, data=data, files=turn.files, metadata={"by": "echo"})


@pytest.fixture
def clerk(served, model, llm, shop):
    model.play([Call("ask_user", question="Which?"), Call("order", sku="A"), results])
    agent = gated(llm, [ask_user, shop.order], {"order": True}, name="clerk")
    return remote_agent(served(agent))


async def test_the_message_goes_down_whole_and_the_answer_comes_up_whole(served):
    node = remote_agent(served(echo, tool_files=["*/*"]))
    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "echo").compile()
    remote = served(graph, tool_files=["*/*"])
    files = [File("a.png", PNG), File("b.xlsx", b"PK"), File("c.txt", b"text")]

    reply = await remote.ask("one", files=files, data={"n": 1})

    assert (reply.text, list(reply.files)) == ("one", files)
    assert list(reply.data_parts) == [
        Data({"data": [{"n": 1}]}, media_type="application/x.echo+json")
    ]
    assert reply.metadata["by"] == "echo"
    assert (await remote.ask("two", after=reply)).text == "onetwo"


async def test_what_an_earlier_node_took_out_is_not_sent(served):
    def redact(state):
        return {"messages": [HumanMessage("[withheld]", id=state["messages"][-1].id)]}

    remote = served(line_of(redact, remote_agent(served(echo))))
    reply = await remote.ask("A secret", data={"pin": 7})
    assert (reply.text, reply.data) == ("[withheld]", {"data": []})


async def test_it_streams_only_as_the_last_node(served, model, llm):
    node = remote_agent(served(create_agent(llm, name="writer")))
    model.play(lambda request: ["An ", "answer."])
    assert await streamed(served(line_of(node))) == ("An answer.", "An answer.")
    assert await streamed(served(line_of(node, say("Checked.")))) == ("", "Checked.")


@pytest.mark.parametrize("decision", ["yes", "no"])
async def test_its_questions_and_approvals_reach_the_caller(served, clerk, shop, decision):
    remote = served(line_of(clerk))
    question = await remote.ask("Order")
    assert [type(request) for request in question.requests] == [Question]
    approval = await remote.ask("The lamp", after=question)
    assert [(r.tool, r.arguments) for r in approval.requests] == [("order", {"sku": "A"})]
    assert (await remote.ask(decision, after=approval)).state == State.COMPLETED
    assert shop.ran == ["order A"] * (decision == "yes")


@pytest.mark.parametrize(("error", "state"), [(Failed, State.FAILED), (Rejected, State.REJECTED)])
async def test_its_failure_is_the_tasks(served, error, state):
    def broken(text: str):
        """Fails."""
        raise error("Closed today.")

    with pytest.raises(RemoteAgentError, match="Closed today") as failure:
        await served(line_of(remote_agent(served(broken)))).ask("Go")
    assert failure.value.state == state


async def test_a_cancel_reaches_it(served, model, llm):
    hold = Hold()
    model.play([["Once ", hold]])
    remote = served(line_of(remote_agent(served(create_agent(llm, name="writer")))))
    job = await remote.submit("Go")
    assert await asyncio.to_thread(hold.reached.wait, 60)
    await remote.cancel(job)
    assert await asyncio.to_thread(hold.closed.wait, 60)


@pytest.mark.parametrize("sync", [False, True])
async def test_a_recovered_turn_picks_its_task_up(served, deploy, model, llm, sync):
    hold = Hold()
    model.play([["Once ", hold, "upon a time."]])
    inner = line_of(remote_agent(served(create_agent(llm, name="writer"))))
    graph = line_of(lambda state: inner.invoke(state)) if sync else inner
    job = await deploy(graph, durable=True).submit("Go")
    assert await asyncio.to_thread(hold.reached.wait, 60)
    remote = deploy(graph, durable=True)
    hold.release()
    assert ((await remote.wait(job)).text, len(model.requests)) == ("Once upon a time.", 1)


def test_it_pauses_and_remembers_under_langgraphs_own_runner(clerk, model, shop):
    graph, thread = line_of(clerk, checkpointer=InMemorySaver()), {"thread_id": "1"}
    [pause] = graph.invoke({"messages": ["Order"]}, thread)["__interrupt__"]
    assert [question["text"] for question in pause.value["questions"]] == ["Which?"]
    graph.invoke(Command(resume="The lamp"), thread)
    assert graph.invoke(Command(resume=True), thread)["messages"][-1].text == "ordered A"
    assert model.requests[-1].texts("tool")[0] == "The lamp"
    model.play(["Welcome."])
    graph.invoke({"messages": ["Thanks"]}, thread)
    assert model.requests[-1].texts("user") == ["Order", "Thanks"]
