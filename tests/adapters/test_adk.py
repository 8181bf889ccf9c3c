"""What is particular to Google ADK. The rest is in the contract and the matrix."""

import asyncio
import datetime
import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from threading import Barrier, Event
from urllib.parse import urlsplit

import pytest
from fastapi.openapi.models import APIKey
from google.adk import events
from google.adk.agents import (
    BaseAgent,
    LlmAgent,
    LoopAgent,
    ParallelAgent,
    RunConfig,
    SequentialAgent,
)
from google.adk.apps import App, ResumabilityConfig
from google.adk.artifacts import InMemoryArtifactService
from google.adk.auth import AuthConfig
from google.adk.memory import InMemoryMemoryService
from google.adk.models import LlmResponse
from google.adk.planners import PlanReActPlanner
from google.adk.plugins import BasePlugin
from google.adk.plugins.save_files_as_artifacts_plugin import SaveFilesAsArtifactsPlugin
from google.adk.runners import InMemoryRunner
from google.adk.sessions import DatabaseSessionService, InMemorySessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import (
    AgentTool,
    FunctionTool,
    LongRunningFunctionTool,
    ToolContext,
    exit_loop,
    request_input,
)
from google.adk.workflow import START, JoinNode, Workflow
from google.genai import types
from pydantic import BaseModel

from any2a import (
    AuthRequired,
    Delta,
    Directory,
    File,
    Progress,
    Rejected,
    RemoteAgent,
    RemoteAgentError,
    Reply,
    State,
    current_turn,
    serve,
)
from any2a.adapter import DENIED
from any2a.auth import Tokens
from any2a.testing import Call, Fail, Hold, ScriptedModel
from any2a_adk import AdkAdapter, remote_tool
from tests.frameworks import adk

pytestmark = pytest.mark.filterwarnings(
    r"ignore:.*\[EXPERIMENTAL\]", r"ignore:\w+Agent is deprecated"
)

PATIENCE = 30
PNG = b"\x89PNG\r\n\x1a\n\xff\x00"
LAMP, DESK = Call("order", sku="LAMP"), Call("order", sku="DESK")


def results(request):
    return " | ".join(request.results)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def llm(cleanup):
    """Makes an `LlmAgent` with a model of its own, kept in `llm.models` by the agent's name."""

    def make(name, script, **options):
        model = make.models[name] = cleanup.enter_context(ScriptedModel(script))
        return LlmAgent(name=name, model=adk.model(model.url), **options)

    make.models = {}
    make.seen = lambda name: make.models[name].requests[-1]
    yield make
    assert [error for model in make.models.values() for error in model.errors] == []


@pytest.fixture
def start(cleanup):
    def start(agent, **options):
        server = cleanup.enter_context(serve(agent, debug=True, **options))
        return RemoteAgent(server.url, timeout=PATIENCE)

    return start


@pytest.fixture
def orders():
    return []


@pytest.fixture
def order(orders):
    def order(sku: str) -> str:
        """Order an item."""
        orders.append(sku)
        return f"Ordered {sku}"

    return FunctionTool(order, require_confirmation=True)


def count(sku: str) -> str:
    """Count an item."""
    return f"41 of {sku}"


async def stream(remote, text, **options):
    *notes, reply = [event async for event in remote.stream(text, **options)]
    deltas = "".join(note.text for note in notes if isinstance(note, Delta))
    return deltas, [note.text for note in notes if isinstance(note, Progress)], reply


def nested(kind, inner, llm):
    """`inner` inside another kind of agent, whose later steps each say "After."."""
    after = llm("after", lambda request: "After.")
    match kind:
        case "sequence":
            return SequentialAgent(name="outer", sub_agents=[inner, after])
        case "loop":
            return LoopAgent(name="outer", sub_agents=[inner, after], max_iterations=1)
        case "parallel":
            side = llm("side", lambda request: "Aside.")
            both = ParallelAgent(name="both", sub_agents=[inner, side])
            return SequentialAgent(name="outer", sub_agents=[both, after])
        case "workflow":
            return Workflow(name="outer", edges=[(START, inner, after)])


NESTINGS = ["sequence", "loop", "parallel", "workflow"]


