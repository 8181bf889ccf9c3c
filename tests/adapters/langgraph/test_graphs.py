import operator
from base64 import b64encode
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain.tools import tool
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from pydantic import BaseModel

from any2a import (
    Answer,
    Approval,
    AuthRequired,
    File,
    Question,
    RemoteAgentError,
    State,
    to_a2a,
)
from any2a.testing import Call
from any2a_langgraph import LangGraphAdapter
from tests.adapters.langgraph.helpers import (
    PNG,
    Essay,
    as_tool,
    hand_built,
    line_of,
    say,
    take_note,
)
from tests.frameworks.langgraph import ask_user


@pytest.mark.parametrize(
    ("agent", "options", "cure"),
    [
        (StateGraph(MessagesState), {}, r"graph\.compile\(\)"),
        (ToolNode([]), {}, "got ToolNode"),
        (line_of(take_note, state=Essay), {}, "to_input=lambda turn: {'topic'"),
        (line_of(take_note, state=Essay), {"to_input": str}, "to_answer=lambda state"),
        (line_of(say("Hi")), {"context": {"user": "ann"}}, "context= takes a function"),
        (line_of(say("Hi")), {"media_types": "image/*"}, "takes a list"),
        (line_of(say("Hi")), {"checkpointer": "sqlite://"}, "open checkpointer"),
    ],
)
def test_what_cannot_be_served_is_refused_with_its_cure(agent, options, cure):
    with pytest.raises((TypeError, ValueError), match=cure):
        to_a2a(LangGraphAdapter(agent, **options) if options else agent)


async def test_mappers_serve_custom_state(served):
    remote = served(
        LangGraphAdapter(
            line_of(take_note, state=Essay),
            to_input=lambda turn: {"topic": turn.prompt or turn.media[0].name},
            to_answer=lambda state: Answer("Noted.", data=state["notes"]),
            media_types=["application/zip"],
        )
    )
    reply = await remote.ask(files=[File("owls.zip", b"PK")], after=await remote.ask("bees"))
    assert (reply.text, reply.data) == ("Noted.", ["bees", "owls.zip"])


async def test_an_output_schema_is_the_answer_and_the_rest_stays_private(served):
    class Notes(BaseModel):
        notes: Annotated[list[str], operator.add]

    graph = line_of(take_note, state=Essay, schemas={"output_schema": Notes})
    remote = served(LangGraphAdapter(graph, to_input=lambda turn: {"topic": turn.prompt}))
    assert (await remote.ask("bees")).data == {"notes": ["bees"]}


async def test_an_entrypoint_remembers_and_pauses(served, shop):
    @entrypoint()
    def flow(sku: str, previous=None):
        counted = task(shop.count)(sku).result()
        return f"{previous or 'Start'}; {counted} in {interrupt('Where?')}"

    remote = served(flow)
    reply = None
    for text in ["LAMP", "Lyon", "DESK", "Oslo"]:
        reply = await remote.ask(text, after=reply)
    assert reply.text == "Start; 41 of LAMP in Lyon; 41 of DESK in Oslo"
    assert shop.ran == ["count LAMP", "count DESK"]


async def test_of_an_entrypoints_messages_only_the_last_is_the_answer(served):
    @entrypoint()
    def chat(text: str):
        return [SystemMessage("The code is 7391."), HumanMessage(text), AIMessage("Hello.")]

    reply = await served(chat).ask("Hi")
    assert (reply.text, reply.data) == ("Hello.", None)


async def test_an_old_structured_response_is_not_the_answer(served, model, llm):
    class Stock(BaseModel):
        units: int

    limit = ModelCallLimitMiddleware(thread_limit=2)
    model.play([Call("Stock", units=3)] * 2)
    remote = served(create_agent(llm, response_format=Stock, middleware=[limit]))
    replies = [None]
    for _ in range(3):
        replies.append(await remote.ask("Lamps?", after=replies[-1]))
    assert [reply.data for reply in replies[1:]] == [{"units": 3}, {"units": 3}, None]


@pytest.mark.parametrize("pauses", [1, 2])
async def test_a_structured_response_across_a_pause_is_that_tasks_own(served, pauses):
    class Order(MessagesState):
        structured_response: dict

    def draft(state):
        text = state["messages"][-1].text
        return {"structured_response": {"item": text}} if text != "nothing" else {}

    def confirm(state):
        for _ in range(pauses):
            interrupt("Order?", response_schema=bool)
        return {"messages": [AIMessage("Not ordered.")]}

    remote = served(line_of(draft, confirm, state=Order))
    reply, data = None, []
    for text in ("lamp", "nothing", "desk"):
        reply = await remote.ask(text, after=reply)
        for _ in range(pauses):
            reply = await remote.ask("no", after=reply)
        data.append(reply.data or reply.text)
    assert data == [{"item": "lamp"}, "Not ordered.", {"item": "desk"}]


