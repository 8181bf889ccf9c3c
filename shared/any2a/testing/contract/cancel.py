"""Cancel stops the work and keeps the conversation. A dropped connection stops nothing."""

import asyncio
import time
from contextlib import closing
from threading import Event

from any2a.testing.contract.approvals import LAMPS, start_gated
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.stage import Stage
from any2a.testing.contract.wire import PATIENCE, answer_of, state_of
from any2a.testing.script import Call, Hold, Script


class CancelTests:
    def test_cancel_closes_the_models_stream(self, stage: Stage) -> None:
        hold = Hold()
        agent = stage.start(["Hello, Ada.", ["Once upon ", hold, "a time."], "Ada."])
        context = agent.send("I am Ada.")["contextId"]
        task = agent.begin("Tell a story.", contextId=context)
        assert hold.reached.wait(PATIENCE)
        # A stream that some SDKs are still opening is closed only when it is collected.
        opened_by = time.monotonic() + 1
        while not answer_of(agent.get(task["id"])) and time.monotonic() < opened_by:
            time.sleep(0.02)

        assert state_of(agent.cancel(task["id"])) == "canceled"

        assert hold.closed.wait(PATIENCE)
        assert answer_of(agent.send("Who am I?", contextId=context)) == "Ada."
        assert "I am Ada." in stage.seen.transcript
        assert state_of(agent.get(task["id"])) == "canceled"

    def test_cancel_stops_a_tool_and_keeps_what_was_finished(self, stage: Stage) -> None:
        started, stopped = Event(), Event()

        async def await_delivery() -> str:
            """Wait for the lorry."""
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                stopped.set()
            return "delivered"

        script: Script = [LAMPS, Call("await_delivery"), "They are ordered."]
        agent = stage.start(script, tools=[stage.shop.place_order, await_delivery])
        task = agent.begin("Order two lamps and wait.")
        assert started.wait(PATIENCE)

        agent.cancel(task["id"])

        assert stopped.wait(PATIENCE)
        later = agent.send("Where are we?", contextId=task["contextId"])
        assert answer_of(later) == "They are ordered."
        assert "Ordered 2 of LAMP" in stage.seen.transcript
        assert stage.shop.orders == [("LAMP", 2)]

    def test_cancel_does_not_wait_for_a_sync_tool(self, stage: Stage) -> None:
        started, may_finish = Event(), Event()

        def count_slowly() -> str:
            """Count everything."""
            started.set()
            may_finish.wait(2 * PATIENCE)
            return "counted"

        agent = stage.start([Call("count_slowly"), "Still here."], tools=[count_slowly])
        task = agent.begin("Count.")
        assert started.wait(PATIENCE)

        try:
            assert state_of(agent.cancel(task["id"])) == "canceled"
            assert answer_of(agent.send("Hello?", contextId=task["contextId"])) == "Still here."
        finally:
            may_finish.set()

    @needs("approvals")
    def test_cancel_withdraws_an_open_approval(self, stage: Stage) -> None:
        agent = start_gated(stage, [LAMPS, "Yes to what?"])
        waiting = agent.send("Order two lamps.")

        assert state_of(agent.cancel(waiting["id"])) == "canceled"

        assert answer_of(agent.send("yes", contextId=waiting["contextId"])) == "Yes to what?"
        assert not stage.shop.orders

    def test_a_dropped_connection_cancels_nothing(self, stage: Stage) -> None:
        hold = Hold()
        agent = stage.start([["Once upon ", hold, "a time."]])
        with closing(agent.stream("Tell a story.")) as dropped:
            task = next(dropped)["task"]
            assert hold.reached.wait(PATIENCE)

        events = agent.subscribe(task["id"])
        assert state_of(next(events)["task"]) == "working"
        hold.release()

        assert state_of(list(events)[-1]["statusUpdate"]) == "completed"
        assert answer_of(agent.get(task["id"])) == "Once upon a time."