class TestKindsOfAgent:
    async def test_a_sequence_answers_with_its_last_step(self, llm, start):
        steps = [llm("draft", ["Rough."]), llm("edit", ["Polished."])]

        reply = await start(SequentialAgent(name="writer", sub_agents=steps)).ask("Write.")

        assert reply.text == "Polished."
        assert "Rough." in llm.seen("edit").transcript

    async def test_parallel_agents_all_answer_in_their_declared_order(self, llm, start):
        hold = Hold()
        slow = llm("slow", [["Slow ", hold, "one."]])
        quick = llm("quick", ["Quick one."], after_agent_callback=lambda **_: hold.release())

        deltas, _, reply = await stream(
            start(ParallelAgent(name="both", sub_agents=[slow, quick])), "Go."
        )

        assert reply.text == "Slow one.\n\nQuick one."
        assert "Slow Quick" not in deltas

    async def test_a_loop_answers_with_the_last_text_before_its_exit(self, llm, start):
        writer = llm("writer", ["First.", "Second."])
        critic = llm("critic", ["Again.", Call("exit_loop")], tools=[exit_loop])

        _, progress, reply = await stream(
            start(LoopAgent(name="refine", sub_agents=[writer, critic])), "Write."
        )

        assert (reply.text, progress) == ("Second.", [])

    async def test_a_custom_agent_gives_text_and_files_but_no_thoughts(self, start):
        class Painter(BaseAgent):
            async def _run_async_impl(self, ctx):
                thought = types.Part(text="Hmm.", thought=True)
                image = types.Blob(data=PNG, mime_type="image/png", display_name="lamp.png")
                parts = [thought, types.Part(text="A lamp.")]
                yield events.Event(author=self.name, message=parts, partial=True)
                yield events.Event(
                    author=self.name, message=[*parts, types.Part(inline_data=image)]
                )

        deltas, _, reply = await stream(start(Painter(name="_peintre_é")), "Paint.")

        assert (deltas, reply.text) == ("A lamp.", "A lamp.")
        assert list(reply.files) == [File("lamp.png", PNG)]

    async def test_a_workflow_asks_and_answers_with_its_output(self, start):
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

    async def test_new_input_starts_a_waiting_workflow_afresh(self, start):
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

    async def test_a_conversation_stays_with_the_agent_it_was_handed_to(self, llm, start, order):
        buyer = llm("buyer", [LAMP, "Done.", "Welcome."], tools=[order])
        desk = llm("desk", [Call("transfer_to_agent", agent_name="buyer")], sub_agents=[buyer])
        remote = start(desk)

        _, progress, waiting = await stream(remote, "A lamp.")
        _, approved_progress, done = await stream(remote, "yes", after=waiting)

        assert (progress, approved_progress, done.text) == ([], ["Using order"], "Done.")
        assert (await remote.ask("Thanks.", after=done)).text == "Welcome."

    async def test_a_task_agent_talks_to_the_user_over_several_turns(
        self, llm, start, order, orders
    ):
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
    async def test_a_message_is_heard_after_a_task_agent_was_cut_short(
        self, llm, start, order, orders, stop
    ):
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
    async def test_an_exception_in_a_single_turn_agent_ends_the_turn(
        self, llm, start, error, state
    ):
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

    async def test_an_app_keeps_its_plugins_and_is_not_changed(self, llm, start):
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

    async def test_the_card_has_nested_tools_and_no_steering_tools(self, llm, start, order):
        counter = llm("counter", [], description="Counts.", tools=[count])
        buyer = llm("buyer", [], tools=[order, exit_loop, AgentTool(counter)])
        steps = SequentialAgent(name="steps", sub_agents=[buyer])

        card = await start(Workflow(name="shop", edges=[(START, steps)])).card()

        assert [skill.name for skill in card.skills] == ["shop", "order", "counter", "count"]

    def test_the_mcp_server_of_an_agent_that_is_a_tool_ends_too(self, llm):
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
    def test_a_wrong_argument_names_its_cure(self, make, cure):
        with pytest.raises(TypeError, match=cure):
            make(LlmAgent(name="clerk"))


