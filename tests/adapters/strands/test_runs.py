"""Tools' errors and files, and runs that end early."""

import boto3
import pytest
from strands import Agent, ModelRetryStrategy, ToolContext, tool
from strands.models import BedrockModel

from any2a import File, Rejected, State, Turn
from any2a.testing import Call, Fail, Stop
from any2a_strands import StrandsAdapter
from any2a_strands.content import blocks_of
from tests.adapters.ending import ended


def raising(error):
    @tool
    def connect() -> str:
        """Connect."""
        raise error

    return connect


@pytest.mark.parametrize("in_helper", [False, True])
@pytest.mark.parametrize(
    ("error", "tool_errors", "state"),
    [(ValueError("hunter2"), "fail", State.FAILED), (Rejected("hunter2"), "model", State.REJECTED)],
)
def test_an_error_that_ends_the_turn_reaches_no_model(
    make, model, host, in_helper, error, tool_errors, state
):
    agent, steps = make(raising(error), name="helper"), [Call("helper", input="Go.")] * in_helper
    agent = make(agent.as_tool(preserve_context=True)) if in_helper else agent
    model.play([*steps, Call("connect"), *steps, "Sorry.", "Sorry."])
    clerk = host(StrandsAdapter(agent, tool_errors=tool_errors))

    reply = ended(clerk, "Go.")

    assert reply.state == state and clerk.ask_sync("Well?", after=reply).text == "Sorry."
    assert all("hunter2" not in request.transcript for request in model.requests)


@pytest.mark.parametrize("call", [Call("check_stock", item="LAMP"), Call("no_such_tool")])
def test_the_models_own_mistakes_go_back_to_it(make, model, host, check_stock, call):
    model.play([call, "Sorry."])

    assert (
        host(StrandsAdapter(make(check_stock), tool_errors="fail")).ask_sync("Go.").text == "Sorry."
    )


def test_a_tools_images_and_documents_go_to_the_caller(make, model, host):
    @tool
    def draw() -> dict:
        """Draw."""
        source = {"bytes": b"\xffbytes"}
        image = {"image": {"format": "png", "source": source}}
        plan = {"document": {"format": "pdf", "name": "plan", "source": source}}
        return {"status": "success", "content": [image, plan]}

    model.play([Call("draw"), "Here.", "Welcome."])
    clerk = host(make(draw))

    reply = clerk.ask_sync("Draw.")

    assert list(reply.files) == [File("draw.png", b"\xffbytes"), File("plan.pdf", b"\xffbytes")]
    assert clerk.ask_sync("Thanks.", after=reply).text == "Welcome."


def test_each_turn_gets_its_own_invocation_state(make, model, host, ran):
    @tool(context=True)
    def who(tool_context: ToolContext) -> str:
        """Look."""
        ran.append(tool_context.invocation_state["user"])
        return "Seen."

    state = {"user": "ada"}
    model.play([Call("who"), "Done."])

    host(StrandsAdapter(make(who), invocation_state=lambda turn: state)).ask_sync("Go.")

    assert ran == ["ada"] and state == {"user": "ada"}


@pytest.mark.parametrize(("message", "state"), [(None, State.FAILED), ("Bye.", State.COMPLETED)])
def test_a_stopped_runs_preface_is_not_its_answer(make, model, host, message, state):
    @tool(context=True)
    def stop(tool_context: ToolContext) -> str:
        """Stop."""
        tool_context.agent.cancel(after_current_tools=True, message=message)
        return "Stopping."

    model.play([["Let me see. ", Call("stop")], "Back."])
    clerk = host(make(stop))

    reply = ended(clerk, "Go.")

    assert reply.state == state and "Let me see" not in reply.text
    assert clerk.ask_sync("Hello?", after=reply).text == "Back."


def test_a_delegates_answer_is_the_answer(make, model, host):
    model.play([Call("helper", input="Go."), "From the helper."])

    desk = host(make(make(name="helper").as_tool(delegate=True)))

    assert desk.ask_sync("Go.").text == "From the helper."


def test_a_message_that_is_too_large_costs_no_history(make, model, host):
    model.play(lambda request: Stop("overflow") if "row " in request.transcript else "Fine.")
    clerk = host(make())
    reply = clerk.ask_sync("Two.", after=clerk.ask_sync("One."))

    assert ended(clerk, "row " * 1000, reply).state == State.FAILED
    clerk.ask_sync("Three.", after=reply)

    assert model.requests[-1].texts("user") == ["One.", "Two.", "Three."]


async def test_bedrock_takes_office_files_under_names_that_it_allows():
    session = boto3.Session("test", "test", region_name="eu-west-1")
    model = BedrockModel(boto_session=session, endpoint_url="http://127.0.0.1:9", model_id="any")
    sheet = File("Q3_sales  (final).v2.xlsx", b"PK")

    profile = await StrandsAdapter(Agent(model)).describe()
    [block] = blocks_of(Turn(media=[sheet]))

    assert sheet.media_type in profile.media_types
    assert (block["document"]["format"], block["document"]["name"]) == (
        "xlsx",
        "Q3 sales (final) v2",
    )


def test_each_turn_has_its_own_retries(make, model, host):
    model.play([Fail(429), "First.", Fail(429), "Second."])
    retries = ModelRetryStrategy(max_attempts=2, initial_delay=0)
    clerk = host(make(retry_strategy=retries))

    assert [clerk.ask_sync("Hi.").text for _ in range(2)] == ["First.", "Second."]


def test_a_turn_is_freed_when_it_ends(make, is_turn_freed):
    assert is_turn_freed(StrandsAdapter(make()))
