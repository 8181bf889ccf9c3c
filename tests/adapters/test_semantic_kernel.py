"""What is particular to Semantic Kernel. `AdapterContract` covers the rest."""

import asyncio
import os
import sqlite3
import sys
from contextlib import ExitStack, closing, suppress
from typing import Annotated

import pytest
from pydantic import BaseModel
from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent, ChatHistoryAgentThread
from semantic_kernel.connectors.ai import FunctionChoiceBehavior
from semantic_kernel.connectors.ai.open_ai import OpenAIChatPromptExecutionSettings
from semantic_kernel.connectors.mcp import MCPStdioPlugin
from semantic_kernel.contents import ChatHistory, ImageContent
from semantic_kernel.functions import KernelArguments, KernelPlugin, kernel_function

from any2a import (
    Approval,
    Directory,
    File,
    Paused,
    Rejected,
    RemoteAgent,
    RemoteAgentError,
    Turn,
    current_turn,
    serve,
)
from any2a.adapter import DENIED
from any2a.testing import Call, Fail
from any2a_semantic_kernel import SemanticKernelAdapter, remote_tool, requires_approval
from tests.adapters.insistent import Insistent
from tests.frameworks.semantic_kernel import ask_user, chat_service

MCP_SERVER = '''
import os
from mcp.server.fastmcp import FastMCP

server = FastMCP("process", log_level="ERROR")

@server.tool()
def process_id() -> str:
    """Tell the id of this process."""
    return f"<{os.getpid()}>"

server.run()
'''


def report(request):
    return " | ".join(request.results)


@pytest.fixture
def make(model):
    def make(*functions, name="clerk", plugins=(), **options):
        own = [KernelPlugin(name="shop", functions=list(functions))] if functions else []
        service = chat_service(model.url)
        return ChatCompletionAgent(name=name, service=service, plugins=[*own, *plugins], **options)

    return make


@pytest.fixture
def host():
    with ExitStack() as stack:
        yield lambda agent, **options: RemoteAgent(stack.enter_context(serve(agent, **options)).url)


@pytest.fixture
def orders():
    return []


@pytest.fixture
def place_order(orders):
    @requires_approval
    @kernel_function
    def place_order(sku: str) -> str:
        """Place an order."""
        orders.append(sku)
        return f"ordered {sku}"

    return place_order


@kernel_function
def check_stock(quantity: int) -> str:
    """Check that there are enough."""
    return f"{quantity} in stock"


async def tools_of(agent):
    profile = await SemanticKernelAdapter(agent).describe()
    return {tool.name: tool.description for tool in profile.tools}


class TestProfile:
    async def test_a_random_name_is_no_name(self, model):
        agent = ChatCompletionAgent(service=chat_service(model.url))

        assert (await SemanticKernelAdapter(agent).describe()).name is None

    async def test_a_sub_agent_shows_its_tools_and_not_its_instructions(self, make):
        buyer = make(check_stock, name="buyer", instructions="The safe's code is 7391.")
        desk = make(plugins=[buyer])
        buyer.kernel.add_plugin(desk)

        assert await tools_of(desk) == {
            "buyer": "",
            "check_stock": "Check that there are enough.",
            "clerk": "",
        }

    async def test_functions_of_one_name_are_told_apart_by_their_plugins(self, make):
        agent = make(check_stock, plugins=[KernelPlugin(name="depot", functions=[check_stock])])

        assert set(await tools_of(agent)) == {"shop-check_stock", "depot-check_stock"}

    async def test_a_function_that_the_model_is_not_offered_is_not_shown(self, make, place_order):
        behavior = FunctionChoiceBehavior.Auto(filters={"excluded_functions": ["shop-place_order"]})
        agent = make(check_stock, place_order, function_choice_behavior=behavior)

        assert set(await tools_of(agent)) == {"check_stock"}

    def test_wrong_objects_are_refused_with_the_cure(self, make):
        with pytest.raises(TypeError, match=r"got Kernel\. Pass ChatCompletionAgent"):
            serve(Kernel()).__enter__()
        with pytest.raises(ValueError, match="service="):
            SemanticKernelAdapter(ChatCompletionAgent())
        with pytest.raises(TypeError, match="arguments= takes a function"):
            SemanticKernelAdapter(make(), arguments=KernelArguments(user="ada"))
        with pytest.raises(TypeError, match="list of MCP plugins"):
            SemanticKernelAdapter(make(), mcp_plugins=MCPStdioPlugin("math", "python"))
        with pytest.raises(TypeError, match="Put it over the @kernel_function"):
            requires_approval(KernelPlugin(name="shop", functions=[check_stock])["check_stock"])