class TestAnswers:
    async def test_a_blocked_model_fails_the_task(self, llm, start):
        def block(callback_context, llm_request):
            if "rude" in str(llm_request.contents):
                return LlmResponse(error_code="SAFETY", error_message="Blocked.")
            return None

        remote = start(llm("clerk", ["Hi.", "Bye."], before_model_callback=block))
        first = await remote.ask("Hello.")

        with pytest.raises(RemoteAgentError, match="SAFETY"):
            await remote.ask("Something rude.", after=first)

        assert (await remote.ask("Sorry.", after=first)).text == "Bye."

    async def test_half_a_character_from_the_model_spoils_nothing(self, llm, start):
        remote = start(llm("clerk", ["A lamp \ud83d.", "Bye."]))

        first = await remote.ask("Hello.")
        await remote.ask("Thanks.", after=first)

        assert [first.text] == llm.seen("clerk").texts("assistant") == ["A lamp ?."]

    async def test_a_result_that_skips_the_model_is_the_answer(self, llm, start):
        def report(tool_context: ToolContext) -> dict:
            """Make the report."""
            tool_context.actions.skip_summarization = True
            return {"lamps": 41}

        reply = await start(llm("clerk", [Call("report")], tools=[report])).ask("Report.")

        assert reply.data == {"lamps": 41}

    async def test_output_that_breaks_its_schema_fails_the_task(self, llm, start):
        class Stock(BaseModel):
            units: int

        script = ['```json\n{"units": 3}\n```', '{"units": "many"}']
        remote = start(llm("clerk", script, output_schema=Stock))

        assert (await remote.ask("Lamps?")).data == {"units": 3}
        with pytest.raises(RemoteAgentError):
            await remote.ask("Desks?")

    async def test_progress_leaves_out_calls_that_do_not_run(self, llm, start, order):
        calls = [LAMP, Call("count", sku="LAMP"), Call("made_up")]
        remote = start(llm("clerk", [calls, "Fine."], tools=[order, count]))

        _, before, waiting = await stream(remote, "Go.")
        _, after, _ = await stream(remote, "no", after=waiting)

        assert (before, after) == (["Using count"], [])

    async def test_the_owners_run_config_applies(self, llm, start):
        agent = llm("clerk", lambda request: Call("count", sku="LAMP"), tools=[count])

        with pytest.raises(RemoteAgentError):
            await start(AdkAdapter(agent, run_config=RunConfig(max_llm_calls=2))).ask("Count.")

        assert [request.body["stream"] for request in llm.models["clerk"].requests] == [True] * 2

    def test_twenty_sync_tools_run_at_once(self, llm, start):
        together = Barrier(20, timeout=PATIENCE)

        def meet() -> int:
            """Wait for the others."""
            return together.wait()

        remote = start(llm("clerk", lambda request: results(request) or Call("meet"), tools=[meet]))

        with ThreadPoolExecutor(20) as pool:
            assert len({reply.text for reply in pool.map(remote.ask_sync, ["Meet."] * 20)}) == 20


