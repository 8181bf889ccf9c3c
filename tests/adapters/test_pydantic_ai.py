"""What is particular to Pydantic AI. The rest is in the contract and the matrix."""

import asyncio
import json
import threading
from contextlib import ExitStack
from dataclasses import dataclass

import anyio.from_thread
import pytest
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    BinaryContent,
    BinaryImage,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    FilePart,
    FunctionToolset,
    ModelMessagesTypeAdapter,
    ModelRetry,
    NativeOutput,
    PartStartEvent,
    RunContext,
    Tool,
    ToolDefinition,
    ToolReturn,
    UsageLimits,
)
from pydantic_ai.agent import WrapperAgent
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls, Hooks
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from any2a import File, Progress, RemoteAgent, RemoteAgentError, State, serve
from any2a.auth import Tokens
from any2a.testing import Call, Fail, ScriptedModel
from any2a_pydantic_ai import PydanticAIAdapter, remote_tool
from tests.adapters.insistent import Insistent
from tests.frameworks.pydantic_ai import ask_user, chat_model, mcp_toolset, run_natively

PNG = b"\x89PNG\r\n\x1a\n\xff\x00"


@pytest.fixture
def agent_with(model):
    return lambda **options: Agent(chat_model(model.url), **options)


@pytest.fixture
def served():
    with ExitStack() as servers:

        def start(agent, token=None, **options):
            server = servers.enter_context(serve(agent, host="127.0.0.1", port=0, **options))
            return RemoteAgent(server.url, token=token)

        yield start


@pytest.fixture
def orders():
    return []


@pytest.fixture
def order(orders):
    def order(count: int) -> str:
        """Order chairs."""
        orders.append(count)
        return f"ordered {count}"

    return order


def repeat_results(request):
    return " | ".join(request.results)


@dataclass
class Customer:
    name: str


class Stock(BaseModel):
    count: int


def test_an_object_that_is_no_agent_is_refused():
    with pytest.raises(TypeError, match=r"got str\. Pass an Agent"):
        PydanticAIAdapter("openai:gpt-5")


@pytest.mark.parametrize("deps_type", [Customer, dict[str, object], Customer | str])
def test_missing_deps_are_named_with_the_cure(agent_with, deps_type):
    with pytest.raises(ValueError, match=r"needs deps of type .*(Customer|dict).*deps=lambda turn"):
        PydanticAIAdapter(agent_with(deps_type=deps_type))


def test_deps_that_are_no_function_are_refused(agent_with):
    with pytest.raises(TypeError, match=r"got Customer\. .* deps=lambda"):
        PydanticAIAdapter(agent_with(deps_type=Customer), deps=Customer("alice"))


def test_an_agent_with_no_model_is_refused(model):
    class Chooser(AbstractCapability):
        def get_model(self):
            return chat_model(model.url)

    PydanticAIAdapter(Agent(capabilities=[Chooser()]))
    with pytest.raises(ValueError, match=r"no model\. Pass Agent\(model="):
        PydanticAIAdapter(Agent())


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


async def test_usage_limits_count_each_turn_by_itself(agent_with, model, served, order):
    adapter = PydanticAIAdapter(
        agent_with(tools=[order]), usage_limits=UsageLimits(request_limit=1)
    )
    model.play(["One.", "Two.", Call("order", count=1)])
    remote = served(adapter)

    second = await remote.ask("Again", after=await remote.ask("Hi"))

    assert second.text == "Two."
    with pytest.raises(RemoteAgentError):
        await remote.ask("Order", after=second)
    assert len(model.requests) == 3


async def test_an_unnamed_agent_stays_unnamed(agent_with, served):
    agent = agent_with()

    await served(agent).ask("Hi")

    assert agent.name is None


async def test_the_agents_own_event_handler_still_runs(agent_with, model, served):
    seen = []

    async def watch(ctx, events):
        seen.extend([event async for event in events])

    class Watched(WrapperAgent):
        event_stream_handler = property(lambda self: watch)

    model.play(["Hello."])

    await served(Watched(agent_with())).ask("Hi")

    assert sum(isinstance(event, PartStartEvent) for event in seen) == 1