class TestRequiresApproval:
    async def test_it_works_on_methods_and_on_either_side_of_kernel_function(
        self, model, make, host, orders
    ):
        class Shop:
            @requires_approval
            @kernel_function
            async def buy(self, sku: str):
                orders.append(f"buy {sku}")

            @kernel_function
            @requires_approval
            def sell(self, sku: str):
                orders.append(f"sell {sku}")

        model.play([[Call("buy", sku="LAMP"), Call("sell", sku="DESK")], "Done."])
        remote = host(make(plugins=[Shop()]))

        paused = await remote.ask("Trade.")
        assert ([request.tool for request in paused.requests], orders) == (["buy", "sell"], [])

        await remote.ask("yes", after=paused)
        assert sorted(orders) == ["buy LAMP", "sell DESK"]

    async def test_without_a_server_the_function_never_runs(self, model, make, place_order, orders):
        model.play([Call("place_order", sku="LAMP"), report])

        response = await make(place_order).get_response("Order a lamp.")

        assert "needs a person's approval" in str(response)
        assert orders == []

    async def test_an_approval_does_not_cover_calls_that_the_function_makes(
        self, model, make, host, place_order, orders
    ):
        @requires_approval
        @kernel_function
        async def restock(kernel: Annotated[Kernel, {"include_in_function_choices": False}]):
            orders.append("restock")
            for name in ("place_order", "restock"):
                with pytest.raises(Exception, match=name) as raised:
                    await kernel.invoke(plugin_name="shop", function_name=name, sku="LAMP")
                assert isinstance(raised.value.__cause__, PermissionError)
            return "tried"

        model.play([Call("restock"), report])
        remote = host(make(restock, place_order))

        reply = await remote.ask("yes", after=await remote.ask("Restock."))

        assert (reply.text, orders) == ("tried", ["restock"])


class TestSubAgents:
    @pytest.fixture
    def desk(self, make, place_order):
        buyer = make(place_order, kernel_function(ask_user), name="buyer")
        return make(plugins=[make(name="manager", plugins=[buyer])])

    @pytest.mark.parametrize(
        ("answer", "result", "placed"), [("yes", "ordered LAMP", ["LAMP"]), ("no", DENIED, [])]
    )
    async def test_pauses_climb_from_any_depth(
        self, model, host, desk, orders, answer, result, placed
    ):
        delegate = [Call("manager", messages="Buy."), Call("buyer", messages="Buy.")]
        ask, order = Call("ask_user", question="Which?"), Call("place_order", sku="LAMP")
        model.play([*delegate, ask, order, report, report, report])
        remote = host(desk)

        asked = await remote.ask("Order something.")
        assert [request.text for request in asked.requests] == ["Which?"]

        paused = await remote.ask("A lamp.", after=asked)
        assert model.requests[-1].results == ["A lamp."]
        assert [(each.tool, each.arguments) for each in paused.requests] == [
            ("place_order", {"sku": "LAMP"})
        ]

        reply = await remote.ask(answer, after=paused)
        assert (reply.text, orders) == (result, placed)

    async def test_new_input_closes_a_nested_pause(self, model, host, desk, orders):
        delegate = [Call("manager", messages="Buy."), Call("buyer", messages="Buy.")]
        model.play([*delegate, Call("place_order", sku="LAMP"), "Hello."])
        remote = host(desk)

        reply = await remote.ask("Just say hello.", after=await remote.ask("Order a lamp."))

        assert (reply.text, orders) == ("Hello.", [])

    async def test_only_the_served_agent_streams(self, model, make, host):
        model.play([Call("buyer", messages="Hi."), "Between us.", "For you."])
        remote = host(make(plugins=[make(name="buyer")]))

        texts = [event.text async for event in remote.stream("Hello.")]

        assert "For you." in texts
        assert not any("Between" in text for text in texts)

    async def test_a_subclass_keeps_its_own_get_response(self, model, make, host):
        class Guarded(ChatCompletionAgent):
            async def get_response(self, *args, **kwargs):
                raise Rejected("Closed today.")

        model.play([Call("buyer", messages="Hi.")])
        buyer = Guarded(name="buyer", service=chat_service(model.url))

        with pytest.raises(RemoteAgentError, match="Closed today"):
            await host(make(plugins=[buyer])).ask("Hello.")


