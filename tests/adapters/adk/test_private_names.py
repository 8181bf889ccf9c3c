"""Each name that ADK does not promise costs one feature when it goes."""

import pytest
from google.adk import runners, telemetry
from google.adk.sessions import Session

from any2a.adapter import Failed
from any2a_adk.run import _talks_to_a_task_agent


def test_task_agents_say_that_they_cannot_be_served(monkeypatch):
    session = Session(id="1", app_name="shop", user_id="ann")
    assert _talks_to_a_task_agent(session) is False
    monkeypatch.delattr(runners, "_find_active_task_scope")

    with pytest.raises(Failed, match="mode='task'"):
        _talks_to_a_task_agent(session)


async def test_an_agent_runs_without_the_experimental_telemetry_settings(llm, start, monkeypatch):
    monkeypatch.setattr("any2a_adk.adapter.telemetry", object())
    assert telemetry.TelemetryConfig

    assert (await start(llm("clerk", ["Hello."])).ask("Hi.")).text == "Hello."