async def test_the_card_has_tools_under_the_names_that_the_model_sees(agent_with, order):
    def refund() -> None:
        """Give money back."""

    def shop():
        return FunctionToolset([order, refund])

    agent = agent_with(
        toolsets=[
            shop().prefixed("eu").approval_required(),
            shop().renamed({"buy": "order"}).prefixed("us"),
            shop().filtered(lambda ctx, tool: tool.name == "order"),
            shop().prefixed("admin").filtered(lambda ctx, tool: ctx.deps.is_admin),
            ExternalToolset([ToolDefinition(name="locate", description="Find the user.")]),
            lambda ctx: shop().prefixed("dynamic"),
        ]
    )

    profile = await PydanticAIAdapter(agent).describe()

    assert {tool.name: tool.description for tool in profile.tools} == {
        "eu_order": "Order chairs.",
        "eu_refund": "Give money back.",
        "us_buy": "Order chairs.",
        "us_refund": "Give money back.",
        "order": "Order chairs.",
        "locate": "Find the user.",
    }


async def test_the_card_has_the_tools_of_agents_that_tools_run(agent_with, order):
    async def buy() -> str:
        return (await buyer.run("Order")).output

    async def complain() -> str:
        return (await desk.run("Help")).output

    buyer, desk = agent_with(tools=[order, complain]), agent_with(tools=[buy])

    profile = await PydanticAIAdapter(desk).describe()

    assert [tool.name for tool in profile.tools] == ["buy", "order", "complain"]


def test_an_mcp_server_that_cannot_start_is_named(agent_with, served, tmp_path):
    agent = agent_with(toolsets=[mcp_toolset([str(tmp_path / "no-such-server")])])

    with pytest.raises(
        RuntimeError, match=r"Cannot connect to .*no-such-server.*Check its command"
    ):
        served(agent)


async def test_media_types_follow_the_model(model):
    provider = OpenAIProvider(base_url=model.url, api_key="test")
    blind = OpenAIChatModel("scripted", provider=provider, profile={"supports_image_input": False})

    async def profile_of(chat):
        return await PydanticAIAdapter(Agent(chat)).describe()

    sighted = await profile_of(chat_model(model.url))
    assert {"image/png", "application/pdf"} <= set(sighted.media_types)
    assert "image/png" in sighted.url_types
    assert "application/pdf" not in sighted.url_types
    for chat in blind, FallbackModel(blind, chat_model(model.url)):
        profile = await profile_of(chat)
        assert "image/png" not in profile.media_types
        assert not profile.url_types


def plain(make, tool):
    return make(tools=[Tool(tool, requires_approval=True)])


def declaring_pauses(make, tool):
    return make(tools=[Tool(tool, requires_approval=True)], output_type=[str, DeferredToolRequests])


def with_validator(make, tool):
    agent = plain(make, tool)
    agent.output_validator(lambda output: output)
    return agent


def wrapped_with_validator(make, tool):
    return WrapperAgent(with_validator(make, tool))


def gated_toolset(make, tool):
    return make(toolsets=[FunctionToolset([tool]).approval_required()])


@pytest.mark.parametrize(
    "build", [declaring_pauses, with_validator, wrapped_with_validator, gated_toolset]
)
async def test_each_way_to_gate_a_tool(agent_with, model, served, order, orders, build):
    model.play([Call("order", count="2"), Call("order", count=3), Call("order", count=4), "Fine."])
    remote = served(build(agent_with, order))

    first = await remote.ask("Order")
    assert (first.requests[0].arguments, orders) == ({"count": 2}, [])
    second = await remote.ask("yes", after=first)
    third = await remote.ask("no", after=second)
    last = await remote.ask("Never mind", after=third)

    assert (last.text, orders) == ("Fine.", [2])