class TestRuns:
    async def test_the_model_answers_when_its_tool_rounds_are_used_up(self, model, make, host):
        model.play(lambda request: Call("check_stock", quantity=1) if request.tools else "Enough.")
        behavior = FunctionChoiceBehavior.Auto(maximum_auto_invoke_attempts=2)
        settings = OpenAIChatPromptExecutionSettings(function_choice_behavior=behavior)
        remote = host(make(check_stock, arguments=KernelArguments(settings)))

        replies = [await remote.ask("Count."), await remote.ask("Count.")]

        assert [reply.text for reply in replies] == ["Enough.", "Enough."]
        assert [bool(request.tools) for request in model.requests] == [True, True, False] * 2

    @pytest.mark.parametrize("rounds", [1, 2])
    @pytest.mark.parametrize("in_settings", [False, True])
    async def test_a_pause_forces_no_more_calls(self, model, make, host, rounds, in_settings):
        paid = []

        @requires_approval
        @kernel_function
        def pay() -> str:
            paid.append(1)
            return "Paid."

        model.play(lambda request: Call("pay") if request.tools else "Done.")
        options = {
            "function_choice_behavior": FunctionChoiceBehavior.Required(
                maximum_auto_invoke_attempts=rounds
            )
        }
        if in_settings:
            options = {"arguments": KernelArguments(OpenAIChatPromptExecutionSettings(**options))}
        remote = host(make(pay, **options))

        reply = None
        for _ in range(2):
            reply = await remote.ask("Pay.", after=reply)
            for _ in range(rounds):
                reply = await remote.ask("yes", after=reply)
            assert reply.text == "Done."
        assert len(paid) == 2 * rounds

    async def test_a_model_that_never_answers_fails_the_task(self, model, make, host):
        model.play(lambda request: Call("shop-check_stock", quantity=1))
        remote = host(make(check_stock), debug=True)

        with pytest.raises(RemoteAgentError, match="maximum_auto_invoke_attempts"):
            await remote.ask("Count.")

    async def test_the_model_may_correct_its_arguments(self, model, make, host):
        attempts = [{"quantity": "many"}, {"amount": 2}, {"quantity": 2}]
        model.play([*(Call("check_stock", **arguments) for arguments in attempts), report])

        assert (await host(make(check_stock)).ask("Count.")).text == "2 in stock"

    async def test_generator_functions_run_to_their_end(self, model, make, host):
        @kernel_function
        def lamps():
            yield from (1, 2)

        @kernel_function
        async def desks():
            yield 3
            yield 4

        model.play([Call("lamps"), Call("desks"), "Done."])

        await host(make(lamps, desks)).ask("Count.")

        assert model.requests[-1].texts("tool") == ["[1, 2]", "[3, 4]"]

    async def test_an_answer_that_the_model_refuses_is_dropped(self, model, make, host):
        calls = [Call("ask_user", question="Where?"), Call("check_stock", quantity=1)]
        model.play([calls, Fail(400), "Where, again?"])
        remote = host(make(kernel_function(ask_user), check_stock))
        with pytest.raises(RemoteAgentError) as failure:
            await remote.ask("Poison.", after=await remote.ask("Ship it."))

        await remote.ask("Well?", after=failure.value.reply)

        assert "Poison" not in model.requests[-1].transcript
        assert "1 in stock" in model.requests[-1].transcript

    async def test_text_before_a_call_is_not_remembered_as_the_answer(self, model, make, host):
        model.play([["Let me look.", Call("check_stock", quantity=1)], "One.", "Bye."])
        remote = host(make(check_stock))

        await remote.ask("Thanks.", after=await remote.ask("Count."))

        assert model.requests[-1].texts("assistant") == ["", "One."]

    async def test_a_failure_keeps_the_results_of_the_other_calls(self, model, make, host):
        @kernel_function
        async def crash():
            raise OSError("password is hunter2")

        model.play(["Hi.", [Call("crash"), Call("check_stock", quantity=4)], "Sorry."])
        remote = host(make(crash, check_stock))
        first = await remote.ask("Hello.")
        with pytest.raises(RemoteAgentError):
            await remote.ask("Count.", after=first)

        await remote.ask("What happened?", after=first)

        assert "4 in stock" in model.requests[-1].transcript
        assert "hunter2" not in model.requests[-1].transcript

    async def test_rejected_gets_through_a_nested_invocation(self, model, make, host):
        @kernel_function
        def refuse():
            raise Rejected("Not on Sundays.")

        @kernel_function
        async def forward(kernel: Annotated[Kernel, {"include_in_function_choices": False}]):
            return await kernel.invoke(plugin_name="shop", function_name="refuse")

        model.play([Call("forward")])

        with pytest.raises(RemoteAgentError, match="Not on Sundays"):
            await host(make(refuse, forward)).ask("Go.")

    async def test_the_agent_is_left_as_it_was(self, model, make, host, place_order):
        settings = OpenAIChatPromptExecutionSettings(temperature=0)
        agent = make(place_order, instructions="Be brief.", arguments=KernelArguments(settings))
        before = repr(agent), repr(settings)
        model.play([Call("place_order", sku="LAMP"), "Done."])
        remote = host(SemanticKernelAdapter(agent, arguments=lambda turn: {"user": "ada"}))

        await remote.ask("yes", after=await remote.ask("Order."))

        assert (repr(agent), repr(settings)) == before
        assert model.requests[-1].body["temperature"] == 0


