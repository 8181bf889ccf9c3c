"""Nothing keeps a turn after its end, as each holds its caller's files and history."""

import asyncio
import gc
import logging
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

from any2a.adapter import Turn, current_turn
from any2a.testing.contract.stage import Stage
from any2a.testing.contract.wire import PATIENCE, state_of
from any2a.testing.script import Call, Fail

_COLLECTIONS = 10
"""What a weak cache holds goes only in a later one, and a thread may take a moment to end."""


@contextmanager
def _no_logs() -> Iterator[None]:
    """pytest keeps each record, and through its traceback the turn."""
    logging.disable()
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


class ReleaseTests:
    def test_no_turn_is_kept_after_its_end(self, stage: Stage) -> None:
        turns: dict[str, weakref.ref[Turn]] = {}
        waiting = Event()

        async def note(label: str) -> str:
            """Make a note."""
            turns[label] = weakref.ref(current_turn())
            if label == "canceled":
                waiting.set()
                await asyncio.Event().wait()
            return "noted"

        def begin(label: str, ending: str | Fail = "Done.") -> str:
            stage.model.play([Call("note", label=label), ending])
            return str(agent.begin("Note it.")["id"])

        agent = stage.serve(built := stage.build(tools=[note]))
        with _no_logs():
            # A framework may start its workers in the first turn, and remember the last.
            agent.wait_for(begin("first"), "completed")
            agent.wait_for(begin("completed"), "completed")
            agent.wait_for(begin("failed", Fail(401)), "failed")
            canceled = begin("canceled")
            assert waiting.wait(PATIENCE)
            assert state_of(agent.cancel(canceled)) == "canceled"
            agent.wait_for(begin("last"), "completed")
            agent.stop()  # Its loop holds canceled timers, and they the turns that set them.

        for _ in range(_COLLECTIONS):
            gc.collect()
            if not (kept := [end for end in ("completed", "failed", "canceled") if turns[end]()]):
                break
            time.sleep(0.1)
        assert not kept, f"{type(built).__name__}, or its framework, keeps turns that have ended."
