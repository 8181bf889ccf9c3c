"""A conversation lives in the store, and nothing of it in the adapter or the agent."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from pathlib import Path

import pytest

from any2a.adapter import Adapter, Event, Profile, Turn
from any2a.adapter.lookup import adapter_for
from any2a.testing.contract.approvals import LAMPS
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.shop import Shop
from any2a.testing.contract.stage import Stage, repeat_results
from any2a.testing.contract.wire import answer_of, state_of
from any2a.testing.script import Call


class _Spoiler(Adapter):
    """Runs an adapter, records the state of each turn, and damages what the first one saves."""

    def __init__(self, adapter: Adapter, damaged: bytes) -> None:
        self._adapter = adapter
        self._damaged = damaged
        self.states: list[bytes | None] = []

    async def describe(self) -> Profile:
        return await self._adapter.describe()

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        self.states.append(turn.load(bytes))
        async with aclosing(self._adapter.run(turn)) as events:
            async for event in events:
                yield event
        if len(self.states) == 1:
            turn.save(self._damaged)

    async def aclose(self) -> None:
        await self._adapter.aclose()


def _snapshot(value: object, path: str = "agents", depth: int = 5) -> dict[str, object]:
    """What can be reached through public attributes: plain values, and other things' identity."""
    if isinstance(value, str | bytes | int | float | None):
        return {path: value}
    found: dict[str, object] = {path: id(value)}
    if isinstance(value, Mapping | list | tuple):
        found[path] = len(value)
        children = dict(value) if isinstance(value, Mapping) else dict(enumerate(value))
    else:
        attributes = getattr(value, "__dict__", {})
        children = {name: child for name, child in attributes.items() if name[0] != "_"}
    for name, child in children.items() if depth else ():
        found |= _snapshot(child, f"{path}.{name}", depth - 1)
    return found


def _agents_in(built: object) -> list[object]:
    """The agent itself, or the objects of other packages that an adapter holds."""
    if not isinstance(built, Adapter):
        return [built]
    own = (type(built).__module__.partition(".")[0], "builtins")
    held = vars(built).values()
    return [each for each in held if type(each).__module__.partition(".")[0] not in own]


class StateTests:
    def test_serving_leaves_the_agent_as_it_was(self, stage: Stage) -> None:
        stage.model.play([Call("check_stock", sku="LAMP"), "Plenty.", "Bye."])
        built = stage.build(tools=[stage.shop.check_stock])
        watched = _agents_in(built)
        before = _snapshot(watched)

        agent = stage.serve(built, name="renamed", hide_tools=["check_stock"])
        agent.ask("Thanks.", after=agent.ask("Any lamps?"))
        agent.stop()

        # Attributes that only appear later are the framework's own caches.
        after = _snapshot(watched)
        assert {path: after.get(path) for path in before} == before

    def test_a_fresh_agent_goes_on_from_the_store(self, stage: Stage, tmp_path: Path) -> None:
        store = f"sqlite:///{tmp_path / 'agents.db'}"
        stage.model.play([Call("check_stock", sku="LAMP"), "Plenty.", "41."])
        first = stage.serve(stage.build(tools=[stage.shop.check_stock]), store=store)
        context = first.send("Any lamps?")["contextId"]
        first.stop()

        second = stage.serve(stage.build(tools=[Shop().check_stock]), store=store)

        assert answer_of(second.send("How many?", contextId=context)) == "41."
        assert stage.seen.texts("user") == ["Any lamps?", "How many?"]
        assert "41 of LAMP" in stage.seen.transcript

    @needs("approvals")
    def test_a_fresh_agent_resumes_an_open_approval(self, stage: Stage, tmp_path: Path) -> None:
        store = f"sqlite:///{tmp_path / 'agents.db'}"
        stage.model.play([LAMPS, repeat_results])
        first = stage.serve(stage.build(gated_tools=[stage.shop.place_order]), store=store)
        waiting = first.send("Order two lamps.")
        first.stop()

        fresh = Shop()
        second = stage.serve(stage.build(gated_tools=[fresh.place_order]), store=store)
        done = second.send("yes", taskId=waiting["id"], contextId=waiting["contextId"])

        assert "Ordered 2 of LAMP" in answer_of(done)
        assert (stage.shop.orders, fresh.orders) == ([], [("LAMP", 2)])

    @pytest.mark.parametrize("damaged", [b'\xff{"cut', b"42"], ids=["garbled", "wrong_shape"])
    def test_unreadable_state_fails_the_turn_and_is_kept(
        self, stage: Stage, damaged: bytes
    ) -> None:
        stage.model.play(["Hello, Ada.", "Hello, Ben."])
        spoiler = _Spoiler(adapter_for(stage.build()), damaged)
        agent = stage.serve(spoiler)
        context = agent.send("I am Ada.")["contextId"]

        tasks = [agent.send("Who am I?", contextId=context) for _ in range(2)]

        assert [state_of(task) for task in tasks] == ["failed", "failed"]
        assert spoiler.states == [None, damaged, damaged]
        assert answer_of(agent.send("I am Ben.")) == "Hello, Ben."
