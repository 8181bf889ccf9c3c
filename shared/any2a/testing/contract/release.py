"""Nothing keeps a turn after its end, as each holds its caller's files and history."""

import asyncio
import gc
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

from any2a.adapter import Turn
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.stage import Owner, Stage
from any2a.testing.contract.sub_agents import order, start_with_helper
from any2a.testing.contract.wire import PATIENCE, state_of
from any2a.testing.script import Call, Fail, Script

_COLLECTIONS = 10
"""What a weak cache holds goes only in a later one, and a thread may take a moment to end."""


@contextmanager
def _freeing(stage: Stage, agent: Owner) -> Iterator[dict[str, str]]:
    """Checks that the turns of the tasks that are put in the dict, by id, do not stay."""
    tasks: dict[str, str] = {}
    logging.disable()  # pytest keeps each record, and through its traceback the turn.
    try:
        yield tasks
        stage.model.play(["Bye."])
        assert state_of(agent.send("Bye.")) == "completed"
        agent.stop()  # Its loop holds canceled timers, and they the turns that set them.
    finally:
        logging.disable(logging.NOTSET)
    for _ in range(_COLLECTIONS):
        gc.collect()
        alive = {each.task_id for each in gc.get_objects() if type(each) is Turn}
        if not (kept := [tasks[id] for id in alive & tasks.keys()]):
            return
        time.sleep(0.1)
    raise AssertionError(f"Only the first turn and the latest may be kept, but so are: {kept}.")


class ReleaseTests:
    def test_no_turn_is_kept_after_its_end(self, stage: Stage) -> None:
        waiting = Event()

        async def await_delivery() -> str:
            """Wait for the lorry."""
            waiting.set()
            await asyncio.Event().wait()
            return "delivered"

        check = Call("check_stock", sku="LAMP")
        script: Script = [
            check,
            "Plenty.",
            check,
            "Plenty.",
            check,
            Fail(401),
            Call("await_delivery"),
        ]
        agent = stage.start(script, tools=[stage.shop.check_stock, await_delivery])
        agent.send("Any lamps?")  # A framework may start its workers in the first turn.

        with _freeing(stage, agent) as tasks:
            for task in (agent.send("Any lamps?"), agent.send("Any lamps?")):
                tasks[task["id"]] = state_of(task)
            task = agent.begin("Wait.")
            assert waiting.wait(PATIENCE)
            tasks[task["id"]] = state_of(agent.cancel(task["id"]))
            assert list(tasks.values()) == ["completed", "failed", "canceled"]

    @needs("sub_agents", "sub_agent_approvals", "approvals")
    def test_no_turn_is_kept_after_a_sub_agents_pause(self, stage: Stage) -> None:
        agent = start_with_helper(stage, order, gated_tools=[stage.shop.place_order])
        agent.send("Order two lamps.")

        with _freeing(stage, agent) as tasks:
            for answer in ("yes", "no", ""):
                task = agent.send("Order two lamps.")
                assert state_of(task) == "input-required"
                tasks[task["id"]] = f"answered {answer!r}"
                if answer:
                    assert state_of(agent.send(answer, taskId=task["id"])) == "completed"
