"""Workflows and orchestrations, each built anew for every turn."""

import json
import pickle
from dataclasses import dataclass
from datetime import date
from typing import Any, Never

import pytest
from agent_framework import (
    AgentExecutor,
    ContextProvider,
    Executor,
    Message,
    SubWorkflowRequestMessage,
    WorkflowAgent,
    WorkflowBuilder,
    WorkflowContext,
    WorkflowExecutor,
    executor,
    handler,
    response_handler,
)
from agent_framework.orchestrations import (
    ConcurrentBuilder,
    GroupChatBuilder,
    HandoffBuilder,
    MagenticBuilder,
    SequentialBuilder,
)
from pydantic import BaseModel

from any2a import Factory, RemoteAgentError, State, to_a2a
from any2a.testing import Call, Fail
from any2a.testing.contract.stage import repeat_results
from any2a_agent_framework import remote_tool
from any2a_agent_framework.checkpoints import from_json, to_json

LAMP = Call("place_order", sku="LAMP")


class Order(BaseModel):
    sku: str
    quantity: int


@dataclass(frozen=True)
class Review:
    order: Order
    due: date


@pytest.fixture(autouse=True)
def no_pickle_is_loaded(monkeypatch):
    monkeypatch.delattr(pickle, "loads")
    monkeypatch.delattr("agent_framework._workflows._checkpoint_encoding._RestrictedUnpickler")


def in_sequence(*agents):
    return Factory(lambda: SequentialBuilder(participants=agents).build())


def test_a_workflow_needs_a_factory_that_builds_it(make, host):
    workflow = SequentialBuilder(participants=[make()]).build()

    for shared in (workflow, workflow.as_agent()):
        with pytest.raises(TypeError, match="Factory"):
            to_a2a(shared)
    with pytest.raises(RemoteAgentError):
        host(Factory(lambda: workflow)).ask_sync("Hi.")


@pytest.mark.parametrize("part", ["executor", "workflow", "participant", "tool"])
def test_a_part_that_holds_a_conversation_is_built_in_the_factory(model, make, host, part):
    def inner():
        return SequentialBuilder(participants=[make()]).build()

    def build_part():
        if part == "executor":
            return AgentExecutor(make())
        if part == "workflow":
            return WorkflowExecutor(inner(), id="inner", allow_direct_output=True)
        agent = inner().as_agent(name="team")
        return agent.as_tool() if part == "tool" else agent

    def around(built):
        if part == "tool":
            return make(built)
        return WorkflowBuilder(start_executor=built, name="outer").build()

    def respond(request):
        return Call("team", task=request.prompt) if request.tools and not request.results else "Hi."

    model.play(respond)
    shared = build_part()
    remote = host(Factory(lambda: around(shared)), debug=True)
    with pytest.raises(RemoteAgentError, match="Factory"):
        remote.ask_sync("Hello.")

    remote = host(Factory(lambda: around(build_part())), debug=True)
    for name in ("Ada", "Ben"):
        remote.ask_sync(f"I am {name}.")
    assert not any("Ada" in r.transcript and "Ben" in r.transcript for r in model.requests)


def test_a_workflow_that_is_a_tool_needs_a_factory(make):
    team = SequentialBuilder(participants=[make()]).build().as_agent(name="team")

    with pytest.raises(TypeError, match="Factory"):
        to_a2a(make(team.as_tool()))


def test_a_sequence_remembers_each_caller_apart(model, make, host):
    model.play(lambda request: f"Draft {len(model.requests)}")
    remote = host(in_sequence(make(name="writer"), make(name="editor")), usage=True)

    first = remote.ask_sync("I am Ada.")
    remote.ask_sync("I am Ben.")
    remote.ask_sync("Who am I?", after=first)

    assert (first.text, first.usage.requests) == ("Draft 2", 2)
    assert model.requests[2].texts("user") == ["I am Ben."]
    assert model.requests[-1].texts("user") == ["I am Ada.", "Who am I?"]


