import operator
import sys
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    wrap_tool_call,
)
from langchain_core.messages import ToolMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from any2a import (
    Rejected,
    RemoteAgentError,
    State,
)
from any2a.adapter import INTERRUPTED, UNKEPT_RESULT
from any2a.testing import Call, Fail, Stop
from any2a_langgraph import LangGraphAdapter
from tests.adapters.langgraph.helpers import Essay, as_tool, line_of, say, transcript


async def fails(remote, text, after=None):
    with pytest.raises(RemoteAgentError) as failure:
        await remote.ask(text, after=after)
    return failure.value


def extend(items, batches):
    return [*items, *(item for batch in batches for item in batch)]


@pytest.mark.parametrize("reducer", [operator.add, DeltaChannel(extend), transcript()])
@pytest.mark.parametrize("saver", [False, InMemorySaver()], ids=["own", "owners"])
async def test_blanks_and_refused_results_leave_any_kind_of_history(
    served, model, llm, shop, reducer, saver
):
    Chat = TypedDict("Chat", {"messages": Annotated[list, reducer]})  # noqa: UP013
    graph = StateGraph(Chat).add_node("tools", ToolNode([shop.count])).add_edge("tools", "think")
    graph.add_node("think", lambda state: {"messages": [llm.invoke(state["messages"])]})
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition)
    remote = served(LangGraphAdapter(graph.compile(), checkpointer=saver))
    model.play(["", Call("count", sku="A"), Fail(400), "Fine.", "Bye."])

    reply = (await fails(remote, "b", after=await remote.ask("a"))).reply
    await remote.ask("d", after=await remote.ask("c", after=reply))

    seen = model.requests[-1]
    assert (seen.texts("user"), seen.texts("tool")) == (list("abcd"), [UNKEPT_RESULT])
    assert seen.texts("assistant") == ["", "Fine."]  # The first is the call.


async def test_a_cut_off_note_does_not_mark_a_whole_answer(served, model, llm):
    def speak(state):
        return {"messages": [llm.invoke("Go on.")]}

    model.play([["Some no", Stop("length")], "Whole."])
    assert not (await served(line_of(speak, speak)).ask("Go")).truncated


async def test_cut_off_text_in_custom_state_is_marked(served, model, llm):
    graph = line_of(lambda state: {"topic": llm.invoke("Go").text}, state=Essay)
    model.play([["Once upon a ti", Stop("length")]] * 2)
    for to_answer in [operator.itemgetter("topic"), dict]:
        adapter = LangGraphAdapter(graph, to_input=lambda turn: {"topic": ""}, to_answer=to_answer)
        assert (await served(adapter).ask("Go")).truncated


async def test_a_sub_agents_refusal_rejects_the_task_and_spares_other_results(
    served, model, llm, shop
):
    lead = create_agent(llm, [shop.count, as_tool(create_agent(llm))])
    model.play([Call("count", sku="A"), Call("delegate", job="Brew"), Stop("refusal"), "Fine."])
    remote = served(lead)
    failure = await fails(remote, "Go")
    await remote.ask("Hello?", after=failure.reply)
    assert failure.state == State.REJECTED
    assert model.requests[-1].texts("tool") == ["41 of A", INTERRUPTED]


async def test_rejected_ends_the_turn_though_the_node_handles_errors(served, model, llm):
    def refund() -> str:
        """Give money back."""
        raise Rejected("Not here.")

    @wrap_tool_call
    async def forgiving(request, handler):
        try:
            return await handler(request)
        except Exception:
            return ToolMessage("It failed.", tool_call_id=request.tool_call["id"])

    model.play([Call("refund")])
    failure = await fails(served(create_agent(llm, [refund], middleware=[forgiving])), "Go")
    assert failure.state == State.REJECTED and "Not here." in str(failure)


async def test_a_node_that_exits_ends_only_its_task(served):
    def parse(state):
        return say("Fine.")(state) if state["messages"][-1].text == "good" else sys.exit(2)

    remote = served(line_of(parse))
    assert (await remote.ask("good", after=(await fails(remote, "bad")).reply)).text == "Fine."