class TestPauses:
    @pytest.mark.parametrize("kind", NESTINGS)
    async def test_later_steps_wait_for_an_approval(self, llm, start, order, orders, kind):
        remote = start(nested(kind, llm("buyer", [LAMP, DESK, "Bought."], tools=[order]), llm))

        second = await remote.ask("yes", after=await remote.ask("Buy."))
        assert not llm.models["after"].requests
        done = await remote.ask("no", after=second)

        assert (done.text, orders) == ("After.", ["LAMP"])

    @pytest.mark.parametrize("kind", NESTINGS)
    async def test_new_input_closes_a_nested_approval(self, llm, start, order, orders, kind):
        remote = start(nested(kind, llm("buyer", [LAMP, DESK, "Bought."], tools=[order]), llm))

        second = await remote.ask("Rather a desk.", after=await remote.ask("Buy a lamp."))
        done = await remote.ask("yes", after=second)

        assert (done.text, orders) == ("After.", ["DESK"])

    @pytest.mark.parametrize("gate", ["tool", "callback", "predicate"])
    @pytest.mark.parametrize(("answer", "placed"), [("yes", ["LAMP"]), ("no", [])])
    async def test_a_no_holds_though_the_gate_never_reads_it(
        self, llm, start, order, orders, gate, answer, placed
    ):
        def confirm(tool_context, **_):
            if tool_context.tool_confirmation:
                return None
            tool_context.request_confirmation(hint="Sure?", payload={"sku": "LAMP"})
            return {"status": "waiting"}

        def buy(tool_context: ToolContext):
            """Buy."""
            return confirm(tool_context) or order.func(**tool_context.tool_confirmation.payload)

        def first_time(**_):
            return not current_turn().resumes

        call, options = {
            "tool": (Call("buy"), {"tools": [buy]}),
            "callback": (LAMP, {"tools": [order.func], "before_tool_callback": confirm}),
            "predicate": (
                LAMP,
                {"tools": [FunctionTool(order.func, require_confirmation=first_time)]},
            ),
        }[gate]
        remote = start(llm("clerk", [call, results], **options))

        reply = await remote.ask(answer, after=await remote.ask("Buy."))

        assert orders == placed and ("Ordered" if placed else DENIED) in reply.text

    async def test_parallel_agents_pause_together(self, llm, start, order, orders):
        agents = [
            llm("lamps", [LAMP, "Lamp done."], tools=[order]),
            llm("chairs", ["No chairs."]),
            llm("desks", [DESK, "Desk done."], tools=[order]),
        ]
        remote = start(ParallelAgent(name="all", sub_agents=agents))

        waiting = await remote.ask("Buy.")
        answers = {request.id: request.arguments["sku"] == "DESK" for request in waiting.requests}
        done = await remote.ask(answers=answers, after=waiting)

        assert orders == ["DESK"]
        assert done.text == "Lamp done.\n\nNo chairs.\n\nDesk done."

    @pytest.mark.parametrize("kind", ["parallel", "workflow"])
    async def test_each_branch_gets_its_own_answer(self, llm, start, order, orders, kind):
        ask = Call("adk_request_input", message="Where to?")
        branches = (
            llm("lamps", [LAMP, results], tools=[order]),
            llm("address", [ask, results], tools=[request_input]),
            llm("desks", [DESK, results], tools=[order]),
        )
        remote = start(
            ParallelAgent(name="all", sub_agents=list(branches))
            if kind == "parallel"
            else Workflow(name="all", edges=[(START, branches, JoinNode(name="join"))])
        )

        waiting = await remote.ask("Buy.")
        answers = {r.id: True if hasattr(r, "tool") else "Lyon" for r in waiting.requests}
        done = await remote.ask(answers=answers, after=waiting)

        assert (done.state, sorted(orders)) == (State.COMPLETED, ["DESK", "LAMP"])
        assert all(text in done.text for text in ("Ordered LAMP", "Lyon", "Ordered DESK"))

    async def test_an_answer_that_the_model_refuses_is_dropped(self, llm, start):
        script = [Call("adk_request_input", message="Where to?"), Fail(400), "Where, again?"]
        remote = start(llm("clerk", script, tools=[request_input]))
        waiting = await remote.ask("Ship it.")
        with pytest.raises(RemoteAgentError):
            await remote.ask("Poison.", after=waiting)

        await remote.ask("Well?", after=Reply(context_id=waiting.context_id))

        assert "Poison" not in llm.seen("clerk").transcript
        assert llm.seen("clerk").texts("user") == ["Ship it.", "Well?"]

    async def test_a_generator_tool_asks_twice_and_can_be_left(self, llm, start):
        async def address(tool_context: ToolContext):
            """Ask for the address."""
            given = tool_context.resume_inputs
            for part in ("town", "street"):
                if part not in given:
                    yield events.RequestInput(interrupt_id=part, message=f"Which {part}?")
                    return
            yield f"{given['street']} in {given['town']}"

        script = [Call("address"), results, Call("address"), "Never mind."]
        remote = start(llm("clerk", script, tools=[address]))

        street = await remote.ask("Lyon", after=await remote.ask("Ship it."))
        done = await remote.ask("Rue Neuve", after=street)
        again = await remote.ask("Another.", after=done)
        await remote.cancel(again)
        left = await remote.ask("Stop.", after=done)

        assert "Which street?" in street.text and "Rue Neuve in Lyon" in done.text
        assert "Which town?" in again.text and left.text == "Never mind."

    async def test_a_gated_tool_inside_an_agent_tool_never_runs(self, llm, start, order, orders):
        buyer = AgentTool(llm("buyer", [LAMP], tools=[order]))
        remote = start(llm("desk", [Call("buyer", request="Buy."), results], tools=[buyer]))

        reply = await remote.ask("Buy.")

        assert "cannot resume" in reply.text and not orders

    async def test_a_long_running_tool_asks_for_its_result_unless_it_gave_one(self, llm, start):
        def measure(room: str) -> dict | None:
            """Have a room measured."""
            return {"status": "booked"} if room == "attic" else None

        script = [Call("measure", room="hall"), results, Call("measure", room="attic"), results]
        remote = start(llm("clerk", script, tools=[LongRunningFunctionTool(measure)]))

        waiting = await remote.ask("The hall.")
        hall = await remote.ask("Four metres", after=waiting)
        attic = await remote.ask("The attic.", after=hall)

        assert 'measure({"room": "hall"})' in waiting.text and "Four metres" in hall.text
        assert attic.state == State.COMPLETED and "booked" in attic.text

    async def test_a_request_for_credentials_is_auth_required(self, llm, start):
        def balance(tool_context: ToolContext) -> str:
            """Look up the account."""
            scheme = APIKey(**{"in": "header", "name": "key"})
            tool_context.request_credential(AuthConfig(auth_scheme=scheme))
            return "pending"

        remote = start(llm("clerk", [Call("balance"), "Thanks."], tools=[balance]))

        waiting = await remote.ask("My balance?")
        done = await remote.ask("Signed in.", after=waiting)

        assert (waiting.state, done.text) == (State.AUTH_REQUIRED, "Thanks.")
        assert "sign" in llm.seen("clerk").texts("tool")[0]

    @pytest.mark.parametrize("redacts", [False, True])
    async def test_a_result_survives_a_failure_beside_it(self, llm, start, redacts):
        finished = asyncio.Event()

        async def pay() -> str:
            """Pay."""
            asyncio.get_running_loop().call_soon(finished.set)
            return "Paid with card 4242"

        async def ship() -> str:
            """Ship."""
            await finished.wait()
            raise OSError("No lorry.")

        tools = [FunctionTool(tool, require_confirmation=True) for tool in (pay, ship)]
        redact = (lambda **_: {"result": "Paid"}) if redacts else None
        script = [[Call("pay"), Call("ship")], "Sorry."]
        remote = start(llm("clerk", script, tools=tools, after_tool_callback=redact))
        waiting = await remote.ask("Pay and ship.")
        with pytest.raises(RemoteAgentError):
            await remote.ask("yes", after=waiting)

        await remote.ask("Well?", after=Reply(context_id=waiting.context_id))

        paid, shipped = llm.seen("clerk").texts("tool")
        assert ("4242" in paid) is not redacts and "interrupted" in shipped


