"""A server that stops waits for a running tool, but not for a call that it knows as remote."""

from importlib import import_module

import pytest

from any2a import RemoteAgent, Turn
from any2a.adapter.lookup import adapter_for
from any2a.adapter.turn import running_turn
from any2a.adapter.workspace import Workspace
from any2a.testing import AgentSpec, Call


@pytest.mark.parametrize("framework", ["openai_agents", "strands"])
async def test_a_remote_call_is_checkpointed_under_the_clients_id(framework, model, served):
    def books(text: str) -> str:
        return "Closed."

    started = set()

    async def checkpoint(snapshot, starting, ended):
        started.update([starting] if starting else [])

    spec = AgentSpec(model_url=model.url, remotes=[RemoteAgent(served(books).url)])
    adapter = adapter_for(import_module(f"tests.frameworks.{framework}").build(spec))
    model.play([Call("books", message="Close the year."), lambda request: request.results[0]])
    workspace = Workspace(checkpoint=checkpoint)
    running_turn.set(turn := Turn(prompt="Go.", durable=True, _workspace=workspace))

    *_, answer = [event async for event in adapter.run(turn)]

    assert answer.text == "Closed."
    assert len(started) == 1 and started == workspace.remote_calls.keys()