@pytest.mark.parametrize(("answer", "ordered"), [("yes", ["LAMP"]), ("no", [])])
def test_a_members_approval_resumes_where_it_paused(
    model, make, host, place_order, orders, answer, ordered
):
    model.play(["Plan.", LAMP, "Settled.", "Summary."])
    agents = make(name="planner"), make(place_order, name="buyer"), make(name="writer")
    remote = host(in_sequence(*agents))

    waiting = remote.ask_sync("Restock.")
    assert [request.tool for request in waiting.requests] == ["place_order"] and not orders
    done = remote.ask_sync(answer, after=waiting)

    assert (done.text, orders) == ("Summary.", ordered)
    assert model.requests[-1].texts("user") == ["Restock."]
    assert {"Plan.", "Settled."} <= set(model.requests[-1].texts("assistant"))


def test_new_input_disarms_a_members_call(model, make, host, place_order, orders):
    model.play([LAMP, "At six.", "Yes to what?"])
    remote = host(in_sequence(make(place_order)))

    moved_on = remote.ask_sync("When do you close?", after=remote.ask_sync("Order."))

    assert (remote.ask_sync("yes", after=moved_on).text, orders) == ("Yes to what?", [])


def test_a_member_remembers_its_tool_after_a_failure(model, make, host, place_order, orders):
    model.play([LAMP, Fail(), "It went through."])
    remote = host(in_sequence(make(place_order)))
    waiting = remote.ask_sync("Order.")

    with pytest.raises(RemoteAgentError) as failure:
        remote.ask_sync("yes", after=waiting)
    remote.ask_sync("Well?", after=failure.value.reply)

    assert (model.requests[-1].texts("tool"), orders) == (["ordered LAMP"], ["LAMP"])


def test_a_remote_approval_climbs_through_a_member(model, make, host, place_order, orders):
    clerk = host(make(place_order))
    model.play([Call("clerk", message="Order."), LAMP, repeat_results, repeat_results])
    remote = host(in_sequence(make(remote_tool(clerk), name="desk")))

    done = remote.ask_sync("yes", after=remote.ask_sync("Order."))

    assert "ordered LAMP" in done.text and orders == ["LAMP"]


def test_concurrent_members_pause_together_and_all_answer(model, make, host, place_order, orders):
    model.play(lambda request: repeat_results(request) or LAMP)
    agents = [make(place_order, name=name) for name in ("north", "south")]
    remote = host(Factory(lambda: ConcurrentBuilder(participants=agents).build()))

    waiting = remote.ask_sync("Order.")
    first, second = waiting.requests
    done = remote.ask_sync(answers={first.id: True, second.id: False}, after=waiting)

    assert orders == ["LAMP"] and "ordered LAMP" in done.text and "not approve" in done.text


def test_a_handoff_answers_and_goes_on_with_its_last_speaker(model, make, host, place_order):
    each_call = {"require_per_service_call_history_persistence": True}
    triage = make(name="triage", **each_call)
    sales = make(place_order, name="sales", instructions="You sell.", **each_call)

    def build():
        return HandoffBuilder(participants=[triage, sales]).with_start_agent(triage).build()

    back = Call("handoff_to_triage")
    model.play([Call("handoff_to_sales"), "Which?", LAMP, "Ordered.", back, "Anything else?"])
    remote = host(Factory(build))

    first = remote.ask_sync("I want to buy.")
    done = remote.ask_sync("yes", after=remote.ask_sync("A lamp.", after=first))
    assert "You sell." in model.requests[-1].transcript
    last = remote.ask_sync("That is all.", after=done)

    assert (first.state, first.text) == (State.COMPLETED, "Which?")
    assert (done.text, last.text) == ("Ordered.", "Anything else?")


async def test_a_group_chat_as_an_agent_has_its_name_and_a_second_turn(model, make, host):
    def build():
        return GroupChatBuilder(
            participants=[make(name="pro"), make(name="con")],
            selection_func=lambda state: ["pro", "con"][state.current_round % 2],
            termination_condition=lambda messages: messages[-1].text == "No.",
        ).build()

    model.play(["Yes.", "No."] * 2)
    remote = host(Factory(lambda: build().as_agent(name="debate")))

    second = await remote.ask("And now?", after=await remote.ask("Shall we?"))

    assert second.text == "No." and (await remote.card()).name == "debate"


