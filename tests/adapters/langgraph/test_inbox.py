"""Graphs that take a record, end on a marker call, or pause with a `HumanInterrupt`."""

from typing import TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from any2a import Approval, Question, RemoteAgentError
from any2a.testing import Call
from any2a_langgraph import LangGraphAdapter, pauses
from tests.adapters.langgraph.helpers import line_of


class Letter(TypedDict):
    sender: str


class Desk(MessagesState):
    sender: str


@pytest.mark.parametrize("output", [Desk, MessagesState])
@pytest.mark.parametrize("asks", [False, True])
async def test_a_turn_that_says_nothing_does_not_repeat_the_last_answer(served, output, asks):
    def sort(state: Desk):
        if asks:
            interrupt("Go on?")
        said = [] if state["sender"] == "spam" else [AIMessage(f"Dear {state['sender']}")]
        return {"messages": said}

    builder = StateGraph(Desk, input_schema=Letter, output_schema=output)
    graph = builder.add_node(sort).add_edge(START, "sort").compile()
    remote = served(LangGraphAdapter(graph, to_input=lambda turn: {"sender": turn.text}))

    reply, answers = None, []
    for sender in ("Ann", "spam", "Bob"):
        reply = await remote.ask(sender, after=reply)
        reply = await remote.ask("go", after=reply) if asks else reply
        answers.append(reply.text)

    assert answers == ["Dear Ann", "", "Dear Bob"]


async def test_a_conversation_goes_on_after_the_graph_ended_on_a_call(served, model, llm):
    model.play([["Filed.", Call("done")], "Anything else?"])
    done = {"name": "done", "description": "Ends the work.", "parameters": {"type": "object"}}
    bound = llm.bind_tools([done])
    remote = served(line_of(lambda state: {"messages": [bound.invoke(state["messages"])]}))

    reply = await remote.ask("Thanks", after=await remote.ask("File it"))

    assert reply.text == "Anything else?"


def reviewing(*allowed, listed=True):
    config = {f"allow_{kind}": kind in allowed for kind in ("accept", "ignore", "respond", "edit")}
    action = {"action": "send", "args": {"to": "Ann"}}
    request = {"action_request": action, "config": config, "description": "A letter to Ann"}

    def review(state):
        response = interrupt([request])[0] if listed else interrupt(request)
        return {"messages": [AIMessage(f"{response['type']}: {response['args']}")]}

    return line_of(review)


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    ("allowed", "answer", "got"),
    [
        (("accept", "ignore", "respond"), "yes", "accept: None"),
        (("accept", "ignore", "respond"), "no", "ignore: None"),
        (("accept", "respond"), "no", "response: The user did not approve"),
    ],
)
async def test_a_human_interrupt_is_an_approval(served, listed, allowed, answer, got):
    remote = served(reviewing(*allowed, listed=listed))

    reply = await remote.ask("Write")

    [request] = reply.requests
    assert request == Approval("send", {"to": "Ann"}, id=request.id, reason="A letter to Ann")
    assert (await remote.ask(answer, after=reply)).text.startswith(got)


async def test_a_human_interrupt_that_cannot_be_accepted_is_a_question(served):
    remote = served(reviewing("ignore", "respond"))

    reply = await remote.ask("Write")

    assert reply.requests == (Question("A letter to Ann", id=reply.requests[0].id),)
    assert (await remote.ask("Be brief", after=reply)).text == "response: Be brief"


@pytest.mark.parametrize(
    ("answer", "got"),
    [([{"type": "ignore", "args": None}], "ignore: None"), ("no", "response: no")],
)
async def test_one_that_was_stored_as_a_question_is_not_accepted_by_any_answer(
    served, monkeypatch, answer, got
):
    remote = served(reviewing("accept", "ignore", "respond"))
    with monkeypatch.context() as first_release:
        first_release.setattr(pauses, "Approval", lambda *_, id, reason: Question(reason, id=id))
        reply = await remote.ask("Write")

    reply = await remote.ask(answers={reply.requests[0].id: answer}, after=reply)

    assert reply.text == got


async def test_a_no_that_the_graph_cannot_take_rejects_the_task(served):
    remote = served(reviewing("accept"))

    with pytest.raises(RemoteAgentError, match="send did not run"):
        await remote.ask("no", after=await remote.ask("Write"))
