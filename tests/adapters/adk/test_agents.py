"""Each kind of agent that ADK has."""

import socket
import sys
from contextlib import suppress

import pytest
from google.adk import events
from google.adk.agents import (
    BaseAgent,
    LlmAgent,
    LoopAgent,
    ParallelAgent,
    SequentialAgent,
)
from google.adk.apps import App
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner
from google.adk.tools import (
    AgentTool,
    exit_loop,
)
from google.adk.workflow import START, Workflow
from google.genai import types
from pydantic import BaseModel

from any2a import (
    AuthRequired,
    File,
    Rejected,
    RemoteAgentError,
    Reply,
    State,
    serve,
)
from any2a.testing import Call, Fail, Hold
from any2a_adk import AdkAdapter
from tests.adapters.adk.helpers import DESK, LAMP, PATIENCE, PNG, count, results, stream
from tests.frameworks import adk


async def test_a_sequence_answers_with_its_last_step(llm, start):
    steps = [llm("draft", ["Rough."]), llm("edit", ["Polished."])]

    reply = await start(SequentialAgent(name="writer", sub_agents=steps)).ask("Write.")

    assert reply.text == "Polished."
    assert "Rough." in llm.seen("edit").transcript


async def test_parallel_agents_all_answer_in_their_declared_order(llm, start):
    hold = Hold()
    slow = llm("slow", [["Slow ", hold, "one."]])
    quick = llm("quick", ["Quick one."], after_agent_callback=lambda **_: hold.release())

    deltas, _, reply = await stream(
        start(ParallelAgent(name="both", sub_agents=[slow, quick])), "Go."
    )

    assert reply.text == "Slow one.\n\nQuick one."
    assert "Slow Quick" not in deltas


async def test_a_loop_answers_with_the_last_text_before_its_exit(llm, start):
    writer = llm("writer", ["First.", "Second."])
    critic = llm("critic", ["Again.", Call("exit_loop")], tools=[exit_loop])

    _, progress, reply = await stream(
        start(LoopAgent(name="refine", sub_agents=[writer, critic])), "Write."
    )

    assert (reply.text, progress) == ("Second.", [])


async def test_a_custom_agent_gives_text_and_files_but_no_thoughts(start):
    class Painter(BaseAgent):
        async def _run_async_impl(self, ctx):
            thought = types.Part(text="Hmm.", thought=True)
            image = types.Blob(data=PNG, mime_type="image/png", display_name="lamp.png")
            parts = [thought, types.Part(text="A lamp.")]
            yield events.Event(author=self.name, message=parts, partial=True)
            yield events.Event(author=self.name, message=[*parts, types.Part(inline_data=image)])

    deltas, _, reply = await stream(start(Painter(name="_peintre_é")), "Paint.")

    assert (deltas, reply.text) == ("A lamp.", "A lamp.")
    assert list(reply.files) == [File("lamp.png", PNG)]


async def test_a_workflow_asks_and_answers_with_its_output(start):
    class Quantity(BaseModel):
        units: int

    def ask(node_input: str):
        yield events.RequestInput(
            message=f"How many of {node_input}?", payload={"most": 9}, response_schema=Quantity
        )

    def price(node_input: dict) -> dict:
        return {"total": node_input["units"] * 25}

    remote = start(Workflow(name="quote", edges=[(START, ask, price)]))

    waiting = await remote.ask("LAMP")
    [question] = waiting.requests
    reply = await remote.ask(answers={question.id: {"units": 3}}, after=waiting)

    assert question.text == 'How many of LAMP?\n{"most": 9}'
    assert question.schema["required"] == ["units"]
    assert reply.data == {"total": 75}


async def test_new_input_starts_a_waiting_workflow_afresh(start):
    def ask(node_input: str):
        yield events.RequestInput(message=f"Where to, for {node_input}?")

    def ship(node_input: str) -> str:
        return f"Shipped to {node_input}"

    remote = start(Workflow(name="ship", edges=[(START, ask, ship)]))
    first = await remote.ask("LAMP")
    await remote.cancel(first)

    second = await remote.ask("DESK", after=Reply(context_id=first.context_id))

    assert "DESK" in second.text
    assert (await remote.ask("Lyon", after=second)).text == "Shipped to Lyon"


async def test_a_conversation_stays_with_the_agent_it_was_handed_to(llm, start, order):
    buyer = llm("buyer", [LAMP, "Done.", "Welcome."], tools=[order])
    desk = llm("desk", [Call("transfer_to_agent", agent_name="buyer")], sub_agents=[buyer])
    remote = start(desk)

    _, progress, waiting = await stream(remote, "A lamp.")
    _, approved_progress, done = await stream(remote, "yes", after=waiting)

    assert (progress, approved_progress, done.text) == ([], ["Using order"], "Done.")
    assert (await remote.ask("Thanks.", after=done)).text == "Welcome."


