"""What is particular to LangGraph. The rest is in the contract and the matrix."""

import asyncio
import operator
import sqlite3
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Annotated, TypedDict

import httpx
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelCallLimitMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.config import get_config, get_stream_writer
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt
from pydantic import BaseModel, ValidationError

from any2a import (
    Answer,
    Approval,
    AuthRequired,
    Delta,
    File,
    Paused,
    Progress,
    Question,
    RemoteAgent,
    RemoteAgentError,
    State,
    Turn,
    serve,
    to_a2a,
)
from any2a.adapter import DENIED, INTERRUPTED, UNKEPT_RESULT
from any2a.auth import Tokens
from any2a.testing import Call, Fail, Hold
from any2a_langgraph import LangGraphAdapter, remote_tool
from tests.adapters.insistent import Insistent
from tests.frameworks.langgraph import ask_user, chat_model

PNG = b"\x89PNG\r\n\x1a\n\xff\x00"
VERSION = {"A2A-Version": "1.0"}


@pytest.fixture
def llm(model):
    return chat_model(model.url)


@pytest.fixture
def served():
    with ExitStack() as servers:
        yield lambda agent, **options: RemoteAgent(
            servers.enter_context(serve(agent, **options)).url
        )


class Shop:
    def __init__(self):
        self.ran = []

    def order(self, sku: str) -> str:
        """Order an item."""
        self.ran.append(f"order {sku}")
        return f"ordered {sku}"

    def count(self, sku: str) -> str:
        """Count an item."""
        self.ran.append(f"count {sku}")
        return f"41 of {sku}"

    def ship(self, sku: str) -> str:
        """Ship an item, if a person agrees."""
        if not interrupt({"sku": sku}, response_schema=bool):
            return f"kept {sku}"
        self.ran.append(f"ship {sku}")
        return f"shipped {sku}"


@pytest.fixture
def shop():
    return Shop()


