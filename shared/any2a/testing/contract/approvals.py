"""A gated tool runs once on yes, and never otherwise."""

from contextlib import suppress
from typing import Any

from any2a.adapter import Approval
from any2a.client import RemoteAgentError, Reply, State
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.stage import Caller, Stage, repeat_results
from any2a.testing.contract.wire import (
    answer_of,
    message,
    requests_of,
    state_of,
    status_text,
    updates,
)
from any2a.testing.script import Call, Fail, Script

LAMPS = Call("place_order", sku="LAMP", quantity=2)
DESKS = Call("place_order", sku="DESK", quantity=1)


def start_gated(stage: Stage, script: Script) -> Caller:
    return stage.start(script, tools=[stage.shop.check_stock], gated_tools=[stage.shop.place_order])


def approvals_in(reply: Reply) -> dict[str, str]:
    """The id of each request to order, by the item."""
    assert reply.state == State.INPUT_REQUIRED
    requests = [request for request in reply.requests if isinstance(request, Approval)]
    assert requests == list(reply.requests), "An approval arrived as a question."
    assert {request.tool for request in requests} == {"place_order"}
    return {request.arguments["sku"]: request.id for request in requests}


class ApprovalTests:
    @needs("approvals")
    def test_an_approval_is_asked_once_with_its_tool_and_arguments(self, stage: Stage) -> None:
        agent = start_gated(stage, [["One moment. ", LAMPS]])

        statuses = updates(agent.stream("Order two lamps."), "statusUpdate")

        [pause] = [status for status in statuses if state_of(status) == "input-required"]
        [request] = requests_of(pause)
        assert (request["tool"], request["arguments"]) == ("place_order", LAMPS.arguments)
        assert 'place_order({"' in status_text(pause) and "LAMP" in status_text(pause)
        assert not stage.shop.orders

    @needs("approvals")
    def test_an_approval_shows_the_arguments_that_run(self, stage: Stage) -> None:
        ran: list[dict[str, Any]] = []

        def wipe(table: str, rows: int, backup: bool) -> str:
            """Delete rows."""
            ran.append({"table": table, "rows": rows, "backup": backup})
            return "Wiped."

        agent = stage.start([], gated_tools=[wipe])

        # Frameworks convert values to the declared types, and drop what the tool does not take.
        for call in (
            Call("wipe", table="orders", rows="20", backup="off"),
            Call("wipe", table="orders", rows=20, backup=False, dry_run=True),
        ):
            ran.clear()
            stage.model.play([call, "Done."])
            shown: list[Any] = []
            with suppress(RemoteAgentError):
                waiting = agent.ask("Tidy up.")
                if shown := list(waiting.requests):
                    agent.ask("yes", after=waiting)

            # It may also refuse such a call, before the approval or after it.
            assert ran in ([], [dict(request.arguments) for request in shown])

    @needs("confirming_tools")
    def test_a_tools_own_pause_goes_ahead_only_on_yes(self, stage: Stage) -> None:
        agent = stage.start(
            lambda request: "As you wish." if request.results else LAMPS,
            confirming_tools=[stage.shop.place_order],
        )

        for answer, orders in [("no", []), (" No. ", []), ("yes", [("LAMP", 2)])]:
            waiting = agent.ask("Order two lamps.")
            assert waiting.state == State.INPUT_REQUIRED and not stage.shop.orders

            assert agent.ask(answer, after=waiting).text == "As you wish."
            assert stage.shop.orders == orders

    @needs("approvals")
    def test_yes_as_people_type_it_runs_the_tool_once(self, stage: Stage) -> None:
        agent = start_gated(stage, lambda request: repeat_results(request) or LAMPS)

        for count, yes in enumerate(["yes", "  YES. "], start=1):
            waiting = agent.ask("Order two lamps.")
            done = agent.ask(yes, after=waiting)

            assert "Ordered 2 of LAMP" in done.text and done.task_id == waiting.task_id
            assert stage.shop.orders == [("LAMP", 2)] * count
            assert stage.seen.texts("user") == ["Order two lamps."]

    @needs("approvals")
    def test_no_as_people_type_it_never_runs_the_tool(self, stage: Stage) -> None:
        agent = start_gated(stage, lambda request: "As you wish." if request.results else LAMPS)

        for no in ["no", " No. "]:
            done = agent.ask(no, after=agent.ask("Order two lamps."))

            assert (done.state, done.text) == (State.COMPLETED, "As you wish.")
            assert stage.seen.results[0].strip()
            assert not stage.shop.orders

    @needs("approvals")
    def test_several_approvals_are_answered_each_by_itself(self, stage: Stage) -> None:
        agent = start_gated(stage, [[LAMPS, DESKS], repeat_results])
        waiting = agent.ask("Order lamps and a desk.")
        ids = approvals_in(waiting)

        done = agent.ask(answers={ids["LAMP"]: False, ids["DESK"]: True}, after=waiting)

        assert stage.shop.orders == [("DESK", 1)]
        assert "Ordered 1 of DESK" in done.text and len(stage.seen.results) == 2

    @needs("approvals")
    def test_one_yes_answers_several_approvals(self, stage: Stage) -> None:
        agent = start_gated(stage, [[LAMPS, DESKS], "Both ordered."])

        done = agent.ask("yes", after=agent.ask("Order lamps and a desk."))

        assert done.text == "Both ordered."
        assert sorted(stage.shop.orders) == [("DESK", 1), ("LAMP", 2)]

    @needs("approvals")
    def test_the_same_call_again_needs_its_own_approval(self, stage: Stage) -> None:
        agent = start_gated(stage, [LAMPS, LAMPS, "Just the once, then."])
        first = agent.ask("Order two lamps, twice.")

        second = agent.ask("yes", after=first)
        assert approvals_in(second)["LAMP"] != approvals_in(first)["LAMP"]
        done = agent.ask("no", after=second)

        assert done.text == "Just the once, then."
        assert stage.shop.orders == [("LAMP", 2)]

    @needs("approvals")
    def test_a_free_tool_beside_a_gated_one_runs_once(self, stage: Stage) -> None:
        agent = start_gated(stage, [[Call("check_stock", sku="DESK"), LAMPS], repeat_results])
        waiting = agent.ask("Count desks and order lamps.")
        assert list(approvals_in(waiting)) == ["LAMP"]

        done = agent.ask("yes", after=waiting)

        assert "41 of DESK" in done.text and "Ordered 2 of LAMP" in done.text
        assert (stage.shop.checked, stage.shop.orders) == (["DESK"], [("LAMP", 2)])

    @needs("approvals")
    def test_other_text_denies_and_is_the_next_message(self, stage: Stage) -> None:
        agent = start_gated(stage, [LAMPS, "Desks it is.", "Yes to what?"])

        moved_on = agent.ask("Yes, but make it desks.", after=agent.ask("Order two lamps."))
        assert stage.seen.prompt == "Yes, but make it desks."
        late = agent.ask("yes", after=moved_on)

        assert (moved_on.text, late.text) == ("Desks it is.", "Yes to what?")
        assert not stage.shop.orders

    @needs("approvals")
    def test_a_faulty_answer_leaves_the_task_waiting(self, stage: Stage) -> None:
        agent = start_gated(stage, [LAMPS, [LAMPS, DESKS], "Both ordered."])
        denied = agent.ask("Order two lamps.")
        waiting = agent.ask("no", after=denied)
        old = approvals_in(denied)["LAMP"]
        lamp, desk = approvals_in(waiting)["LAMP"], approvals_in(waiting)["DESK"]
        ids = {"taskId": waiting.task_id, "contextId": waiting.context_id}

        for answers in [
            {old: True, desk: True},
            {lamp: True, desk: True, "unknown": True},
            {lamp: True},
            {lamp: True, desk: {"sure": 1}},
            [True, True],
        ]:
            agent.call("SendMessage", message=message({"data": {"answers": answers}}, **ids))

            assert state_of(agent.get(waiting.task_id)) == "input-required"
            assert not stage.shop.orders

        assert agent.ask(answers={lamp: True, desk: True}, after=waiting).text == "Both ordered."
        assert sorted(stage.shop.orders) == [("DESK", 1), ("LAMP", 2)]

    @needs("approvals")
    def test_a_message_that_names_no_task_never_approves(self, stage: Stage) -> None:
        agent = start_gated(stage, [LAMPS, "We close at six."])
        waiting = agent.send("Order two lamps.")
        context = waiting["contextId"]

        refusal = agent.call("SendMessage", message=message("yes", contextId=context))
        other = agent.send("When do you close?", contextId=context)

        assert waiting["id"] in str(refusal)
        assert answer_of(other) == "We close at six."
        assert state_of(agent.get(waiting["id"])) == "canceled"
        assert not stage.shop.orders

    @needs("approvals")
    def test_an_approval_is_spent_even_if_the_model_then_fails(self, stage: Stage) -> None:
        agent = start_gated(stage, [LAMPS, Fail(), "It went through."])
        waiting = agent.send("Order two lamps.")

        failed = agent.send("yes", taskId=waiting["id"], contextId=waiting["contextId"])
        later = agent.send("yes", contextId=waiting["contextId"])

        assert (state_of(failed), answer_of(later)) == ("failed", "It went through.")
        assert "Ordered 2 of LAMP" in stage.seen.transcript
        assert stage.shop.orders == [("LAMP", 2)]

    @needs("approvals")
    def test_an_approval_is_spent_even_if_the_tool_fails(self, stage: Stage) -> None:
        attempts = []

        async def pay() -> str:
            """Pay the supplier."""
            attempts.append(1)
            raise ConnectionError("The bank hung up.")

        agent = stage.start([Call("pay"), *["Check with the bank."] * 2], gated_tools=[pay])
        waiting = agent.send("Pay.")

        failed = agent.send("yes", taskId=waiting["id"], contextId=waiting["contextId"])
        later = agent.send("yes", contextId=waiting["contextId"])

        assert state_of(failed) == stage.state_after_tool_error
        assert answer_of(later) == "Check with the bank."
        assert attempts == [1]