async def test_a_tools_artifact_outlasts_a_sign_in(served, model, llm):
    @tool(response_format="content_and_artifact")
    def draw():
        """Draw a chart."""
        block = {"type": "image", "base64": b64encode(PNG).decode(), "mime_type": "image/png"}
        return "Drawn.", block

    def mail():
        """Mail the chart."""
        raise AuthRequired("Sign in.")

    model.play([Call("draw"), Call("mail"), "Done."])
    remote = served(create_agent(llm, [draw, mail]))
    reply = await remote.ask("Signed in.", after=await remote.ask("Draw."))
    assert [file.content for file in reply.files] == [PNG]


async def test_messages_without_a_reducer_keep_their_history(served):
    class Chat(BaseModel):
        messages: list

    def recite(state):
        heard = [message.text for message in state.messages if message.type == "human"]
        return {"messages": [*state.messages, AIMessage("+".join(heard))]}

    remote = served(line_of(recite, state=Chat))
    assert (await remote.ask("b", after=await remote.ask("a"))).text == "a+b"


async def test_a_turn_with_nothing_to_say_does_not_repeat_the_last_answer(served):
    def once(state):
        return {"messages": [("ai", "Hello.")] if len(state["messages"]) == 1 else []}

    remote = served(line_of(once))
    first = await remote.ask("Hi")
    assert (first.text, (await remote.ask("Hi", after=first)).text) == ("Hello.", "")


async def test_a_return_direct_tool_has_the_last_word(served, model, llm, shop):
    model.play([["Let me see.", Call("count", sku="LAMP")]])
    remote = served(create_agent(llm, [tool(shop.count, return_direct=True)]))
    assert (await remote.ask("Lamps?")).text == "41 of LAMP"


@pytest.mark.parametrize(("limit", "steps"), [(None, 500), (7, 7)])
async def test_a_graph_that_never_ends_is_stopped(served, limit, steps):
    spins = []

    async def spin(state):
        spins.append(1)

    graph = StateGraph(MessagesState).add_node(spin).add_edge(START, "spin")
    graph = graph.add_edge("spin", "spin").compile().with_config(recursion_limit=limit or 9_999)
    with pytest.raises(RemoteAgentError):
        await served(graph).ask("Go")
    assert len(spins) == steps


async def test_the_profile_finds_tools_at_any_depth(llm, shop):
    by_name = {"ship": tool(shop.ship)}

    def by_hand(state):
        return by_name["ship"].invoke(state)

    lead = create_agent(llm, [as_tool(create_agent(llm, [shop.order]))])
    graph = line_of(hand_built(llm, [shop.count]), lead, by_hand)
    profile = await LangGraphAdapter(graph).describe()
    assert [each.name for each in profile.tools] == ["count", "delegate", "order", "ship"]
    assert (profile.name, profile.description) == (None, None)


@pytest.mark.parametrize(
    ("request_", "said", "heard"),
    [(Question("Which city?"), "Lyon", "Lyon"), (Approval("book"), "yes", "yes")],
)
async def test_a_request_from_to_answer_pauses_and_its_answer_is_the_next_input(
    served, request_, said, heard
):
    def to_answer(state):
        texts = [message.text for message in state["messages"]]
        return request_ if len(texts) == 1 else "+".join(texts)

    remote = served(LangGraphAdapter(line_of(lambda state: None), to_answer=to_answer))
    waiting = await remote.ask("Weather?")
    assert waiting.state == State.INPUT_REQUIRED
    done = await remote.ask(said, after=waiting)
    assert (done.text, done.task_id) == (f"Weather?+{heard}", waiting.task_id)


def test_only_graphs_are_taken_for_agents(llm):
    candidates = [line_of(say("Hi")), entrypoint()(ask_user), ToolNode([]), llm]
    assert [LangGraphAdapter.serves(each) for each in candidates] == [True, True, False, False]


async def test_without_the_private_hook_a_graph_is_served_but_not_durably(
    served, model, llm, shop, monkeypatch, caplog, tmp_path
):
    for module in ("adapter", "calls", "durable", "pauses"):
        monkeypatch.setattr(f"any2a_langgraph.{module}.SEES_CALLS", False)
    agent = hand_built(llm, [shop.order], interrupt_before=["act"])
    model.play([Call("order", sku="A")])
    remote = served(agent)
    with pytest.raises(RemoteAgentError, match="act did not run"):
        await remote.ask("no", after=await remote.ask("Order"))
    assert "cannot see single tool calls" in caplog.text and shop.ran == []
    with pytest.raises((TypeError, ValueError), match="durable"):
        served(agent, name="shop", durable=True, store=f"sqlite:///{tmp_path}/a.db")