def hand_built(llm, tools, **options):
    """The classic loop, whose one ToolNode runs all calls together."""

    async def think(state):
        return {"messages": [await llm.bind_tools(tools).ainvoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(think).add_node("act", ToolNode(tools))
    graph.add_edge(START, "think").add_edge("act", "think")
    graph.add_conditional_edges("think", tools_condition, {"tools": "act", "__end__": "__end__"})
    return graph.compile(**options)


def line_of(*nodes, state=MessagesState, schemas=None, **options):
    named = [(f"step{place}", node) for place, node in enumerate(nodes)]
    graph = StateGraph(state, **schemas or {}).add_sequence(named).add_edge(START, "step0")
    return graph.compile(**options)


def gated(llm, tools, gates, mode="batched", **options):
    gate = HumanInTheLoopMiddleware(gates, interrupt_mode=mode)
    return create_agent(llm, tools, middleware=[gate], **options)


def as_tool(agent):
    async def delegate(job: str) -> str:
        """Hand a job on."""
        return (await agent.ainvoke({"messages": [("user", job)]}))["messages"][-1].text

    return delegate


def say(text):
    return lambda state: {"messages": [AIMessage(text)]}


def message(id):
    return {"messageId": str(id), "role": "ROLE_USER", "parts": [{"text": "Hi"}]}


def results(request):
    return " | ".join(request.results)


async def decide(remote, reply, *approved):
    """Approve the requests for these SKUs and deny the rest, through any number of pauses."""
    while reply.requests:
        answers = {r.id: r.arguments["sku"] in approved for r in reply.requests}
        reply = await remote.ask(answers=answers, after=reply)
    return reply


class Essay(TypedDict):
    topic: str
    notes: Annotated[list[str], operator.add]


def take_note(state):
    return {"notes": [state["topic"]]}


# Kinds of graph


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


# Streaming, files and options


async def test_subgraphs_stream_but_agents_inside_tools_do_not(served, model, llm):
    def note(state):
        get_stream_writer()("Warming up")
        get_stream_writer()({"private": 1})

    model.play([Call("delegate", job="Count"), "Inner words.", "Outer words."])
    lead = hand_built(llm, [as_tool(create_agent(llm))])
    events = [event async for event in served(line_of(note, lead)).stream("Go")]
    assert "".join(e.text for e in events if isinstance(e, Delta)) == "Outer words."
    assert [e.text for e in events if isinstance(e, Progress)] == ["Warming up", "Using delegate"]


async def test_file_blocks_in_artifacts_and_the_answer_are_sent_once(served, model, llm):
    image = {"type": "image", "base64": b64encode(PNG).decode(), "mime_type": "image/png"}

    @tool(response_format="content_and_artifact")
    def draw():
        """Draw a chart."""
        return "Drawn.", [{**image, "extras": {"filename": "chart.png"}}, {"rows": 3}]

    model.play([Call("draw"), "Here.", "Welcome."])
    remote = served(create_agent(llm, [draw]))
    reply = await remote.ask("Draw")
    assert list(reply.files) == [File("chart.png", PNG)]
    assert not (await remote.ask("Thanks", after=reply)).files

    painter = served(line_of(say([{"type": "text", "text": "Done."}, image])))
    reply = await painter.ask("Paint")
    assert (reply.text, list(reply.files)) == ("Done.", [File("image.png", PNG)])


async def test_context_and_config_come_from_each_request(served, model, llm):
    @dataclass
    class Context:
        user: str

    def whoami(runtime: ToolRuntime[Context]) -> str:
        """Name the user."""
        return f"{runtime.context.user} in {get_config()['configurable']['region']}"

    async def config(turn):
        return {"configurable": {"region": turn.metadata["region"], "thread_id": "shared"}}

    agent = create_agent(llm, [whoami], context_schema=Context, checkpointer=InMemorySaver())
    adapter = LangGraphAdapter(agent, context=lambda turn: Context(turn.caller), config=config)
    url = served(adapter, auth=Tokens({"a": "ann", "b": "bob"})).url
    for token, user in [("a", "ann"), ("b", "bob")]:
        model.play([Call("whoami"), results])
        reply = await RemoteAgent(url, token=token).ask("Who?", metadata={"region": "eu"})
        assert reply.text == f"{user} in eu"
        assert model.requests[-1].texts("user") == ["Who?"]


async def test_sync_nodes_stall_nobody_on_a_loop_that_is_not_ours():
    together = threading.Barrier(40, timeout=60)

    def meet(state):
        together.wait()
        return {"messages": [AIMessage("Met.")]}

    await asyncio.to_thread(int)  # The loop makes its own small pool at first use.
    app = to_a2a(line_of(meet))
    async with (
        app.router.lifespan_context(app),
        httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as http,
    ):
        bodies = [{"message": message(n)} for n in range(40)]
        sent = (http.post("/message:send", json=body, headers=VERSION) for body in bodies)
        assert all("Met." in response.text for response in await asyncio.gather(*sent))


@pytest.mark.parametrize("prefix", ["", "host"])
async def test_a_thread_pool_that_the_host_chose_stays(prefix):
    pool = ThreadPoolExecutor(1, thread_name_prefix=prefix)
    asyncio.get_running_loop().set_default_executor(pool)
    app = to_a2a(line_of(lambda state: say(threading.current_thread().name)(state)))
    async with (
        app.router.lifespan_context(app),
        httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as http,
    ):
        response = await http.post("/message:send", json={"message": message(1)}, headers=VERSION)
    assert pool.submit(threading.current_thread).result().name in response.text


async def test_cancel_stops_a_model_in_a_sync_node(served, model, llm):
    hold, ended, outcome = Hold(), threading.Event(), []

    def write(state):
        try:
            outcome.append(llm.invoke(state["messages"]))
        finally:
            ended.set()

    model.play([["Once ", hold, "upon ", Hold(), "a time."]])
    async with httpx.AsyncClient(base_url=served(line_of(write)).url, headers=VERSION) as http:
        request = {"message": message(1), "configuration": {"returnImmediately": True}}
        task_id = (await http.post("/message:send", json=request)).json()["task"]["id"]
        assert await asyncio.to_thread(hold.reached.wait, 60)
        (await http.post(f"/tasks/{task_id}:cancel", json={})).raise_for_status()
    hold.release()
    assert await asyncio.to_thread(ended.wait, 60)
    assert outcome == []


# Pauses


@pytest.fixture(
    params=["batched", "per_call", "breakpoint", "hand-built breakpoint", "nested breakpoint"]
)
def gated_orders(request, llm, shop):
    match request.param:
        case "breakpoint":
            return create_agent(llm, [shop.order], interrupt_before=["tools"])
        case "hand-built breakpoint":
            return hand_built(llm, [shop.order], interrupt_before=["act"])
        case "nested breakpoint":
            return line_of(create_agent(llm, [shop.order], interrupt_before=["tools"]))
    return gated(llm, [shop.order], {"order": True}, request.param)


async def test_each_kind_of_gate_decides_each_call(served, model, shop, gated_orders):
    model.play([[Call("order", sku="LAMP"), Call("order", sku="DESK")], results])
    remote = served(gated_orders)
    reply = await remote.ask("Order")
    assert [(r.tool, r.arguments["sku"]) for r in reply.requests] == [
        ("order", "LAMP"),
        ("order", "DESK"),
    ]
    assert shop.ran == []
    reply = await decide(remote, reply, "DESK")
    assert shop.ran == ["order DESK"]
    assert DENIED in reply.text and "ordered DESK" in reply.text


async def test_new_input_closes_each_kind_of_gate(served, model, shop, gated_orders):
    model.play([Call("order", sku="LAMP"), "Fine."])
    remote = served(gated_orders)
    assert (await remote.ask("Never mind", after=await remote.ask("Order"))).text == "Fine."
    assert (model.requests[-1].texts("tool"), shop.ran) == ([DENIED], [])


async def test_a_breakpoint_before_a_plain_node_is_an_approval(served, shop):
    def publish(state):
        return say(shop.order("POST"))(state)

    remote = served(line_of(say("Draft"), publish, interrupt_before=["step1"]))
    reply = await remote.ask("Write")
    assert [request.tool for request in reply.requests] == ["step1"]
    with pytest.raises(RemoteAgentError, match="step1 did not run") as refusal:
        await remote.ask("no", after=reply)
    assert (refusal.value.state, shop.ran) == (State.REJECTED, [])
    assert (await remote.ask("yes", after=await remote.ask("Write"))).text == "ordered POST"


async def test_a_breakpoint_after_the_last_node_is_no_pause(served):
    reply = await served(line_of(say("Done."), interrupt_after=["step0"])).ask("Go")
    assert (reply.state, reply.text) == (State.COMPLETED, "Done.")


async def test_an_answer_does_not_open_a_breakpoint_in_another_branch(served, shop):
    graph = StateGraph(MessagesState)
    graph.add_node("quiet", lambda state: None)
    graph.add_node("ask", lambda state: say(interrupt("Colour?"))(state))
    graph.add_node("sub", line_of(lambda s: say(shop.order("X"))(s), interrupt_before=["step0"]))
    for name in graph.nodes:
        graph.add_edge(START, name)
    reply = await served(graph.compile()).ask("Go")
    assert [type(request) for request in reply.requests] == [Question, Approval]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
async def test_only_allowed_decisions_are_sent(served, model, llm, shop, mode):
    gates = {
        "count": {"allowed_decisions": ["respond"]},
        "order": {"allowed_decisions": ["approve", "edit"]},
    }
    remote = served(gated(llm, [shop.count, shop.order], gates, mode))
    model.play([Call("count", sku="Which one?"), Call("order", sku="LAMP"), "Still here."])
    question = await remote.ask("Go")
    assert question.text == "Which one?"
    approval = await remote.ask("The lamp", after=question)
    with pytest.raises(RemoteAgentError, match="order did not run") as refusal:
        await remote.ask("no", after=approval)
    assert (await remote.ask("Hello?", after=refusal.value.reply)).text == "Still here."
    assert model.requests[-1].texts("tool")[0] == "The lamp"
    assert shop.ran == []


@pytest.mark.parametrize(
    ("typed", "goes_ahead"),
    [("no", False), (" No. ", False), ("No, stop", False), ("yes", True), ("Nottingham", True)],
)
async def test_a_typed_no_to_a_bare_interrupt_is_false_and_still_text(
    served, shop, typed, goes_ahead
):
    def confirm(state):
        answer = interrupt("Order?")
        interrupt("Anything else?")  # The first answer now comes from the checkpoint.
        if answer:
            shop.order("LAMP")
        return say(answer)(state)

    remote = served(line_of(confirm))
    reply = await remote.ask("Go")
    for text in [typed, "Nothing"]:
        reply = await remote.ask(text, after=reply)
    assert (reply.text.strip(), bool(shop.ran)) == (typed.strip(), goes_ahead)


async def test_a_typed_no_reaches_a_model_and_a_caller_as_text(served, model, llm):
    model.play([Call("ask_user", question="Urgent?"), results])
    for agent in [create_agent(llm, [ask_user]), entrypoint()(ask_user)]:
        remote = served(agent)
        assert (await remote.ask("No.", after=await remote.ask("Ship"))).text == "No."


async def test_a_response_schema_is_checked_before_the_graph_sees_the_answer(served):
    def ask(state):
        return say(f"{interrupt({'need': 'amount'}, response_schema=int) + 1}")(state)

    remote = served(line_of(ask))
    reply = await remote.ask("Go")
    assert reply.text == '{"need":"amount"}'
    with pytest.raises(RemoteAgentError, match="schema"):
        await remote.ask("many", after=reply)
    assert (await remote.ask("41", after=reply)).text == "42"


@pytest.mark.parametrize("nested", [False, True])
async def test_calls_of_one_tool_node_run_once_with_their_own_answers(
    served, model, llm, shop, nested
):
    skus = ["A", "B", "C"]
    model.play([[Call("count", sku="A"), *(Call("ship", sku=sku) for sku in skus)], results])
    agent = hand_built(llm, [shop.count, shop.ship])
    remote = served(line_of(agent) if nested else agent)
    reply = await decide(remote, await remote.ask("Ship"), "A", "C")
    assert reply.text == "41 of A | shipped A | kept B | shipped C"
    assert sorted(shop.ran) == ["count A", "ship A", "ship C"]


@pytest.mark.parametrize("build", [create_agent, hand_built])
@pytest.mark.parametrize("nested", [False, True])
async def test_new_input_keeps_the_results_beside_a_pause(served, model, llm, shop, build, nested):
    model.play([[Call("count", sku="A"), Call("ship", sku="A")], "Fine."])
    agent = build(llm, [shop.count, shop.ship])
    remote = served(line_of(agent) if nested else agent)
    await remote.ask("Never mind", after=await remote.ask("Ship"))
    assert model.requests[-1].texts("tool") == ["41 of A", DENIED]
    assert model.requests[-1].texts("user") == ["Ship", "Never mind"]
    assert shop.ran == ["count A"]


@pytest.mark.parametrize("shares_history", [True, False])
async def test_new_input_keeps_what_an_agent_inside_a_node_has_done(
    served, model, llm, shop, shares_history
):
    inner = gated(llm, [shop.order], {"order": True})
    model.play([Call("order", sku="A"), Call("order", sku="B"), "Fine."])
    heard = []

    def delegate(state):
        heard[:] = [message.text for message in state["messages"] if message.type == "tool"]
        return inner.invoke(state if shares_history else {"messages": ["A private brief"]})

    remote = served(line_of(delegate))
    await remote.ask("Never mind", after=await remote.ask("yes", after=await remote.ask("Order")))
    assert heard == (["ordered A", DENIED] if shares_history else [])


async def test_a_hand_built_tool_node_still_injects_state_and_follows_commands(served, model, llm):
    def hand_over(runtime: ToolRuntime) -> Command:
        """Pass the caller on."""
        *_, asked, called = runtime.state["messages"]
        result = ToolMessage(f"Passed on: {asked.text}", tool_call_id=runtime.tool_call_id)
        return Command(graph=Command.PARENT, goto="sales", update={"messages": [called, result]})

    graph = StateGraph(MessagesState).add_node("desk", hand_built(llm, [hand_over]))
    graph.add_node("sales", create_agent(llm)).add_edge(START, "desk")
    model.play([Call("hand_over"), results])
    assert (await served(graph.compile()).ask("Buy")).text == "Passed on: Buy"


async def test_an_error_in_a_hand_built_tool_node_fails_only_its_turn(served, model, llm):
    def explode() -> str:
        """Fail."""
        raise OSError("password=hunter2")

    model.play([Call("explode"), "Still here."])
    remote = served(hand_built(llm, [explode]))
    with pytest.raises(RemoteAgentError) as failure:
        await remote.ask("Go")
    assert (await remote.ask("Hi", after=failure.value.reply)).text == "Still here."
    assert "hunter2" not in model.requests[-1].transcript


async def test_a_finished_sub_agent_does_not_run_again_after_a_later_pause(
    served, model, llm, shop
):
    delegate = as_tool(gated(llm, [shop.order], {"order": True}))

    async def fulfil(sku: str) -> str:
        """Order, then ship."""
        return f"{await delegate(sku)} {shop.ship(sku)}"

    model.play([Call("fulfil", sku="A"), Call("order", sku="A"), "Ordered.", results])
    remote = served(create_agent(llm, [fulfil]))
    assert (await decide(remote, await remote.ask("Go"), "A")).text == "Ordered. shipped A"
    assert shop.ran == ["order A", "ship A"]


# State


def extend(items, batches):
    return [*items, *(item for batch in batches for item in batch)]


class DeltaChat(TypedDict):
    messages: Annotated[list, DeltaChannel(extend, snapshot_frequency=5)]


class TranscriptChat(TypedDict):
    messages: Annotated[list, TranscriptChannel(list)]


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


# remote_tool under LangGraph's own runner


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