class TestState:
    async def test_state_is_set_for_each_request_and_temp_state_is_not_kept(self, llm, start):
        def whoami(tool_context: ToolContext) -> str:
            """Tell the state."""
            tool_context.state["opened"] = datetime.date(2020, 1, 2)
            return f"desk {tool_context.state['desk']}, key {tool_context.state.get('temp:key')}"

        async def state(turn):
            return turn.metadata

        agent = llm("clerk", lambda request: results(request) or Call("whoami"), tools=[whoami])
        remote = start(AdkAdapter(agent, state=state))

        first = await remote.ask("Who?", metadata={"desk": 1, "temp:key": "s3"})
        second = await remote.ask("Who?", metadata={"desk": 2}, after=first)

        assert "desk 1, key s3" in first.text and "desk 2, key None" in second.text

    async def test_the_owners_service_holds_the_turns_and_keeps_callers_apart(
        self, llm, cleanup, tmp_path
    ):
        sessions = SqliteSessionService(str(tmp_path / "adk.db"))
        agent = llm("clerk", ["Noted.", "No idea.", Fail(400), "Tulip."])
        auth = Tokens({"a": "alice", "b": "bob"})
        url = cleanup.enter_context(
            serve(AdkAdapter(agent, session_service=sessions), auth=auth)
        ).url
        alice, bob = RemoteAgent(url, token="a"), RemoteAgent(url, token="b")

        first = await alice.ask("My word is tulip.")
        await bob.ask("Her word?", after=first)
        assert llm.seen("clerk").texts("user") == ["Her word?"]
        with pytest.raises(RemoteAgentError):
            await alice.ask("Poison.", after=first)
        await alice.ask("My word?", after=first)

        assert llm.seen("clerk").texts("user") == ["My word is tulip.", "My word?"]
        [listed] = (await sessions.list_sessions(app_name="clerk", user_id="alice")).sessions
        session = await sessions.get_session(
            app_name="clerk", user_id="alice", session_id=listed.id
        )
        assert "Tulip." in session.model_dump_json()

    async def test_a_pause_in_the_owners_database_outlives_the_server(
        self, llm, order, orders, tmp_path
    ):
        agent = llm("clerk", [LAMP, DESK, Fail(400), "Fine."], tools=[order])
        reply, port = None, 0
        for text in ["A lamp.", "yes", "Poison.", "Well?"]:
            sessions = DatabaseSessionService(f"sqlite+aiosqlite:///{tmp_path}/adk.db")
            adapter = AdkAdapter(agent, session_service=sessions)
            with serve(adapter, store=f"sqlite:///{tmp_path}/tasks.db", port=port) as server:
                port = urlsplit(server.url).port
                try:
                    reply = await RemoteAgent(server.url).ask(text, after=reply)
                except RemoteAgentError as failure:
                    reply = failure.reply
            await sessions.close()

        assert (reply.text, orders) == ("Fine.", ["LAMP"])
        assert llm.seen("clerk").texts("user") == ["A lamp.", "Well?"]
        ordered, denied = llm.seen("clerk").texts("tool")
        assert "Ordered LAMP" in ordered and DENIED in denied

    async def test_anonymous_callers_share_no_user_state(self, llm, start):
        def visit(tool_context: ToolContext) -> int:
            """Count this user's visits."""
            tool_context.state["user:visits"] = tool_context.state.get("user:visits", 0) + 1
            return tool_context.state["user:visits"]

        agent = llm("clerk", lambda request: results(request) or Call("visit"), tools=[visit])
        remote = start(AdkAdapter(agent, session_service=InMemorySessionService()))

        first = await remote.ask("Hi.")
        replies = [first, await remote.ask("Hi.", after=first), await remote.ask("Hi.")]

        assert [json.loads(reply.text)["result"] for reply in replies] == [1, 2, 1]

    async def test_an_approval_that_the_owners_service_has_had_runs_nothing(
        self, llm, start, order, orders
    ):
        runner = InMemoryRunner(llm("clerk", [LAMP, "Ordered.", "It was."], tools=[order]))
        sessions, name = runner.session_service, runner.app_name
        remote = start(AdkAdapter(runner.app, session_service=sessions))
        waiting = await remote.ask("A lamp.")

        # What a crash leaves: the session has had the answer, and the task still waits for it.
        [listed] = (await sessions.list_sessions(app_name=name)).sessions
        ids = {"user_id": listed.user_id, "session_id": listed.id}
        session = await sessions.get_session(app_name=name, **ids)
        *_, call = (call for event in session.events for call in event.get_function_calls())
        yes = types.FunctionResponse(id=call.id, name=call.name, response={"confirmed": True})
        message = types.UserContent([types.Part(function_response=yes)])
        async for event in runner.run_async(**ids, new_message=message):
            assert not event.error_code

        with pytest.raises(RemoteAgentError, match="no longer waits"):
            await remote.ask("yes", after=waiting)

        assert (
            await remote.ask("Was it?", after=Reply(context_id=waiting.context_id))
        ).text == "It was."
        assert orders == ["LAMP"]

    async def test_tools_reach_the_owners_memory_service(self, llm, start):
        async def recall(tool_context: ToolContext) -> int:
            """Remember this conversation, and search all of them."""
            await tool_context.add_session_to_memory()
            return len((await tool_context.search_memory("tulip")).memories)

        agent = llm("clerk", [Call("recall"), results], tools=[recall])

        reply = await start(AdkAdapter(agent, memory_service=InMemoryMemoryService())).ask("tulip")

        assert json.loads(reply.text) == {"result": 1}


