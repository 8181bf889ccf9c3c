"""A durable turn goes on in the next server, and no tool runs twice."""

import asyncio
from pathlib import Path
from threading import Event
from typing import Any

import pytest

from any2a._limits import Limits
from any2a.adapter import Turn
from any2a.testing.contract.approvals import DESKS, LAMPS
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.stage import Owner, Stage, calls_with_results, repeat_results
from any2a.testing.contract.wire import PATIENCE, answer_of, state_of
from any2a.testing.script import Call, Hold


def _deploy(stage: Stage, folder: Path, **spec: Any) -> Owner:
    """Serve a fresh agent on the folder's store. Stopping it waits for no step to end."""
    store, limits = f"sqlite:///{folder / 'agents.db'}", Limits(drain_seconds=0)
    return stage.serve(stage.build(**spec), store=store, limits=limits, durable=True)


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
