"""A turn that goes wrong ends in the right state, tells no secrets, and spoils nothing."""

import json
import sys

import pytest

from any2a.adapter import File, Rejected
from any2a.adapter.turn import current_turn
from any2a.client import RemoteAgentError, State
from any2a.testing.contract.stage import Stage, repeat_results
from any2a.testing.contract.wire import answer_of, state_of, status_text
from any2a.testing.script import Call, Fail, Response, Script

_SECRET = "password=hunter2"


class FailureTests:
    @pytest.mark.parametrize(
        "failure",
        [Fail(500, _SECRET), ["Half an ans", Fail(500, _SECRET)]],
        ids=["at_once", "mid_answer"],
    )
    def test_a_model_error_fails_the_task_and_no_more(
        self, stage: Stage, failure: Response
    ) -> None:
        agent = stage.start(["Hello, Ada.", failure, "Ada."])
        context = agent.send("I am Ada.")["contextId"]

        failed = agent.send("Any lamps?", contextId=context)
        later = agent.send("Who am I?", contextId=context)

        assert state_of(failed) == "failed"
        assert status_text(failed) and "hunter2" not in json.dumps(failed)
        assert answer_of(later) == "Ada."
        assert "I am Ada." in stage.seen.transcript and "hunter2" not in stage.seen.transcript

    def test_a_tool_error_fails_the_task_and_no_more(self, stage: Stage) -> None:
        """With `tool_errors = "model"`, the model is told and answers instead."""
        attempts = []

        def connect() -> str:
            """Reach the database."""
            attempts.append(1)
            raise RuntimeError(_SECRET)

        agent = stage.start([Call("connect"), "It is down."], tools=[connect])

        events = list(agent.stream("Connect."))

        assert state_of(events[-1]["statusUpdate"]) == stage.state_after_tool_error
        assert "hunter2" not in json.dumps(events)
        # A model that was shown the error could repeat it to the caller.
        unseen = "hunter2" if stage.tool_errors == "fail" else None
        stage.goes_on(agent, events[0]["task"]["contextId"], without=unseen)
        assert attempts == [1]

    def test_a_tool_that_exits_ends_only_its_task(self, stage: Stage) -> None:
        def report() -> str:
            """Run the report."""
            sys.exit(2)

        async def audit() -> str:
            """Run the audit."""
            sys.exit(2)

        agent = stage.start([], tools=[report, audit])

        for tool in ("report", "audit"):
            stage.model.play([Call(tool), "It would not run."])
            task = agent.send("Run it.")

            assert state_of(task) in ("failed", stage.state_after_tool_error)
            stage.goes_on(agent, task["contextId"])

    def test_what_a_tool_did_before_a_failure_is_remembered(self, stage: Stage) -> None:
        script: Script = [Call("place_order", sku="LAMP", quantity=2), Fail(), "Yes."]
        agent = stage.start(script, tools=[stage.shop.place_order])

        failed = agent.send("Order two lamps.")
        later = agent.send("Did that work?", contextId=failed["contextId"])

        assert (state_of(failed), answer_of(later)) == ("failed", "Yes.")
        assert stage.seen.transcript.count("Ordered 2 of LAMP") == 1
        assert stage.shop.orders == [("LAMP", 2)]

    def test_input_that_the_model_refuses_is_dropped(self, stage: Stage) -> None:
        agent = stage.start(
            lambda request: Fail(400) if "poison" in request.transcript else "Fine."
        )
        first = agent.ask("I am Ada.")

        with pytest.raises(RemoteAgentError):
            agent.ask("Here is poison.", after=first)

        assert agent.ask("Who am I?", after=first).text == "Fine."
        assert stage.seen.texts("user") == ["I am Ada.", "Who am I?"]

    def test_a_tool_can_reject_the_task(self, stage: Stage) -> None:
        def refund() -> str:
            """Give money back."""
            raise Rejected("Refunds are made at the till.")

        agent = stage.start([Call("refund"), "Goodbye."], tools=[refund])

        rejected = agent.send("I want my money back.")
        later = agent.send("Fine.", contextId=rejected["contextId"])

        assert state_of(rejected) == "rejected"
        assert "Refunds are made at the till." in status_text(rejected)
        assert answer_of(later) == "Goodbye."

    def test_a_tool_can_ask_the_caller_to_sign_in(self, stage: Stage) -> None:
        script: Script = [Call("balance"), Call("balance"), repeat_results]
        agent = stage.start(script, tools=[stage.shop.balance])

        waiting = agent.ask("What is my balance?")
        stage.shop.signed_in = True
        done = agent.ask("Done.", after=waiting)

        assert waiting.state == State.AUTH_REQUIRED and "Sign in at the kiosk." in waiting.text
        assert "120 euros" in done.text and done.task_id == waiting.task_id
        resumed = stage.model.requests[1].transcript
        assert "What is my balance?" in resumed and "sign" in resumed.lower()

    def test_a_file_made_before_a_sign_in_arrives_once(self, stage: Stage) -> None:
        def export() -> str:
            """Export the orders."""
            current_turn().attach(File("orders.csv", b"lamp"))
            return "It is attached."

        script: Script = [Call("export"), Call("balance"), "Here it is."]
        agent = stage.start(script, tools=[export, stage.shop.balance])

        done = agent.ask("Done.", after=agent.ask("Export my orders."))

        assert [file.content for file in done.files] == [b"lamp"]