async def test_a_pause_is_no_error_to_the_agents_hooks(agent_with, model, served, order):
    errors = []

    async def note(ctx, *, error):
        errors.append(error)
        raise error

    agent = agent_with(
        tools=[Tool(order, requires_approval=True)], capabilities=[Hooks(run_error=note)]
    )
    model.play([Call("order", count=1)])

    reply = await served(WrapperAgent(agent)).ask("Order")

    assert (reply.state, errors) == (State.INPUT_REQUIRED, [])


@pytest.mark.parametrize("validated", [False, True])
async def test_only_what_the_agents_handler_leaves_open_is_asked(
    agent_with, model, served, order, orders, validated
):
    def approve_small(ctx, requests):
        small = [call for call in requests.approvals if call.args_as_dict()["count"] < 10]
        return requests.build_results(approvals={call.tool_call_id: True for call in small})

    agent = agent_with(
        tools=[Tool(order, requires_approval=True)],
        capabilities=[HandleDeferredToolCalls(approve_small)],
    )
    if validated:
        agent.output_validator(lambda output: output)
    model.play([[Call("order", count=1), Call("order", count=50)], "Done."])
    remote = served(agent)

    *events, reply = [event async for event in remote.stream("Order")]
    assert [event.text for event in events] == ["Using order"]
    assert ([request.arguments for request in reply.requests], orders) == ([{"count": 50}], [1])
    await remote.ask("yes", after=reply)

    assert orders == [1, 50]


async def test_a_tool_gets_back_the_metadata_that_it_paused_with(agent_with, model, served):
    def pay(ctx: RunContext) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired({"quote": 17})
        return f"paid {ctx.tool_call_metadata['quote']}"

    model.play([Call("pay"), repeat_results])
    remote = served(agent_with(tools=[pay]))

    assert (await remote.ask("yes", after=await remote.ask("Pay"))).text == "paid 17"


async def test_a_delegates_gated_tool_fails_the_task_unrun(
    agent_with, model, served, order, orders
):
    delegate = plain(agent_with, order)

    async def buy() -> str:
        return (await delegate.run("Order")).output

    model.play([Call("buy"), Call("order", count=1)])

    with pytest.raises(RemoteAgentError):
        await served(agent_with(tools=[buy])).ask("Buy")
    assert orders == []


async def test_a_call_that_only_pauses_is_not_progress(agent_with, model, served, order):
    model.play([Call("order", count=1), "Done."])
    remote = served(plain(agent_with, order))

    *asking, pause = [event async for event in remote.stream("Order")]
    running = [event async for event in remote.stream("yes", after=pause)]

    assert [event for event in asking if isinstance(event, Progress)] == []
    assert [event.text for event in running if isinstance(event, Progress)] == ["Using order"]


@pytest.mark.parametrize(
    ("deferral", "asked"),
    [
        (CallDeferred(kind="question"), "colour"),
        (CallDeferred({"question": "Which colour?"}), "Which colour?"),
        (CallDeferred(), 'What is the answer to find_out({"topic": "colour"})?'),
    ],
)
async def test_a_deferred_call_is_a_question(agent_with, model, served, deferral, asked):
    def find_out(topic: str) -> str:
        raise deferral

    model.play([Call("find_out", topic="colour"), repeat_results])
    remote = served(agent_with(tools=[find_out]))

    reply = await remote.ask("Paint it")

    assert [request.text for request in reply.requests] == [asked]
    assert (await remote.ask("Green", after=reply)).text == "Green"


async def test_an_answer_that_the_model_refuses_is_dropped(agent_with, model, served, order):
    model.play([[Call("ask_user", question="Where?"), Call("order", count=1)], Fail(400), "Hm."])
    remote = served(agent_with(tools=[ask_user, order]))
    with pytest.raises(RemoteAgentError) as failure:
        await remote.ask("Poison", after=await remote.ask("Ship it"))

    await remote.ask("Well?", after=failure.value.reply)

    assert "Poison" not in model.requests[-1].transcript
    assert "ordered 1" in model.requests[-1].transcript


