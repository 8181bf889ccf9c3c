import asyncio
import gc
import weakref
from contextlib import ExitStack

import pytest

from any2a import Answer, RemoteAgent, Turn, current_turn, serve
from any2a.server.turns import upkeep
from any2a.server.turns.journal import Journal
from any2a.testing import ScriptedModel


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model
    assert model.errors == []


@pytest.fixture
def host(served):
    """Serves an agent, and gives its client."""
    return lambda agent, **options: RemoteAgent(served(agent, **options).url)


@pytest.fixture
def is_turn_freed(model):
    """Whether an adapter's turn, which holds files, goes without the cycle collector."""

    async def take_turn(adapter):
        model.play(["Hello."])
        turn = Turn(prompt="Hi.", streamed=False)
        assert [event async for event in adapter.run(turn)] == [Answer("Hello.")]
        return weakref.ref(turn)

    gc.disable()
    yield lambda adapter: asyncio.run(take_turn(adapter))() is None
    gc.enable()


@pytest.fixture
def restless(monkeypatch, tmp_path):
    """Serves an agent whose turns are handed over before their first call, and after each."""
    checkpoint, seen = Journal._checkpoint, set()

    async def leave_here(journal, snapshot, starting, ended):
        if (place := (current_turn().message_id, bool(starting), ended)) not in seen:
            seen.add(place)
            journal.leave(now=False)
        await checkpoint(journal, snapshot, starting, ended)

    def start(agent, **options):
        store = f"sqlite:///{tmp_path}/restless.db"
        server = serve(agent, name="desk", store=store, durable=True, debug=True, **options)
        return RemoteAgent(servers.enter_context(server).url, timeout=60)

    monkeypatch.setattr(Journal, "_checkpoint", leave_here)
    monkeypatch.setattr(upkeep, "_RENEW_SECONDS", 0.05)
    with ExitStack() as servers:
        yield start
