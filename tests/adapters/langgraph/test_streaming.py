import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    PIIMiddleware,
    TodoListMiddleware,
    after_agent,
    dynamic_prompt,
    wrap_model_call,
)
from langchain.tools import tool
from langgraph.config import get_stream_writer
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command

from any2a import (
    Delta,
    Progress,
)
from any2a.testing import Call
from any2a_langgraph import LangGraphAdapter
from tests.adapters.langgraph.helpers import as_tool, hand_built, line_of, say, spelled, streamed


async def test_subgraphs_stream_but_agents_inside_tools_do_not(served, model, llm):
    def note(state):
        get_stream_writer()("Warming up")
        get_stream_writer()({"private": 1})

    model.play([Call("delegate", job="Count"), "Inner words.", "Outer words."])
    lead = hand_built(llm, [as_tool(create_agent(llm))])
    events = [event async for event in served(line_of(note, lead)).stream("Go")]
    assert "".join(e.text for e in events if isinstance(e, Delta)) == "Outer words."
    assert [e.text for e in events if isinstance(e, Progress)] == ["Warming up", "Using delegate"]


def speaker(llm):
    return lambda state: {"messages": [llm.invoke(state["messages"])]}


def noting(llm):
    def note(state):
        llm.invoke("Take notes.")

    return note


async def test_a_last_node_that_follows_the_answer_does_not_stream(served, model, llm):
    model.play(spelled("Answer.", "She likes teal."))
    assert await streamed(served(line_of(speaker(llm), noting(llm)))) == ("", "Answer.")


async def test_of_agents_in_a_row_the_last_streams(served, model, llm):
    model.play(spelled("Notes.", "Answer."))
    graph = line_of(create_agent(llm), create_agent(llm))
    assert await streamed(served(graph)) == ("Answer.", "Answer.")


async def test_only_the_last_node_streams_unless_others_are_named(served, model, llm):
    graph = line_of(noting(llm), speaker(llm))
    for nodes, text in [(None, "Answer."), (["step0"], "Notes."), ([], "")]:
        model.play(spelled("Notes.", "Answer."))
        remote = served(LangGraphAdapter(graph, stream_nodes=nodes))
        assert await streamed(remote) == (text, "Answer.")


async def test_a_named_subgraph_streams_its_own_answer(served, model, llm):
    graph = StateGraph(MessagesState).add_node("team", line_of(noting(llm), speaker(llm)))
    graph.add_node("log", lambda state: None).add_edge(START, "team").add_edge("team", "log")
    for nodes, text in [(None, ""), (["team"], "Answer.")]:
        model.play(spelled("Notes.", "Answer."))
        remote = served(LangGraphAdapter(graph.compile(), stream_nodes=nodes))
        assert await streamed(remote) == (text, "Answer.")


@pytest.mark.parametrize(("nodes", "cure"), [("step0", "takes a list"), (["writer"], "are: step0")])
def test_wrong_stream_nodes_are_refused(nodes, cure):
    with pytest.raises((TypeError, ValueError), match=cure):
        LangGraphAdapter(line_of(say("Hi")), stream_nodes=nodes)


async def test_a_draft_that_a_critic_may_send_back_does_not_stream(served, model, llm):
    graph = StateGraph(MessagesState).add_node("write", speaker(llm))
    graph.add_node("criticize", speaker(llm)).add_edge(START, "write").add_edge(
        "criticize", "write"
    )
    graph.add_conditional_edges("write", lambda s: END if len(s["messages"]) > 2 else "criticize")
    model.play(spelled("Draft.", "Too long.", "Final."))
    assert await streamed(served(graph.compile())) == ("", "Final.")


async def test_a_node_that_hands_over_by_an_undeclared_command_does_not_stream(served, model, llm):
    def route(state):
        return Command(goto=llm.invoke("Who?").text)

    graph = StateGraph(MessagesState).add_node(route).add_node("sales", speaker(llm))
    model.play(spelled("sales", "Answer."))
    graph.add_edge(START, "route").add_edge("sales", END)
    assert await streamed(served(graph.compile())) == ("Answer.", "Answer.")


async def test_a_loop_with_a_hand_written_tool_node_streams(served, model, llm, shop):
    def act(state):
        return {"messages": [tool(shop.count).invoke(state["messages"][-1].tool_calls[0])]}

    graph = StateGraph(MessagesState).add_node("think", speaker(llm.bind_tools([shop.count])))
    graph.add_node(act).add_edge(START, "think").add_edge("act", "think")
    graph.add_conditional_edges("think", lambda s: "act" if s["messages"][-1].tool_calls else END)
    model.play([Call("count", sku="A"), *spelled("Plenty.")])
    assert await streamed(served(graph.compile())) == ("Plenty.", "Plenty.")


async def test_json_and_calls_tagged_nostream_do_not_stream_from_the_last_node(served, model, llm):
    def answer(state):
        llm.invoke("Grade.")
        llm.with_config(tags=["nostream"]).invoke("Plan.")
        return speaker(llm)(state)

    model.play([[" ", '{"risk":', '"high"}'], *spelled("A plan.", "Answer.")])
    assert await streamed(served(line_of(answer))) == ("Answer.", "Answer.")


async def test_text_that_to_answer_may_change_does_not_stream(served, model, llm):
    model.play(spelled("A secret."))
    remote = served(LangGraphAdapter(create_agent(llm), to_answer=lambda state: "Withheld."))
    assert await streamed(remote) == ("", "Withheld.")


@wrap_model_call
async def around(request, handler):
    return await handler(request)


@after_agent
def afterwards(state, runtime):
    pass


@dynamic_prompt
def prompt(request):
    return "Be brief."


@pytest.mark.parametrize(
    ("middleware", "streams"),
    [
        ([around], False),
        ([TodoListMiddleware(), around], False),
        ([afterwards], False),
        ([PIIMiddleware("email", apply_to_output=True)], False),
        ([PIIMiddleware("email"), prompt, TodoListMiddleware()], True),
        ([HumanInTheLoopMiddleware({"order": True}), ModelCallLimitMiddleware(run_limit=3)], True),
    ],
)
async def test_an_agent_streams_unless_its_middleware_can_change_the_text(
    served, model, llm, middleware, streams
):
    model.play(spelled("Answer."))
    remote = served(create_agent(llm, middleware=middleware))
    assert await streamed(remote) == ("Answer." * streams, "Answer.")


async def test_a_deep_agent_streams(served, model, llm):
    model.play(spelled("Answer."))
    assert await streamed(served(create_deep_agent(llm))) == ("Answer.", "Answer.")
