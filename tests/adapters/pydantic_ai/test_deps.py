"""Dependencies, for a turn and for a conversation."""

import threading
from dataclasses import dataclass, field
from datetime import date

import pytest
from pydantic import BaseModel
from pydantic_ai import RunContext
from pydantic_ai.ui import StateDeps

from any2a import RemoteAgent, RemoteAgentError
from any2a.auth import Tokens
from any2a.testing import Call, Fail
from any2a_pydantic_ai import PydanticAIAdapter
from tests.adapters.pydantic_ai.helpers import Customer, repeat_results


@pytest.mark.parametrize("deps_type", [Customer, dict[str, object], Customer | str])
def test_missing_deps_are_named_with_the_cure(agent_with, deps_type):
    with pytest.raises(ValueError, match=r"needs deps of type .*(Customer|dict).*deps=lambda turn"):
        PydanticAIAdapter(agent_with(deps_type=deps_type))


def test_deps_that_are_no_function_are_refused(agent_with):
    with pytest.raises(TypeError, match=r"got Customer\. .* deps=lambda"):
        PydanticAIAdapter(agent_with(deps_type=Customer), deps=Customer("alice"))


async def test_optional_deps_may_be_left_out(agent_with, model, served):
    model.play(["Hello."])

    reply = await served(agent_with(deps_type=Customer | None)).ask("Hi")

    assert reply.text == "Hello."


async def test_tools_get_the_deps_and_the_user_id_of_each_caller(agent_with, model, served):
    def whoami(ctx: RunContext[Customer]) -> str:
        return f"{ctx.deps.name}/{getattr(ctx, 'user_id', 'too old')}"

    async def look_up(turn):
        return Customer(turn.caller.title())

    adapter = PydanticAIAdapter(agent_with(deps_type=Customer, tools=[whoami]), deps=look_up)
    model.play([Call("whoami"), repeat_results] * 2)
    alice = served(adapter, token="a", auth=Tokens({"a": "alice", "b": "bob"}))

    ids = ["alice", "bob"] if "user_id" in RunContext.__dataclass_fields__ else ["too old"] * 2
    assert (await alice.ask("Who?")).text == f"Alice/{ids[0]}"
    assert (await RemoteAgent(alice.url, token="b").ask("Who?")).text == f"Bob/{ids[1]}"


@dataclass(frozen=True)
class Diary:
    days: list[date] = field(default_factory=list)
    lock: type(threading.Lock()) = field(default_factory=threading.Lock)


def book(ctx: RunContext[Diary], day: date) -> str:
    with ctx.deps.lock:
        ctx.deps.days.append(day)
        return " ".join(str(each.day) for each in ctx.deps.days)


def booking(day):
    return Call("book", day=f"2030-01-{day:02}")


async def test_kept_deps_last_for_one_conversation_through_a_failure_and_a_restart(
    agent_with, model, deploy
):
    def adapter(shared):
        agent = agent_with(deps_type=Diary, tools=[book])
        return PydanticAIAdapter(agent, deps=lambda turn: shared, keep_deps=["days"])

    model.play([booking(1), repeat_results, booking(2), Fail(500)])
    old = deploy(adapter(Diary()))
    first = await old.ask("Book")
    with pytest.raises(RemoteAgentError):
        await old.ask("Book", after=first)
    model.play([booking(3), repeat_results, booking(4), repeat_results])
    new = deploy(adapter(Diary()))

    assert (await new.ask("Book", after=first)).text == "1 2 3"
    assert (await new.ask("Book")).text == "4"


class Basket(BaseModel):
    items: list[str] = []


async def test_a_generic_field_is_kept_as_its_argument(agent_with, model, served):
    def add(ctx: RunContext[StateDeps[Basket]], item: str) -> str:
        ctx.deps.state.items.append(item)
        return " ".join(ctx.deps.state.items)

    agent = agent_with(deps_type=StateDeps[Basket], tools=[add])
    remote = served(
        PydanticAIAdapter(agent, deps=lambda turn: StateDeps(Basket()), keep_deps=["state"])
    )
    model.play([Call("add", item="eggs"), "Added.", Call("add", item="milk"), repeat_results])

    assert (await remote.ask("Milk", after=await remote.ask("Eggs"))).text == "eggs milk"


@pytest.mark.parametrize(
    ("keep_deps", "message"),
    [("days", "names of fields"), (["dais"], "Check the name"), (["lock"], "PlainSerializer")],
)
def test_a_field_that_cannot_be_kept_is_refused_at_start_up(agent_with, keep_deps, message):
    with pytest.raises((TypeError, ValueError), match=message):
        PydanticAIAdapter(agent_with(deps_type=Diary), deps=lambda _: Diary(), keep_deps=keep_deps)


async def test_a_kept_value_of_the_wrong_type_fails_one_turn(agent_with, model, served):
    def spoil(ctx: RunContext[Diary]) -> None:
        ctx.deps.days.append(object())

    agent = agent_with(deps_type=Diary, tools=[book, spoil])
    remote = served(PydanticAIAdapter(agent, deps=lambda turn: Diary(), keep_deps=["days"]))
    model.play([booking(1), "Booked.", Call("spoil"), "Done.", booking(2), repeat_results])
    first = await remote.ask("Book")

    with pytest.raises(RemoteAgentError):
        await remote.ask("Spoil", after=first)

    assert (await remote.ask("Book", after=first)).text == "1 2"