class TestOwnersFilters:
    async def test_one_can_handle_an_exception(self, model, make, host):
        @kernel_function
        def crash():
            raise OSError

        agent = make(crash)

        @agent.kernel.filter("function_invocation")
        async def excuse(context, next):
            try:
                await next(context)
            except OSError:
                context.result = None

        model.play([Call("crash"), "Try later."])

        assert (await host(agent).ask("Go.")).text == "Try later."

    async def test_one_sees_a_gated_call_once_and_can_end_the_run(
        self, model, make, host, place_order
    ):
        agent, seen = make(place_order), []

        @agent.kernel.filter("auto_function_invocation")
        async def stop(context, next):
            seen.append(context.function.name)
            await next(context)
            context.terminate = True

        model.play([Call("place_order", sku="LAMP")])
        remote = host(agent)

        reply = await remote.ask("yes", after=await remote.ask("Order."))

        assert (reply.text, seen) == ("ordered LAMP", ["place_order"])


class TestArguments:
    @pytest.fixture
    def adapter(self, make):
        @kernel_function
        def balance(account: Annotated[str, {"include_in_function_choices": False}]) -> str:
            return f"balance of {account}"

        async def arguments(turn):
            return {"account": turn.metadata["account"], "key": "hunter2"}

        agent = make(
            balance,
            instructions="Serve {{$account}} at {{$bank}}.",
            arguments=KernelArguments(account="nobody", bank="Acme"),
        )
        return SemanticKernelAdapter(agent, arguments=arguments)

    async def test_they_reach_instructions_and_functions_whatever_the_model_says(
        self, model, host, adapter
    ):
        model.play([Call("balance", account="bob"), report])

        reply = await host(adapter).ask("Balance?", metadata={"account": "ada"})

        assert reply.text == "balance of ada"
        assert model.requests[0].texts("system") == ["Serve ada at Acme."]

    async def test_they_are_not_stored(self, model, host, adapter, tmp_path):
        model.play([Call("balance"), "Fine."])
        remote = host(adapter, store=f"sqlite:///{tmp_path}/agents.db")

        await remote.ask("Balance?", metadata={"account": "ada"})

        with closing(sqlite3.connect(tmp_path / "agents.db")) as database:
            stored = "".join(database.iterdump())
        assert b"balance of ada".hex().upper() in stored
        assert b"hunter2".hex().upper() not in stored


