"""Agents that are made for each turn."""

from contextlib import asynccontextmanager
from functools import partial

import pytest
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

from any2a import Answer, Factory, RemoteAgent, RemoteAgentError, Reply, serve, to_a2a
from any2a.adapter import Adapter, Profile, in_factory


class Counter(Adapter):
    state_format = "counter/1"

    def __init__(self, log=None, label="Message"):
        self.log, self.label = [] if log is None else log, label

    async def describe(self):
        return Profile(name="counter")

    async def run(self, turn):
        if turn.text == "crash":
            raise RuntimeError
        count = (turn.load(int) or 0) + 1
        turn.save(b"%d" % count)
        yield Answer(f"{self.label} {count}")

    async def aclose(self):
        self.log.append("closed")


async def make_later():
    return Counter()


@asynccontextmanager
async def make_within(turn):
    yield Counter()


@pytest.mark.parametrize(
    "make", [Counter, lambda: Counter(), make_later, make_within, partial(Counter, [])]
)
async def test_each_kind_of_function_gives_an_agent_with_memory(make):
    with serve(Factory(make)) as server:
        async with RemoteAgent(server.url) as agent:
            second = await agent.ask("Hi", after=await agent.ask("Hi"))

            assert ((await agent.card()).name, second.text) == ("counter", "Message 2")


async def test_it_is_made_for_the_card_and_each_turn_and_closed_after_a_failure_too():
    log = []

    @asynccontextmanager
    async def make(turn):
        log.append(f"made for {turn.text!r}")
        try:
            yield Counter(log)
        finally:
            log.append("left")

    with serve(Factory(make)) as server:
        async with RemoteAgent(server.url) as agent:
            await agent.ask("Hi")
            with pytest.raises(RemoteAgentError):
                await agent.ask("crash")

    texts = ["", "Hi", "crash"]
    assert log == [step for text in texts for step in (f"made for {text!r}", "closed", "left")]


async def test_a_conversation_goes_on_when_its_agent_moves_into_a_factory(tmp_path):
    for served in (Counter(), Factory(Counter)):
        with serve(served, store=f"sqlite:///{tmp_path}/agent.db") as server:
            async with RemoteAgent(server.url) as agent:
                reply = await agent.ask("Hi", after=Reply(context_id="ours"))

    assert reply.text == "Message 2"


async def test_a_frameworks_agent_is_made_from_the_turn():
    def make(turn):
        return Agent(TestModel(custom_output_text=turn.text.upper()), name="shouter")

    with serve(Factory(make)) as server:
        async with RemoteAgent(server.url) as agent:
            assert [(await agent.ask(text)).text for text in ("a", "b")] == ["A", "B"]


async def test_agents_of_another_kind_do_not_get_the_state():
    def make(turn):
        return (lambda text: text) if turn.text else Counter()

    with serve(Factory(make), debug=True) as server:
        async with RemoteAgent(server.url) as agent:
            with pytest.raises(RemoteAgentError, match="agents of one kind"):
                await agent.ask("Hi")


@pytest.mark.parametrize(
    ("make", "cure"),
    [(Counter(), "without calling it"), (lambda config: 0, "Wrap it"), (lambda a, b: 0, "Wrap it")],
)
def test_what_cannot_make_an_agent_is_refused(make, cure):
    with pytest.raises(TypeError, match=cure):
        Factory(make)


def make_agent(): ...
def make_graph(config): ...
def build(region) -> Agent: ...
def create_graph(text): ...
def lint(config): ...


@pytest.mark.parametrize(
    ("function", "cure"),
    [
        (make_agent, "Factory(make_agent)"),
        (make_graph, "Factory(lambda: make_graph(config))"),
        (build, "Factory(lambda: build(region))"),
    ],
)
def test_a_bare_factory_is_refused_at_start_up(function, cure):
    with pytest.raises(TypeError) as refusal:
        to_a2a(function)

    assert cure in str(refusal.value)


@pytest.mark.parametrize("function", [create_graph, lint])
async def test_a_function_that_only_looks_like_one_is_served(function):
    assert (await to_a2a(function).card("http://localhost")).name == function.__name__


async def test_a_factory_that_got_by_fails_with_the_cure_and_shows_no_instructions():
    with serve(lambda text: Agent("test", instructions="Secret."), debug=True) as server:
        async with RemoteAgent(server.url) as agent:
            with pytest.raises(RemoteAgentError, match="Factory") as failure:
                await agent.ask("Hi")

    assert "Secret" not in str(failure.value)


async def test_an_adapter_can_tell_that_a_factory_makes_it():
    seen = []

    class Watcher(Counter):
        def __init__(self):
            super().__init__()
            seen.append(in_factory())

        async def describe(self):
            seen.append(in_factory())
            return Profile()

    await Factory(Watcher).describe()
    Watcher()

    assert seen == [True, False, False]
