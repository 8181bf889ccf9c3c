"""Dependencies, for a turn and for a conversation."""

import pytest
from pydantic_ai import (
    RunContext,
)

from any2a import RemoteAgent
from any2a.auth import Tokens
from any2a.testing import Call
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
        return f"{ctx.deps.name}/{ctx.user_id}"

    async def look_up(turn):
        return Customer(turn.caller.title())

    adapter = PydanticAIAdapter(agent_with(deps_type=Customer, tools=[whoami]), deps=look_up)
    model.play([Call("whoami"), repeat_results] * 2)
    alice = served(adapter, token="a", auth=Tokens({"a": "alice", "b": "bob"}))

    assert (await alice.ask("Who?")).text == "Alice/alice"
    assert (await RemoteAgent(alice.url, token="b").ask("Who?")).text == "Bob/bob"