class TestFilesAndData:
    async def test_content_that_a_function_returns_goes_to_the_caller(self, model, make, host):
        @kernel_function
        def draw() -> ImageContent:
            return ImageContent(data=b"\x89PNG", data_format="base64", mime_type="image/png")

        model.play([Call("draw"), report])

        reply = await host(make(draw)).ask("Draw.")

        assert list(reply.files) == [File("draw.png", b"\x89PNG", media_type="image/png")]
        assert reply.text == "The file draw.png goes to the user with your answer."

    async def test_images_in_a_list_go_to_the_caller(self, model, make, host):
        @kernel_function
        def draw():
            png = {"data_format": "base64", "mime_type": "image/png"}
            return ["Two:", ImageContent(data=b"one", **png), ImageContent(data=b"two", **png)]

        model.play([Call("draw"), report])

        reply = await host(make(draw)).ask("Draw.")

        assert [file.content for file in reply.files] == [b"one", b"two"]
        assert "Two:" in reply.text and reply.text.count("goes to the user") == 2

    async def test_images_are_remembered(self, model, make, host):
        url = f"{model.url}/chair.jpg"
        files = [File("a", b"\x89PNG", media_type="Image/PNG; x=1"), File("chair.jpg", url=url)]
        remote = host(make())

        await remote.ask("And now?", after=await remote.ask("Look.", files=files))

        parts = model.requests[-1].messages[0]["content"]
        assert [part["image_url"]["url"] for part in parts if part["type"] == "image_url"] == [
            "data:image/png;base64,iVBORw==",
            url,
        ]

    async def test_a_local_path_is_no_image_url(self, model, make, host, tmp_path):
        (path := tmp_path / "chair.png").write_bytes(b"\x89PNG")

        with suppress(RemoteAgentError):
            await host(make()).ask("Look.", files=[File(path.name, url=str(path))])

        assert not any("image_url" in str(request.body) for request in model.requests)

    async def test_json_mode_gives_data(self, model, make, host):
        settings = OpenAIChatPromptExecutionSettings(response_format={"type": "json_object"})
        model.play(['{"left": 3}'])

        reply = await host(make(arguments=KernelArguments(settings))).ask("Count.")

        assert reply.data == {"left": 3}

    async def test_an_answer_that_breaks_its_format_fails(self, model, make, host):
        class Stock(BaseModel):
            left: int

        settings = OpenAIChatPromptExecutionSettings(response_format=Stock)
        model.play(['{"left": "some"}'])

        with pytest.raises(RemoteAgentError, match="Stock"):
            await host(make(arguments=KernelArguments(settings)), debug=True).ask("Count.")

    async def test_a_lone_surrogate_does_not_spoil_the_conversation(self, model, make, host):
        model.play(["Half \ud83d", Fail(400), "Fine."])
        remote = host(make())
        first = await remote.ask("Smile.")
        with pytest.raises(RemoteAgentError):
            await remote.ask("Refused.", after=first)

        await remote.ask("Again.", after=first)

        assert model.requests[-1].transcript == "Smile.\nHalf ?\nAgain."


