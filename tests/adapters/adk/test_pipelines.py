"""A pipeline that a model has transferred to, and that stops halfway."""

import pytest
from google.adk.sessions.sqlite_session_service import SqliteSessionService

from any2a import State
from any2a_adk import AdkAdapter
from tests.adapters.adk.helpers import (
    DESK,
    LAMP,
    PIPELINES,
    desk_before,
    requests_by_agent,
    results,
)


@pytest.mark.parametrize("kind", PIPELINES)
@pytest.mark.parametrize("own_sessions", [False, True])
@pytest.mark.parametrize(("decision", "ordered"), [("yes", ["LAMP", "DESK"]), ("no", [])])
async def test_later_steps_run_after_a_pause_and_earlier_ones_do_not(
    llm, start, order, orders, tmp_path, kind, own_sessions, decision, ordered
):
    agent = desk_before(kind, llm("clerk", [LAMP, DESK, results], tools=[order]), llm)
    sessions = SqliteSessionService(str(tmp_path / "adk.db")) if own_sessions else None
    remote = start(AdkAdapter(agent, session_service=sessions))

    reply = await remote.ask("A lamp and a desk.")
    for _ in range(2):
        assert reply.state == State.INPUT_REQUIRED
        reply = await remote.ask(decision, after=reply)

    assert (reply.text, orders) == ("After.", ordered)
    assert requests_by_agent(llm) == {"desk": 1, "first": 1, "clerk": 3, "after": 1}
    assert "side" not in llm.models or len(llm.models["side"].requests) == 1
    assert (await remote.ask("Thanks.", after=reply)).text == "Goodbye."