def test_a_group_chat_that_ends_before_anyone_speaks_gives_its_notice(make, host):
    chat = {"selection_func": lambda _: "clerk", "termination_condition": lambda _: True}
    remote = host(Factory(lambda: GroupChatBuilder(participants=[make()], **chat).build()))

    assert "termination condition" in remote.ask_sync("Shall we?").text


async def test_a_workflow_as_an_agent_starts_with_the_conversation_so_far(host):
    @executor
    async def recall(messages: list[Message], ctx: WorkflowContext[Never, str]) -> None:
        await ctx.yield_output(" ".join(f"{each.role}({each.text})" for each in messages))

    def build():
        return WorkflowBuilder(start_executor=recall).build().as_agent(name="recall")

    remote, alone = host(Factory(build)), build()
    session, reply = alone.create_session(), None

    for text in ("One.", "Two.", "Three."):
        reply = await remote.ask(text, after=reply)
        assert reply.text == (await alone.run(text, session=session)).text
    assert "Two." in reply.text and (await remote.ask("New.")).text == "user(New.)"


def test_an_answer_that_is_data_is_part_of_that_conversation(host):
    @executor
    async def recall(messages: list[Message], ctx: WorkflowContext[Never, dict]) -> None:
        await ctx.yield_output({"heard": [each.text for each in messages]})

    remote = host(Factory(lambda: WorkflowBuilder(start_executor=recall).build().as_agent()))

    second = remote.ask_sync("Two.", after=remote.ask_sync("One."))

    assert second.data == {"heard": ["One.", '{"heard": ["One."]}', "Two."]}


@pytest.mark.parametrize(
    ("kind", "as_agent"),
    [(kind, False) for kind in (str | Order, list[Message] | str, Any, object)]
    + [(list[Message | str], True), (list, True)],
)
def test_a_start_executor_takes_text_however_its_type_is_written(host, kind, as_agent):
    @executor
    async def echo(given: kind, ctx: WorkflowContext[Never, str]) -> None:
        await ctx.yield_output(given if isinstance(given, str) else given[-1].text)

    def build():
        workflow = WorkflowBuilder(start_executor=echo).build()
        return workflow.as_agent() if as_agent else workflow

    assert host(Factory(build)).ask_sync("Hi.").text == "Hi."


def test_agents_that_remember_are_not_given_the_conversation_again(model, make, host):
    agent = make()
    remote = host(Factory(lambda: SequentialBuilder(participants=[agent]).build().as_agent()))

    remote.ask_sync("Two.", after=remote.ask_sync("One."))

    assert model.requests[-1].texts("user") == ["One.", "Two."]


def test_the_providers_of_a_workflow_as_an_agent_are_not_silently_left_out(make, host):
    def build():
        workflow = SequentialBuilder(participants=[make()]).build()
        return WorkflowAgent(workflow, context_providers=[ContextProvider("notes")])

    with pytest.raises(TypeError, match="context providers"):
        host(Factory(build))


def test_a_review_takes_changes_and_then_a_yes(model, make, host):
    model.play(["Long draft.", "Short draft."])
    builder = SequentialBuilder(participants=[make()])
    remote = host(Factory(lambda: builder.with_request_info().build()))

    first = remote.ask_sync("Write.")
    second = remote.ask_sync("Shorter.", after=first)

    assert "Long draft." in first.text and model.requests[-1].prompt == "Shorter."
    assert remote.ask_sync("Yes", after=second).text == "Short draft."


def ledger(*, satisfied):
    answers = {"is_request_satisfied": satisfied, "is_progress_being_made": True}
    answers |= {"is_in_loop": False, "next_speaker": "clerk", "instruction_or_question": "Go."}
    return json.dumps({key: {"reason": "So.", "answer": value} for key, value in answers.items()})


def test_magentic_has_its_plan_reviewed_and_takes_a_second_task(model, make, host):
    model.play(["Facts.", "The plan.", ledger(satisfied=True), "Done."] * 2)
    team = {"participants": [make()], "manager_agent": make(name="manager")}
    remote = host(Factory(lambda: MagenticBuilder(**team, enable_plan_review=True).build()))
    reply = None

    for task in ("Restock.", "Tidy up."):
        waiting = remote.ask_sync(task, after=reply)
        reply = remote.ask_sync("yes", after=waiting)
        assert "The plan." in waiting.text and reply.text == "Done."