async def test_a_task_agent_talks_to_the_user_over_several_turns(llm, start, order, orders):
    script = ["Which item?", DESK, LAMP, Call("finish_task", result="Lamp bought"), ""]
    buyer = llm("buyer", script, mode="task", tools=[order])
    remote = start(llm("desk", [Call("buyer", request="Buy."), results], sub_agents=[buyer]))

    first = await remote.ask("Buy something.")
    wrong = await remote.ask("A desk.", after=first)
    right = await remote.ask("no", after=wrong)
    done = await remote.ask("yes", after=right)

    assert first.text == "Which item?" and "A desk." in llm.seen("buyer").transcript
    assert "Lamp bought" in done.text and orders == ["LAMP"]


@pytest.mark.parametrize("stop", [LAMP, Fail(400)], ids=["approval", "failure"])
async def test_a_message_is_heard_after_a_task_agent_was_cut_short(llm, start, order, orders, stop):
    buyer = llm("buyer", ["Which item?", stop], mode="task", tools=[order])
    desk = llm("desk", [Call("buyer", request="Buy."), "Stopped."], sub_agents=[buyer])
    remote = start(desk)
    reply = await remote.ask("Buy something.")
    with suppress(RemoteAgentError):
        reply = await remote.ask("A lamp.", after=reply)

    done = await remote.ask("Never mind.", after=reply)

    assert (done.text, llm.seen("desk").prompt, orders) == ("Stopped.", "Never mind.", [])


@pytest.mark.parametrize(
    ("error", "state"),
    [
        (OSError("No lorry."), State.FAILED),
        (Rejected("No lorry."), State.REJECTED),
        (AuthRequired("No lorry."), State.AUTH_REQUIRED),
    ],
)
async def test_an_exception_in_a_single_turn_agent_ends_the_turn(llm, start, error, state):
    def ship() -> None:
        """Ship."""
        raise error

    driver = llm("driver", [Call("ship")], mode="single_turn", tools=[ship])
    remote = start(llm("desk", [Call("driver", request="Go."), "Sorry."], sub_agents=[driver]))

    try:
        reply = await remote.ask("Ship it.")
    except RemoteAgentError as failure:
        reply = failure.reply

    assert reply.state == state
    assert (await remote.ask("Well?", after=reply)).text == "Sorry."


async def test_an_app_keeps_its_plugins_and_is_not_changed(llm, start):
    class Guard(BasePlugin):
        async def before_model_callback(self, *, callback_context, llm_request):
            if "refund" in str(llm_request.contents):
                raise Rejected("No refunds.")

    app = App(name="shop", root_agent=llm("clerk", ["Hi.", "Bye."]), plugins=[Guard("guard")])
    remote = start(app)
    first = await remote.ask("Hello.")

    with pytest.raises(RemoteAgentError, match="No refunds") as refusal:
        await remote.ask("A refund.", after=first)

    assert refusal.value.state == State.REJECTED
    assert (await remote.ask("Bye.", after=first)).text == "Bye."
    assert app.resumability_config is None and len(app.plugins) == 1


async def test_the_card_has_sub_agents_and_their_tools_but_no_steering_tools(llm, start, order):
    counter = llm("counter", [], description="Counts.", tools=[count])
    buyer = llm("buyer", [], tools=[order, exit_loop, AgentTool(counter)])
    steps = SequentialAgent(name="steps", sub_agents=[buyer])

    card = await start(Workflow(name="shop", edges=[(START, steps)])).card()

    assert [skill.name for skill in card.skills] == [
        "shop",
        "steps",
        "buyer",
        "order",
        "counter",
        "count",
    ]


def test_the_mcp_server_of_an_agent_that_is_a_tool_ends_too(llm):
    with socket.create_server(("127.0.0.1", 0)) as lifelines:
        lifelines.settimeout(PATIENCE)
        port = str(lifelines.getsockname()[1])
        toolset = adk.mcp_toolset(sys.executable, "-m", "any2a.testing.mcp_server", port)
        with serve(llm("desk", [], tools=[AgentTool(llm("sums", [], tools=[toolset]))])):
            lifeline, _ = lifelines.accept()

        with lifeline:
            lifeline.settimeout(PATIENCE)
            assert lifeline.recv(1) == b""


@pytest.mark.parametrize(
    ("make", "cure"),
    [
        (lambda agent: AdkAdapter(LlmAgent), "agent, Workflow or App"),
        (lambda agent: AdkAdapter(InMemoryRunner(agent)), r"runner\.app"),
        (lambda agent: AdkAdapter(agent, state={"a": 1}), "state= takes a function"),
        (lambda agent: AdkAdapter(agent, media_types="image/*"), r"\['image/\*'\]"),
    ],
)
def test_a_wrong_argument_names_its_cure(make, cure):
    with pytest.raises(TypeError, match=cure):
        make(LlmAgent(name="clerk"))
