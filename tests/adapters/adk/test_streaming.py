"""The stream shows only what is meant as the answer, and what no guard can change."""

import pytest
from google.adk import events
from google.adk.agents import (
    RunConfig,
    SequentialAgent,
)
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App
from google.adk.planners import PlanReActPlanner
from google.adk.plugins import BasePlugin
from google.adk.plugins.logging_plugin import LoggingPlugin
from google.adk.workflow import START, Workflow
from google.genai import types

from any2a import (
    Delta,
)
from any2a.adapter import Turn
from any2a.testing import Call
from any2a_adk import AdkAdapter
from tests.adapters.adk.helpers import NESTINGS, count, nested, stream
from tests.frameworks import adk


async def test_a_planners_reasoning_is_not_streamed(llm, start):
    plan = ["/*PLANNING*/ ", "A secret plan.", Call("count", sku="LAMP")]
    answer = ["/*REASONING*/ ", "A secret thought.", "/*FINAL_ANSWER*/", "41."]
    agent = llm("clerk", [plan, answer], tools=[count], planner=PlanReActPlanner())

    deltas, _, reply = await stream(start(agent), "Lamps?")

    assert "secret" not in deltas
    assert reply.text == "41."


SECRET = ["It is 123-", "45-", "6789."]


async def deltas_of(agent):
    """Straight from the adapter: a server may fold early pieces into the answer."""
    adapter = agent if isinstance(agent, AdkAdapter) else AdkAdapter(agent)
    *notes, answer = [e async for e in adapter.run(Turn(prompt="Go.", conversation_key="1"))]
    return "".join(note.text for note in notes if isinstance(note, Delta)), answer.text


def redact(content):
    for part in (content and content.parts) or ():
        part.text = part.text and part.text.replace("123-45-6789", "[withheld]")


class ModelGuard(BasePlugin):
    async def after_model_callback(self, *, callback_context, llm_response):
        redact(llm_response.content)


class EventGuard(BasePlugin):
    async def on_event_callback(self, *, invocation_context, event):
        redact(event.content)


@pytest.mark.parametrize("guard", [ModelGuard, EventGuard])
async def test_a_plugin_that_guards_stops_the_stream(llm, guard):
    app = App(name="hr", root_agent=llm("clerk", [SECRET]), plugins=[guard("guard")])

    assert await deltas_of(app) == ("", "It is [withheld].")
    assert not llm.seen("clerk").body.get("stream")


async def test_an_outer_agent_that_replaces_the_answer_stops_the_stream(llm):
    outer = SequentialAgent(
        name="outer",
        sub_agents=[llm("clerk", [SECRET])],
        after_agent_callback=lambda **_: types.ModelContent("Withheld."),
    )

    assert await deltas_of(outer) == ("", "Withheld.")


async def test_a_guard_on_a_sub_agent_holds_back_only_that_agent(llm):
    guard = adk.as_callback(lambda text: text.replace("123-45-6789", "[withheld]"))
    clerk = llm("clerk", [SECRET], after_model_callback=guard)
    script = [["One moment.", Call("transfer_to_agent", agent_name="clerk")]]

    deltas, answer = await deltas_of(llm("desk", script, sub_agents=[clerk]))

    assert (deltas, answer) == ("One moment.", "It is [withheld].")


async def test_a_plugin_that_only_logs_leaves_the_stream_on(llm):
    app = App(
        name="shop", root_agent=llm("clerk", [["Three ", "left."]]), plugins=[LoggingPlugin()]
    )

    assert await deltas_of(app) == ("Three left.", "Three left.")


async def test_the_owner_can_stream_past_a_callback(llm):
    agent = llm("clerk", [["Three ", "left."]], after_model_callback=lambda **_: None)
    adapter = AdkAdapter(agent, run_config=RunConfig(streaming_mode=StreamingMode.SSE))

    assert await deltas_of(adapter) == ("Three left.", "Three left.")


@pytest.mark.parametrize("kind", NESTINGS)
async def test_only_the_last_step_streams(llm, kind):
    deltas, answer = await deltas_of(nested(kind, llm("notes", ["Private notes."]), llm))

    assert (deltas, answer) == ("" if kind == "loop" else "After.", "After.")


async def test_a_workflow_that_ends_in_a_function_streams_only_that(llm):
    def finish(node_input: str):
        yield events.Event(message="Checked.", partial=True)
        yield events.Event(output="Checked.")

    workflow = Workflow(name="check", edges=[(START, llm("clerk", [SECRET]), finish)])

    assert await deltas_of(workflow) == ("Checked.", "Checked.")
