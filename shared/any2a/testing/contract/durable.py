"""A durable turn goes on in the next server, and no tool runs twice."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from threading import Event, Timer
from typing import Any

import pytest

from any2a._limits import Limits
from any2a.adapter import Approval, File, Rejected, Turn, current_turn
from any2a.adapter.factory import Factory
from any2a.auth import Tokens
from any2a.testing.contract.approvals import DESKS, LAMPS
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.questions import ask_user
from any2a.testing.contract.stage import Owner, Stage, calls_with_results, repeat_results
from any2a.testing.contract.wire import PATIENCE, answer_of, state_of
from any2a.testing.request import ModelRequest
from any2a.testing.script import Call, Hold, Response

_ALICE = Tokens({"first": "alice", "second": "alice"})


def _serve(stage: Stage, folder: Path, agent: object, drain: float = 0, **options: Any) -> Owner:
    """Serve on the folder's store. By default, stopping it waits for no step to end."""
    store, limits = f"sqlite:///{folder / 'agents.db'}", Limits(drain_seconds=drain)
    return stage.serve(agent, store=store, limits=limits, durable=True, **options)


def _deploy(stage: Stage, folder: Path, **spec: Any) -> Owner:
    return _serve(stage, folder, stage.build(**spec))


def _stop_during_a_step(server: Owner, end_step: Callable[[], None]) -> None:
    # A server that is too slow to begin draining finishes the turn itself, to the same result.
    Timer(0.6, end_step).start()
    server.stop()


class _Bank:
    """Its tool never ends."""

    def __init__(self) -> None:
        self.payments = 0
        self.reached = Event()

        async def pay() -> str:
            """Pay the supplier."""
            self.payments += 1
            self.reached.set()
            await asyncio.Event().wait()
            return "Paid"

        self.pay = pay


