import sys

import pytest
from semantic_kernel.functions import kernel_function

from any2a import Rejected, RemoteAgentError, State
from any2a.testing import Call
from any2a_semantic_kernel import SemanticKernelAdapter
from tests.adapters.semantic_kernel.helpers import check_stock, report


def raising(error):
    @kernel_function
    async def find_order() -> str:
        raise error

    return find_order


@pytest.mark.parametrize("in_sub_agent", [False, True])
async def test_the_model_hears_what_it_would_without_a_server(model, make, host, in_sub_agent):
    agent, script = make(raising(LookupError("No such order"))), [Call("find_order"), report]
    if in_sub_agent:
        agent = make(name="desk", plugins=[agent])
        script = [Call("clerk", messages="Find."), *script, report]
    model.play(script * 2)

    reply = await host(SemanticKernelAdapter(agent, tool_errors="model")).ask("Find it.")

    assert "No such order" in reply.text
    assert reply.text == str(await agent.get_response("Find it."))


@pytest.mark.parametrize(
    ("error", "state"), [(Rejected("Closed."), State.REJECTED), (SystemExit(2), State.FAILED)]
)
async def test_some_errors_always_end_the_turn(model, make, host, error, state):
    model.play([Call("find_order"), "Hello."])
    remote = host(SemanticKernelAdapter(make(raising(error)), tool_errors="model"))

    with pytest.raises(RemoteAgentError) as failure:
        await remote.ask("Find it.")

    assert failure.value.state is state
    assert (await remote.ask("Still there?")).text == "Hello."


@pytest.mark.parametrize("kind", ["function_invocation", "auto_function_invocation"])
async def test_an_exit_in_a_filter_ends_only_its_task(model, make, host, kind):
    agent = make(check_stock)

    @agent.kernel.filter(kind)
    async def leave(context, next):
        sys.exit(2)

    model.play([Call("check_stock", quantity=1), "Hello."])
    remote = host(agent)

    with pytest.raises(RemoteAgentError):
        await remote.ask("Count.")

    assert (await remote.ask("Still there?")).text == "Hello."


def test_a_wrong_option_is_refused(make):
    with pytest.raises(ValueError, match='"model" or "fail"'):
        SemanticKernelAdapter(make(), tool_errors="ignore")