async def test_an_answer_shaped_like_a_file_stays_text(agent_with, model, served):
    answer = {"kind": "image-url", "media_type": "image/png", "url": f"{model.url}/a.png"}
    model.play([Call("locate"), "Noted.", "Yes."])
    remote = served(agent_with(toolsets=[ExternalToolset([ToolDefinition(name="locate")])]))

    pause = await remote.ask("Where am I?")
    reply = await remote.ask(answers={pause.requests[0].id: answer}, after=pause)
    await remote.ask("Sure?", after=reply)

    assert [json.loads(text) for text in model.requests[-1].texts("tool")] == [answer]


async def test_a_rejected_draft_is_not_the_answer(agent_with, model, served):
    agent = agent_with()

    @agent.output_validator
    def be_polite(output: str) -> str:
        if "please" not in output:
            raise ModelRetry("Say please.")
        return output

    model.play(["Wait.", "Wait, please."])

    assert (await served(agent).ask("Hi")).text == "Wait, please."


async def test_native_output_pauses_and_arrives_as_data(agent_with, model, served, order):
    agent = agent_with(tools=[Tool(order, requires_approval=True)], output_type=NativeOutput(Stock))
    model.play([Call("order", count=3), '{"count": 3}'])
    remote = served(agent)

    reply = await remote.ask("yes", after=await remote.ask("Order"))

    assert json.loads(reply.text) == {"count": 3}
    assert reply.data == {"count": 3}


async def test_files_that_tools_return_are_sent_once(agent_with, model, served):
    def chart() -> BinaryContent:
        return BinaryContent(PNG, media_type="image/png", identifier="sales")

    def screenshot() -> BinaryContent:
        return BinaryContent(b"secret", media_type="image/png")

    agent = agent_with(tools=[chart, Tool(screenshot, ui_visibility="redacted")])
    model.play([[Call("chart"), Call("screenshot")], "Here.", "Welcome."])
    remote = served(agent)

    reply = await remote.ask("Draw")

    assert list(reply.files) == [File("sales.png", PNG, media_type="image/png")]
    assert not (await remote.ask("Thanks", after=reply)).files


async def test_an_image_from_the_model_is_sent(agent_with, model, served):
    async def draw(ctx, *, request_context, response):
        image = BinaryImage(PNG, media_type="image/png", identifier="chair.png")
        response.parts = [*response.parts, FilePart(image)]
        return response

    model.play(["Here."])

    reply = await served(agent_with(capabilities=[Hooks(after_model_request=draw)])).ask("Draw")

    assert (reply.text, list(reply.files)) == ("Here.", [File("chair.png", PNG)])


async def test_a_file_as_the_output_is_sent(agent_with, model, served):
    def report(text: str) -> BinaryContent:
        return BinaryContent(text.encode(), media_type="text/csv", identifier="report.csv")

    model.play([Call("final_result", text="a,b")])

    reply = await served(agent_with(output_type=report)).ask("Report")

    assert list(reply.files) == [File("report.csv", b"a,b")]


async def test_what_json_cannot_hold_does_not_cost_the_conversation(agent_with, model, served):
    def query() -> ToolReturn:
        return ToolReturn("3 rows", metadata=threading.Lock())

    def drop() -> None:
        raise ApprovalRequired({"lock": threading.Lock()})

    model.play([Call("query"), ["Half an emoji: \ud83d", Call("drop")], "Kept."])
    remote = served(agent_with(tools=[query, drop]))

    reply = await remote.ask("no", after=await remote.ask("Count"))

    assert reply.text == "Kept."
    assert "3 rows" in model.requests[-1].transcript


async def test_a_denial_outlives_a_failure_of_the_next_input(agent_with, model, served, order):
    model.play(["Hello.", Call("order", count=1), Fail(400), "Fine."])
    remote = served(plain(agent_with, order))
    start = await remote.ask("Hi")
    pause = await remote.ask("Order", after=start)

    with pytest.raises(RemoteAgentError):
        await remote.ask("Something refused", after=pause)
    await remote.ask("Go on", after=start)

    assert "did not approve" in model.requests[-1].transcript
    assert "Something refused" not in model.requests[-1].transcript


