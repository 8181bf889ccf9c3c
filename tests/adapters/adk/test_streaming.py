"""The stream shows only what is meant as the answer, and what no guard can change."""

from google.adk.planners import PlanReActPlanner

from any2a.testing import Call
from tests.adapters.adk.helpers import count, stream


async def test_a_planners_reasoning_is_not_streamed(llm, start):
    plan = ["/*PLANNING*/ ", "A secret plan.", Call("count", sku="LAMP")]
    answer = ["/*REASONING*/ ", "A secret thought.", "/*FINAL_ANSWER*/", "41."]
    agent = llm("clerk", [plan, answer], tools=[count], planner=PlanReActPlanner())

    deltas, _, reply = await stream(start(agent), "Lamps?")

    assert "secret" not in deltas
    assert reply.text == "41."
