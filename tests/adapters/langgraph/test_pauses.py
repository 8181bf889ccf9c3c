import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from any2a import (
    Approval,
    Question,
    RemoteAgentError,
    State,
)
from any2a.adapter import DENIED
from any2a.testing import Call
from tests.adapters.langgraph.helpers import (
    as_tool,
    decide,
    gated,
    hand_built,
    line_of,
    results,
    say,
)
from tests.frameworks.langgraph import ask_user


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


async def test_a_gates_own_description_is_the_reason(served, model, llm, shop):
    gates = {"order": {"allowed_decisions": ["approve"], "description": "It costs."}, "count": True}
    model.play([[Call("order", sku="A"), Call("count", sku="A")]])
    reply = await served(gated(llm, [shop.order, shop.count], gates)).ask("Go")
    assert [request.reason for request in reply.requests] == ["It costs.", ""]