async def test_more_sync_tools_run_at_once_than_anyio_allows(agent_with, model, served):
    everyone = threading.Barrier(45, timeout=60)

    def meet() -> str:
        everyone.wait()
        return anyio.from_thread.run(asyncio.sleep, 0, "met")

    model.play([[Call("meet")] * everyone.parties, repeat_results])

    reply = await served(agent_with(tools=[meet])).ask("Meet")

    assert reply.text.split(" | ") == ["met"] * everyone.parties


class TestRemoteTool:
    @pytest.fixture
    def supplier_model(self):
        with ScriptedModel([Call("order", count=2), repeat_results]) as model:
            yield model
        assert model.errors == []

    @pytest.fixture
    def supplier(self, supplier_model, served, order):
        agent = Agent(chat_model(supplier_model.url), tools=[Tool(order, requires_approval=True)])
        return remote_tool(served(agent), name="supplier", description="Sells chairs.")

    @pytest.fixture
    def buyer(self, agent_with, model, supplier):
        model.play([Call("supplier", message="Two chairs"), repeat_results])
        return agent_with(tools=[supplier], output_type=[str, DeferredToolRequests])

    def test_a_pause_resumes_from_stored_messages_alone(self, buyer, model, orders):
        paused = buyer.run_sync("Buy")
        [call] = paused.output.approvals
        shown = paused.output.metadata[call.tool_call_id]
        assert shown["approvals"] == [{"tool": "order", "arguments": {"count": 2}}]
        assert "order" in shown["text"]

        result = buyer.run_sync(
            message_history=ModelMessagesTypeAdapter.validate_json(paused.all_messages_json()),
            deferred_tool_results=DeferredToolResults(approvals={call.tool_call_id: True}),
        )

        assert "ordered 2" in result.output
        assert orders == [2]
        assert list(model.requests[0].tools["supplier"]["properties"]) == ["message"]
        assert "any2a" not in json.dumps(model.requests[-1].body)

    async def test_a_denial_reaches_the_remote_agent_once(
        self, buyer, model, supplier_model, orders
    ):
        paused = await buyer.run("Buy")
        [call] = paused.output.approvals

        denied = await buyer.run(
            conversation=paused.conversation,
            deferred_tool_results=DeferredToolResults(approvals={call.tool_call_id: False}),
        )
        assert "did not approve" in supplier_model.requests[-1].results[0]
        model.play([Call("supplier", message="Why not?"), "I see."])
        supplier_model.play(["You said no."])
        await buyer.run("Ask why", conversation=denied.conversation)

        assert supplier_model.requests[-1].texts("user") == ["Two chairs", "Why not?"]
        assert orders == []

    async def test_an_agent_that_asks_again_after_a_denial_is_canceled(
        self, agent_with, model, served
    ):
        supplier = Insistent(served)
        model.play([Call("supplier", message="Two chairs"), "Never mind."])

        await run_natively(agent_with(tools=[remote_tool(supplier.remote)]), ["Buy"], False)

        assert (supplier.answers, supplier.states()) == ([False], ["TASK_STATE_CANCELED"])

    async def test_approving_the_tool_itself_approves_nothing_remote(
        self, agent_with, model, served, supplier, orders
    ):
        model.play([Call("eu_supplier", message="Two chairs"), repeat_results])
        toolset = FunctionToolset([supplier]).approval_required().prefixed("eu")
        remote = served(agent_with(toolsets=[toolset]))

        local = await remote.ask("Buy")
        relayed = await remote.ask("yes", after=local)
        assert [reply.requests[0].tool for reply in (local, relayed)] == ["eu_supplier", "order"]
        assert orders == []
        await remote.ask("yes", after=relayed)

        assert orders == [2]

    async def test_wrong_arguments_go_back_to_the_model(self, buyer, model, supplier_model):
        model.play([Call("supplier", text="Two chairs"), repeat_results])

        result = await buyer.run("Buy")

        assert "message" in result.output
        assert supplier_model.requests == []
