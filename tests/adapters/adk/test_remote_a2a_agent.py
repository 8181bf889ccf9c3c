"""ADK's own `RemoteA2aAgent` inside a served agent. Its failures are in test_endings.py."""

import pytest
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent

from any2a import Answer, RemoteAgentError
from any2a.testing import Call
from tests.adapters.adk.helpers import LAMP, nested

TRANSFER = Call("transfer_to_agent", agent_name="buyer")


def peer(remote, **options):
    return RemoteA2aAgent("buyer", f"{remote.url}/.well-known/agent-card.json", **options)


@pytest.fixture
def buyer(llm, start, order):
    return start(llm("buyer", [LAMP, "Settled."], tools=[order]))


@pytest.mark.parametrize("kind", ["transfer", "workflow"])
async def test_an_answer_that_adk_would_lose_fails_with_the_cure(llm, start, buyer, orders, kind):
    if kind == "transfer":
        agent = llm("desk", [TRANSFER], sub_agents=[peer(buyer)])
    else:
        agent = nested(kind, peer(buyer), llm)
    remote = start(agent)
    waiting = await remote.ask("A lamp.")

    with pytest.raises(RemoteAgentError, match="remote_agent"):
        await remote.ask("yes", after=waiting)

    assert (orders, list(waiting.files)) == ([], [])


@pytest.mark.parametrize("answer", ["yes", "no"])
@pytest.mark.parametrize("kind", ["root", "sequence"])
async def test_an_answer_that_adk_passes_on_works(llm, start, buyer, orders, kind, answer):
    remote = start(peer(buyer) if kind == "root" else nested(kind, peer(buyer), llm))

    reply = await remote.ask(answer, after=await remote.ask("A lamp."))

    assert (reply.text, list(reply.files)) == ("Settled." if kind == "root" else "After.", [])
    assert orders == ["LAMP"] * (answer == "yes")


async def test_its_data_is_data_and_no_file(llm, start):
    buyer = start(lambda text: Answer("Priced.", data={"total": 5}), name="buyer")

    reply = await start(llm("desk", [TRANSFER], sub_agents=[peer(buyer)])).ask("How much?")

    assert (reply.text, reply.data, list(reply.files)) == ("Priced.", {"total": 5}, [])