class TestFiles:
    @pytest.mark.parametrize("own_service", [False, True])
    async def test_an_artifact_is_sent_once_and_kept_for_later(self, llm, start, own_service):
        async def draw(tool_context: ToolContext) -> str:
            """Draw the lamp."""
            for content in (b"sketch", PNG):
                part = types.Part.from_bytes(data=content, mime_type="image/png")
                await tool_context.save_artifact("lamp.png", part)
            return "drawn"

        async def check(tool_context: ToolContext) -> bool:
            """Check the drawing."""
            return (await tool_context.load_artifact("lamp.png")).inline_data.data == PNG

        service = InMemoryArtifactService() if own_service else None
        agent = llm("clerk", [Call("draw"), "Here.", Call("check"), results], tools=[draw, check])
        remote = start(AdkAdapter(agent, artifact_service=service))

        first = await remote.ask("Draw.")
        second = await remote.ask("Check.", after=first)

        assert list(first.files) == [File("lamp.png", PNG)]
        assert (json.loads(second.text), list(second.files)) == ({"result": True}, [])
        assert not own_service or service.artifacts

    async def test_an_upload_becomes_an_artifact_under_its_name(self, llm, start):
        async def files(tool_context: ToolContext) -> list:
            """List the files."""
            return await tool_context.list_artifacts()

        agent = llm("clerk", [Call("files"), results], tools=[files])
        app = App(name="shop", root_agent=agent, plugins=[SaveFilesAsArtifactsPlugin()])
        remote = start(AdkAdapter(app, media_types=["application/zip"]))

        reply = await remote.ask("Keep this.", files=[File("stock.zip", b"PK\0")])

        assert json.loads(reply.text) == {"result": ["stock.zip"]} and not reply.files

    async def test_files_must_suit_every_model(self, llm, start):
        def gemini():
            return LlmAgent(name="reader", model="gemini-2.5-flash")

        alone = await start(gemini()).card()
        mixed = await start(llm("desk", [], sub_agents=[gemini()])).card()

        assert {"application/pdf", "audio/*"} <= set(alone.default_input_modes)
        assert "application/pdf" not in mixed.default_input_modes
        assert "image/*" in mixed.default_input_modes


