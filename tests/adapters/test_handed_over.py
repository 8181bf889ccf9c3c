"""A hop counts each file and request once, at whichever step its turn is handed over."""

import pytest

from any2a import File, RemoteAgent, Usage, serve
from any2a.testing import AgentSpec, Call
from tests.frameworks import adk, langgraph, pydantic_ai, semantic_kernel


def books(turn):
    turn.attach(File("ledger.txt", b"12"))
    turn.add_usage(Usage(requests=100))
    return "Closed."


@pytest.mark.parametrize("framework", [adk, langgraph, pydantic_ai, semantic_kernel])
async def test_a_finished_remote_call_counts_once(model, restless, framework):
    model.play([Call("books", message="Close the year."), "Done."])
    with serve(books, usage=True) as far:
        agent = framework.build(AgentSpec(model_url=model.url, remotes=[RemoteAgent(far.url)]))
        reply = await restless(agent, usage=True).ask("Go.")

    assert (reply.text, [file.name for file in reply.files]) == ("Done.", ["ledger.txt"])
    assert reply.usage.requests == 102