def test_magentic_fails_when_it_reaches_its_limit(model, make, host):
    model.play(["Facts.", "The plan.", ledger(satisfied=False), "Halfway."])
    team = {"participants": [make()], "manager_agent": make(name="manager"), "max_round_count": 1}

    with pytest.raises(RemoteAgentError, match="maximum round count"):
        host(Factory(lambda: MagenticBuilder(**team).build())).ask_sync("Restock.")


class Inner(Executor):
    @handler
    async def relay(self, request: SubWorkflowRequestMessage, ctx: WorkflowContext) -> None:
        pass


class Desk(Inner):
    @handler
    async def order(self, order: Order, ctx: WorkflowContext[Never, str]) -> None:
        await ctx.yield_output(f"{order.quantity} of {order.sku}")

    @handler
    async def count(self, skus: list[str], ctx: WorkflowContext[Never, str]) -> None:
        await ctx.yield_output(f"{len(skus)} kinds")


def test_any_input_that_the_start_executor_handles_can_be_sent(host):
    remote = host(Factory(lambda: WorkflowBuilder(start_executor=Desk("desk")).build()))

    assert remote.ask_sync(data={"sku": "LAMP", "quantity": 2}).text == "2 of LAMP"
    assert remote.ask_sync('["LAMP", "DESK"]').text == "2 kinds"


def test_a_workflow_that_no_caller_can_start_is_refused(host):
    with pytest.raises(TypeError, match="no caller can send"):
        host(Factory(lambda: WorkflowBuilder(start_executor=Inner("inner")).build()))


class Checkout(Executor):
    @handler
    async def take(self, order: Order, ctx: WorkflowContext) -> None:
        await ctx.request_info(Review(order, date(2030, 1, 2)), bool)

    @response_handler
    async def decided(self, review: Review, yes: bool, ctx: WorkflowContext[Never, Order]) -> None:
        ctx.set_state("total", total := ctx.get_state("total", 0) + review.order.quantity * yes)
        await ctx.yield_output(Order(sku=review.order.sku, quantity=total))


def test_typed_input_a_yes_or_no_and_state_that_lasts(host):
    remote = host(Factory(lambda: WorkflowBuilder(start_executor=Checkout("checkout")).build()))
    lamps, reply = {"sku": "LAMP", "quantity": 2}, None

    for answer, total in [("yes", 2), ("no", 2), ("yes", 4)]:
        waiting = remote.ask_sync(data=lamps, after=reply)
        assert waiting.requests[0].arguments == {"order": lamps, "due": "2030-01-02"}
        reply = remote.ask_sync(answer, after=waiting)
        assert reply.data == {"sku": "LAMP", "quantity": total}
    with pytest.raises(RemoteAgentError, match="quantity"):
        remote.ask_sync("Two lamps.")


def test_a_pause_does_not_resume_in_another_graph(host):
    names = iter(["card", "old", "new"])
    remote = host(Factory(lambda: WorkflowBuilder(start_executor=Checkout(next(names))).build()))
    waiting = remote.ask_sync(data={"sku": "LAMP", "quantity": 2})

    with pytest.raises(RemoteAgentError, match="changed"):
        remote.ask_sync("yes", after=waiting)


def test_a_workflow_with_no_output_does_not_complete(host):
    @executor
    async def swallow(text: str, ctx: WorkflowContext) -> None:
        pass

    with pytest.raises(RemoteAgentError, match="no output"):
        host(Factory(lambda: WorkflowBuilder(start_executor=swallow).build())).ask_sync("Hi.")


def test_a_checkpoints_values_come_back_and_other_classes_do_not():
    review = Review(Order(sku="LAMP", quantity=2), date(2030, 1, 2))
    value = {1: (review, {"a"}), "class": [list[Message], str | None]}

    assert from_json(to_json(value)) == value
    with pytest.raises(TypeError, match="dataclasses"):
        to_json(object())
    with pytest.raises(TypeError, match="cannot hold"):
        from_json({"instance": "builtins:bytearray", "of": 1})
