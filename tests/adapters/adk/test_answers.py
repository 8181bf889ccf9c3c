"""What becomes the answer."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from google.adk.agents import (
    RunConfig,
)
from google.adk.models import LlmResponse
from google.adk.tools import (
    ToolContext,
)
from pydantic import BaseModel

from any2a import (
    RemoteAgentError,
)
from any2a.testing import Call
from any2a_adk import AdkAdapter
from tests.adapters.adk.helpers import LAMP, PATIENCE, count, results, stream


async def test_a_blocked_model_rejects_the_task(llm, start):
    def block(callback_context, llm_request):
        if "rude" in str(llm_request.contents):
            return LlmResponse(error_code="SAFETY", error_message="Blocked.")
        return None

    remote = start(llm("clerk", ["Hi.", "Bye."], before_model_callback=block))
    first = await remote.ask("Hello.")

    with pytest.raises(RemoteAgentError, match="safety"):
        await remote.ask("Something rude.", after=first)

    assert (await remote.ask("Sorry.", after=first)).text == "Bye."


async def test_half_a_character_from_the_model_spoils_nothing(llm, start):
    remote = start(llm("clerk", ["A lamp \ud83d.", "Bye."]))

    first = await remote.ask("Hello.")
    await remote.ask("Thanks.", after=first)

    assert [first.text] == llm.seen("clerk").texts("assistant") == ["A lamp ?."]


async def test_a_result_that_skips_the_model_is_the_answer(llm, start):
    def report(tool_context: ToolContext) -> dict:
        """Make the report."""
        tool_context.actions.skip_summarization = True
        return {"lamps": 41}

    reply = await start(llm("clerk", [Call("report")], tools=[report])).ask("Report.")

    assert reply.data == {"lamps": 41}


async def test_output_that_breaks_its_schema_fails_the_task(llm, start):
    class Stock(BaseModel):
        units: int

    script = ['```json\n{"units": 3}\n```', '{"units": "many"}']
    remote = start(llm("clerk", script, output_schema=Stock))

    assert (await remote.ask("Lamps?")).data == {"units": 3}
    with pytest.raises(RemoteAgentError):
        await remote.ask("Desks?")


async def test_progress_leaves_out_calls_that_do_not_run(llm, start, order):
    calls = [LAMP, Call("count", sku="LAMP"), Call("made_up")]
    remote = start(llm("clerk", [calls, "Fine."], tools=[order, count]))

    _, before, waiting = await stream(remote, "Go.")
    _, after, _ = await stream(remote, "no", after=waiting)

    assert (before, after) == (["Using count"], [])


async def test_the_owners_run_config_applies(llm, start):
    agent = llm("clerk", lambda request: Call("count", sku="LAMP"), tools=[count])

    with pytest.raises(RemoteAgentError):
        await start(AdkAdapter(agent, run_config=RunConfig(max_llm_calls=2))).ask("Count.")

    assert [request.body["stream"] for request in llm.models["clerk"].requests] == [True] * 2


def test_twenty_sync_tools_run_at_once(llm, start):
    together = Barrier(20, timeout=PATIENCE)

    def meet() -> int:
        """Wait for the others."""
        return together.wait()

    remote = start(llm("clerk", lambda request: results(request) or Call("meet"), tools=[meet]))

    with ThreadPoolExecutor(20) as pool:
        assert len({reply.text for reply in pool.map(remote.ask_sync, ["Meet."] * 20)}) == 20