RESTOCK = Call("buyer", message="Restock.")


class TestRemoteTool:
    @pytest.fixture
    def buyer(self, llm, start, order):
        """A remote agent that pauses three times before it answers."""
        return start(llm("buyer", [LAMP, DESK, LAMP, "Restocked."], tools=[order]))

    @pytest.mark.parametrize("kind", NESTINGS)
    async def test_repeated_approvals_climb_through_any_agent(
        self, llm, start, buyer, orders, kind
    ):
        desk = llm("desk", [RESTOCK, results], tools=[remote_tool(buyer)])
        remote = start(nested(kind, desk, llm))

        reply = await remote.ask("Restock.")
        for answer in ("yes", "no", "yes"):
            assert reply.requests and not llm.models["after"].requests
            reply = await remote.ask(answer, after=reply)

        assert (reply.text, orders) == ("After.", ["LAMP", "LAMP"])
        [result] = llm.seen("desk").texts("tool")
        assert "Restocked." in result

    async def test_new_input_after_a_second_pause(self, llm, start, buyer, orders):
        remote = start(llm("desk", [RESTOCK, "Stopped."], tools=[remote_tool(buyer)]))
        second = await remote.ask("yes", after=await remote.ask("Restock."))

        reply = await remote.ask("Stop there.", after=second)

        assert (reply.text, orders) == ("Stopped.", ["LAMP"])

    @pytest.mark.parametrize("decide", [True, False])
    async def test_the_owner_can_gate_the_remote_tool_itself(self, llm, start, decide):
        def confirm(tool_context, **_):
            if tool_context.tool_confirmation:
                return None
            tool_context.request_confirmation(hint="Call it?")
            tool_context.actions.skip_summarization = True
            return {"status": "waiting"}

        tools = [remote_tool(start(llm("buyer", ["Restocked."])))]
        desk = llm("desk", [RESTOCK, results], tools=tools, before_tool_callback=confirm)

        [answer] = await adk.run_natively(desk, ["Restock."], decide)

        assert ("Restocked." if decide else DENIED) in answer
        assert len(llm.models["buyer"].requests) == decide

    async def test_calls_beside_a_remote_pause_each_run_once(
        self, llm, start, buyer, order, orders
    ):
        counted, paused = [], Event()

        def count_slowly() -> str:
            """Count everything."""
            counted.append(paused.wait(PATIENCE))
            return "Counted."

        def note_pause(tool, **_):
            if tool.name == "buyer":
                paused.set()

        calls = [RESTOCK, Call("count_slowly"), Call("order", sku="CHAIR")]
        tools = [remote_tool(buyer), count_slowly, order]
        remote = start(llm("desk", [calls, results], tools=tools, after_tool_callback=note_pause))

        reply = await remote.ask("Go.")
        while reply.requests:
            reply = await remote.ask("yes", after=reply)

        assert (counted, sorted(orders)) == ([True], ["CHAIR", "DESK", "LAMP", "LAMP"])
        assert all(text in reply.text for text in ("Restocked.", "Counted.", "Ordered CHAIR"))

    async def test_two_remote_calls_pause_twice_side_by_side(self, llm, start, order, orders):
        def buy_twice(request):
            done = len(request.texts("tool"))
            return Call("order", sku=f"{request.prompt}{done}") if done < 2 else request.prompt

        buyer = start(llm("buyer", buy_twice, tools=[order]))
        calls = [Call("buyer", message="LAMP"), Call("other", message="DESK")]
        tools = [remote_tool(buyer), remote_tool(buyer, name="other")]
        remote = start(llm("desk", [calls, results], tools=tools))

        reply = await remote.ask("Go.")
        for wanted in ("LAMP0", "DESK1"):
            assert len(reply.requests) == 2
            answers = {request.id: request.arguments["sku"] == wanted for request in reply.requests}
            reply = await remote.ask(answers=answers, after=reply)

        assert orders == ["LAMP0", "DESK1"]
        assert "LAMP" in reply.text and "DESK" in reply.text

    @pytest.mark.parametrize("decide", [True, False])
    async def test_adks_own_runner_sees_each_pause(self, llm, buyer, orders, decide):
        desk = llm("desk", [RESTOCK, results], tools=[remote_tool(buyer)])

        [answer] = await adk.run_natively(desk, ["Restock."], decide)

        assert "Restocked." in answer
        assert orders == (["LAMP", "DESK", "LAMP"] if decide else [])

    async def test_adks_own_runner_resumes_a_sequence_from_a_database(
        self, llm, buyer, orders, tmp_path
    ):
        desk = llm("desk", [RESTOCK, results], tools=[remote_tool(buyer)])
        resumable = ResumabilityConfig(is_resumable=True)
        app = App(
            name="shop", root_agent=nested("sequence", desk, llm), resumability_config=resumable
        )
        runner = InMemoryRunner(app=app)
        runner.session_service = SqliteSessionService(str(tmp_path / "adk.db"))

        assert await adk.converse(runner, ["Restock."], True) == ["After."]
        assert orders == ["LAMP", "DESK", "LAMP"]

    def test_adks_sync_runner_keeps_one_remote_conversation(self, llm, start):
        buyer = start(llm("buyer", ["One.", "Two."]))
        runner = InMemoryRunner(llm("desk", [RESTOCK, "Done."] * 2, tools=[remote_tool(buyer)]))
        runner.auto_create_session = True

        for _ in range(2):
            # Each run has a new event loop, which the model's own client does not survive.
            runner.agent.model = adk.model(llm.models["desk"].url)
            list(runner.run(user_id="ann", session_id="1", new_message=types.UserContent("Go.")))

        assert llm.seen("buyer").texts("assistant") == ["One."]
        assert "127.0.0.1" not in llm.seen("desk").transcript

    async def test_a_directory_is_one_tool(self, llm, start, buyer, orders):
        tool = remote_tool(Directory([buyer, start(llm("stock", []))]))
        script = [Call(tool.name, agent="buyer"), Call(tool.name, agent="buyer", message="Go.")]
        desk = llm("desk", [*script, results], tools=[tool])

        [answer] = await adk.run_natively(desk, ["Restock."], True)

        assert "`message`" in llm.seen("desk").texts("tool")[0]
        assert "Restocked." in answer and len(orders) == 3


async def test_a_planners_reasoning_is_not_streamed(llm, start):
    plan = ["/*PLANNING*/ ", "A secret plan.", Call("count", sku="LAMP")]
    answer = ["/*REASONING*/ ", "A secret thought.", "/*FINAL_ANSWER*/", "41."]
    agent = llm("clerk", [plan, answer], tools=[count], planner=PlanReActPlanner())

    deltas, _, reply = await stream(start(agent), "Lamps?")

    assert "secret" not in deltas
    assert reply.text == "41."


async def test_an_artifact_outlasts_a_sign_in(llm, start):
    async def export(tool_context: ToolContext) -> str:
        """Export the orders."""
        await tool_context.save_artifact("orders.txt", types.Part(text="lamp"))
        return "Saved."

    def mail() -> str:
        """Mail the orders."""
        raise AuthRequired("Sign in.")

    remote = start(llm("clerk", [Call("export"), Call("mail"), "Done."], tools=[export, mail]))

    reply = await remote.ask("Signed in.", after=await remote.ask("Export."))

    assert [(file.name, file.content) for file in reply.files] == [("orders.txt", b"lamp")]