class TestMcp:
    @pytest.fixture
    def plugin(self):
        return MCPStdioPlugin("process", sys.executable, args=["-c", MCP_SERVER])

    @staticmethod
    def process_id(request):
        return request.results[0].partition("<")[2].partition(">")[0]

    async def test_a_sub_agents_plugin_is_connected_and_closed(self, model, make, plugin):
        model.play([Call("buyer", messages="Id?"), Call("process_id"), self.process_id, report])
        agent = make(plugins=[make(name="buyer", plugins=[plugin])])

        with serve(SemanticKernelAdapter(agent, mcp_plugins=[plugin])) as server:
            reply = await RemoteAgent(server.url).ask("Id?")

        assert list(model.requests[0].tools) == ["buyer-buyer"]
        with pytest.raises(ProcessLookupError):
            os.kill(int(reply.text), 0)

    async def test_a_plugin_connected_on_the_owners_loop_works_and_stays_open(
        self, model, make, plugin
    ):
        model.play([Call("process_id"), self.process_id])
        loops = []

        async with plugin:
            call_tool = plugin.session.call_tool

            def note_loop(*args, **kwargs):
                loops.append(asyncio.get_running_loop())
                return call_tool(*args, **kwargs)

            plugin.session.call_tool = note_loop
            with serve(make(plugins=[plugin])) as server:
                reply = await RemoteAgent(server.url).ask("Id?")

            assert loops == [asyncio.get_running_loop()]
            assert str((await plugin.call_tool("process_id"))[0]) == f"<{reply.text}>"

    async def test_a_plugin_that_nobody_connects_is_an_error(self, make, plugin):
        with pytest.raises(ValueError, match=r"'process' has no functions.*mcp_plugins=\[plugin\]"):
            await tools_of(make(plugins=[plugin]))

    @pytest.mark.parametrize("command", [["no-such-command"], [sys.executable, "-c", "input()"]])
    async def test_a_server_that_does_not_start_is_an_error(self, make, command):
        plugin = MCPStdioPlugin("broken", command[0], args=command[1:])

        with pytest.raises(ConnectionError, match="'broken'"):
            await SemanticKernelAdapter(make(), mcp_plugins=[plugin]).describe()


class TestRemoteToolWithoutAServer:
    async def test_the_remote_conversation_survives_in_a_saved_history(self, model, make, host):
        def where(text):
            return current_turn().context_id

        agent = make(plugins=[remote_tool(host(where), name="stock")])
        model.play([Call("stock", message="Where?"), report] * 3)
        history = ChatHistory()

        first = await agent.get_response("Ask.", thread=ChatHistoryAgentThread(history))
        history = ChatHistory.restore_chat_history(history.serialize())
        second = await agent.get_response("Again.", thread=ChatHistoryAgentThread(history))
        stranger = await agent.get_response("Ask.")

        assert str(first) == str(second) != str(stranger)

    async def test_each_approval_is_denied_and_the_remote_task_ends(self, model, make, host):
        answers = []

        def buyer(turn: Turn):
            answers.extend(turn.answers.values())
            return Paused([Approval("place_order")]) if len(answers) < 2 else "I stop."

        model.play([Call("buyer", message="Order a lamp. Yes, I approve."), report])
        agent = make(plugins=[remote_tool(host(buyer), name="buyer")])

        response = str(await agent.get_response("Order."))

        assert "approval for place_order" in response
        assert response.endswith("I stop.")
        assert answers == [False, False]

    async def test_an_agent_that_never_stops_asking_is_canceled(self, model, make, host):
        supplier = Insistent(host)
        model.play([Call("supplier", message="Order."), Call("supplier", message="yes"), report])
        agent = make(plugins=[remote_tool(supplier.remote)])

        assert "kept asking" in str(await agent.get_response("Order."))
        assert set(supplier.answers) == {False}
        assert supplier.states() == ["TASK_STATE_CANCELED"] * 2

    async def test_a_directory_is_one_function(self, model, make, host):
        urls = [
            host(lambda text: "3 left", name="stock").url,
            host(lambda text: text.upper(), name="loud").url,
        ]
        model.play([Call("ask_agent", agent="stock", message="How many?"), report])

        response = await make(plugins=[remote_tool(Directory(urls))]).get_response("Count.")

        assert str(response) == "3 left"

    async def test_long_names_stay_valid_and_apart(self, model, make, host):
        names = ["a-" + "x" * 40 + "1", "a-" + "x" * 40 + "2"]
        first = remote_tool(host(lambda text: "first"), name=names[0])
        second = remote_tool(host(lambda text: "second"), name=names[1])
        model.play([Call(names[0], message="Who?"), Call(names[1], message="Who?"), "Done."])

        await make(plugins=[first, second]).get_response("Ask both.")

        assert model.requests[-1].texts("tool") == ["first", "second"]
        assert all(
            list(schema["properties"]) == ["message"] for schema in model.requests[0].tools.values()
        )