class DurableTests:
    def test_durable_is_refused_at_start_up_just_where_it_is_a_gap(
        self, stage: Stage, tmp_path: Path
    ) -> None:
        stage.model.play(["Hello."])

        if "durable" in stage.gaps:
            with pytest.raises((TypeError, ValueError), match="durable"):
                _deploy(stage, tmp_path)
        else:
            assert _deploy(stage, tmp_path).ask("Hi.").text == "Hello."

    @needs("durable")
    def test_a_turn_stopped_in_its_first_request_starts_again(
        self, stage: Stage, tmp_path: Path
    ) -> None:
        hold = Hold()
        stage.model.play(["Hello, Ada.", ["Half an ans", hold], "Ada."])
        old = _deploy(stage, tmp_path)
        task = old.begin("Who am I?", contextId=old.send("I am Ada.")["contextId"])
        assert hold.reached.wait(PATIENCE)
        old.stop()

        done = _deploy(stage, tmp_path).wait_for(task["id"], "completed")

        assert answer_of(done) == "Ada."
        assert stage.seen.texts("user") == ["I am Ada.", "Who am I?"]

    @needs("durable")
    def test_a_finished_tool_does_not_run_again(self, stage: Stage, tmp_path: Path) -> None:
        hold = Hold()
        stage.model.play([LAMPS, [hold], DESKS, "Both ordered."])
        old = _deploy(stage, tmp_path, tools=[stage.shop.place_order])
        task = old.begin("Restock.")
        assert hold.reached.wait(PATIENCE)
        old.stop()

        new = _deploy(stage, tmp_path, tools=[stage.shop.place_order])

        assert answer_of(new.wait_for(task["id"], "completed")) == "Both ordered."
        assert stage.shop.orders == [("LAMP", 2), ("DESK", 1)]
        assert stage.seen.texts("user") == ["Restock."]
        assert stage.seen.transcript.count("Ordered 2 of LAMP") == 1
        stage.goes_on(new, task["contextId"])

    @needs("durable")
    def test_a_running_tool_is_not_repeated_and_the_model_is_told(
        self, stage: Stage, tmp_path: Path
    ) -> None:
        bank = _Bank()
        tools = [stage.shop.place_order, bank.pay]
        stage.model.play([LAMPS, Call("pay"), "Check with the bank."])
        old = _deploy(stage, tmp_path, tools=tools)
        task = old.begin("Order and pay.")
        assert bank.reached.wait(PATIENCE)
        old.stop()

        done = _deploy(stage, tmp_path, tools=tools).wait_for(task["id"], "completed")

        assert answer_of(done) == "Check with the bank."
        assert (stage.shop.orders, bank.payments) == ([("LAMP", 2)], 1)
        (_, ordered), (_, paid) = calls_with_results(stage.seen)
        assert "Ordered 2 of LAMP" in ordered and "may or may not" in paid

    @needs("durable", "approvals")
    def test_an_approval_is_not_spent_twice_nor_lent_to_the_next_call(
        self, stage: Stage, tmp_path: Path
    ) -> None:
        bank = _Bank()
        stage.model.play([Call("pay"), Call("pay")])
        old = _deploy(stage, tmp_path, gated_tools=[bank.pay])
        task = old.send("Pay.")
        assert state_of(task) == "input-required"
        old.begin("yes", taskId=task["id"], contextId=task["contextId"])
        assert bank.reached.wait(PATIENCE)
        old.stop()

        _deploy(stage, tmp_path, gated_tools=[bank.pay]).wait_for(task["id"], "input-required")

        assert bank.payments == 1 and "may or may not" in stage.seen.results[0]

    @needs("durable")
    def test_a_tool_that_rejects_during_a_handover_still_rejects(
        self, stage: Stage, tmp_path: Path
    ) -> None:
        started, may_finish = Event(), Event()

        def refund() -> str:
            """Refund the order."""
            started.set()
            may_finish.wait(PATIENCE)
            raise Rejected("No refunds.")

        stage.model.play([Call("refund"), "Refunded."])
        old = _serve(stage, tmp_path, stage.build(tools=[refund]), drain=PATIENCE)
        task = old.begin("Refund me.")
        assert started.wait(PATIENCE)
        _stop_during_a_step(old, may_finish.set)

        _deploy(stage, tmp_path, tools=[refund]).wait_for(task["id"], "rejected")

    @needs("durable", "questions")
    def test_a_question_beside_a_call_that_had_not_started_gets_its_answer(
        self, stage: Stage, tmp_path: Path
    ) -> None:
        hold = Hold()

        def ask_until_answered(seen: ModelRequest) -> Response:
            if "To Lyon." in seen.transcript:
                return "Shipped."
            ask = ask_user(seen, "Where to?")
            return ask if seen.results else [hold, ask, Call("check_stock", sku="LAMP")]

        stage.model.play(ask_until_answered)
        spec: dict[str, Any] = {"asks": True, "tools": [stage.shop.check_stock]}
        old = _serve(stage, tmp_path, stage.build(**spec), drain=PATIENCE)
        task = old.begin("Ship it.")
        assert hold.reached.wait(PATIENCE)
        _stop_during_a_step(old, hold.release)
        new = _deploy(stage, tmp_path, **spec)
        new.wait_for(task["id"], "input-required")

        done = new.send("To Lyon.", taskId=task["id"])

        assert answer_of(done) == "Shipped."
        assert stage.shop.checked == ["LAMP"] or "did not run" in stage.seen.transcript
        assert "may or may not" not in stage.seen.transcript

    @needs("durable")
    def test_a_turn_that_lost_its_token_goes_on_where_it_was(
        self, stage: Stage, tmp_path: Path
    ) -> None:
        bank, tokens = _Bank(), []

        def make(turn: Turn) -> object:
            tokens.append(turn.token)
            return stage.build(tools=[bank.pay])

        stage.model.play([Call("pay"), "Check with the bank."])
        old = _serve(stage, tmp_path, Factory(make), auth=_ALICE)
        task = old.signed_in("first").begin("Pay.")
        assert bank.reached.wait(PATIENCE)
        old.stop()
        alice = _serve(stage, tmp_path, Factory(make), auth=_ALICE).signed_in("second")
        alice.wait_for(task["id"], "auth-required")

        done = alice.send("Here I am.", taskId=task["id"])

        assert (answer_of(done), tokens[-1]) == ("Check with the bank.", "second")
        assert "may or may not" in stage.seen.results[0]
        assert "sign" not in stage.seen.transcript

    @needs("durable")
    def test_a_tool_that_lost_its_token_is_called_again_after_the_sign_in(
        self, stage: Stage, tmp_path: Path
    ) -> None:
        def whoami() -> str:
            """Tell who is calling."""
            return f"Holder of {current_turn().token}"

        hold = Hold()
        stage.model.play([[hold], Call("whoami"), Call("whoami"), repeat_results])
        old = _serve(stage, tmp_path, stage.build(tools=[whoami]), auth=_ALICE)
        task = old.signed_in("first").begin("Who am I?")
        assert hold.reached.wait(PATIENCE)
        old.stop()
        new = _serve(stage, tmp_path, stage.build(tools=[whoami]), auth=_ALICE)
        alice = new.signed_in("second")
        alice.wait_for(task["id"], "auth-required")

        done = alice.send("Here I am.", taskId=task["id"])

        assert "Holder of second" in answer_of(done)
        assert "make the call again" in stage.seen.transcript

    @needs("durable", "remote_tool")
    def test_a_remote_call_is_picked_up_and_not_sent_again(
        self, stage: Stage, tmp_path: Path
    ) -> None:
        jobs = []
        started, may_finish = Event(), Event()

        def books(turn: Turn) -> str:
            jobs.append(turn.text)
            started.set()
            may_finish.wait(PATIENCE)
            return "The year is closed."

        # With a store it takes a repeat, should the desk stop before it hears the task's id.
        remotes = [stage.serve(books, store=f"sqlite:///{tmp_path / 'books.db'}").remote]
        stage.model.play([Call("books", message="Close the year."), repeat_results])
        old = _deploy(stage, tmp_path, remotes=remotes)
        task = old.begin("Have the year closed.")
        assert started.wait(PATIENCE)
        old.stop()

        new = _deploy(stage, tmp_path, remotes=remotes)
        may_finish.set()

        assert "The year is closed." in answer_of(new.wait_for(task["id"], "completed"))
        assert jobs == ["Close the year."]

    @needs("durable", "remote_tool", "approvals")
    def test_a_remote_tasks_files_arrive_once_across_its_pause_and_a_handover(
        self, stage: Stage, tmp_path: Path
    ) -> None:
        started, may_finish = Event(), Event()

        def books(turn: Turn) -> Approval | str:
            turn.attach(File("receipt.txt" if turn.resumes else "quote.txt", b"12"))
            if not turn.resumes:
                return Approval("pay")
            started.set()
            may_finish.wait(PATIENCE)
            return "Paid."

        remotes = [stage.serve(books, store=f"sqlite:///{tmp_path / 'books.db'}").remote]
        stage.model.play([Call("books", message="Pay."), repeat_results])
        old = _deploy(stage, tmp_path, remotes=remotes)
        task = old.begin("yes", taskId=old.send("Have it paid.")["id"])
        assert started.wait(PATIENCE)
        old.stop()

        new = _deploy(stage, tmp_path, remotes=remotes)
        may_finish.set()

        done = new.remote.wait_sync(task["id"])
        assert sorted(file.name for file in done.files) == ["quote.txt", "receipt.txt"]
