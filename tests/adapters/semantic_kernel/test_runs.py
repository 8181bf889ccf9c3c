import sqlite3
from contextlib import closing
from typing import Annotated

import pytest
from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai import FunctionChoiceBehavior
from semantic_kernel.connectors.ai.open_ai import OpenAIChatPromptExecutionSettings
from semantic_kernel.functions import KernelArguments, KernelFunctionFromPrompt, kernel_function

from any2a import (
    Rejected,
    RemoteAgentError,
)
from any2a.testing import Call
from any2a_semantic_kernel import SemanticKernelAdapter, requires_approval
from tests.adapters.semantic_kernel.helpers import check_stock, report
from tests.frameworks.semantic_kernel import chat_service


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

    @pytest.mark.parametrize("in_kernel", [False, True])
    async def test_a_prompt_function_is_counted_and_is_no_part_of_the_conversation(
        self, model, make, host, in_kernel
    ):
        motto = KernelFunctionFromPrompt("motto", prompt="Write a motto.")
        agent = make(motto, instructions="{{shop.motto}}")
        if in_kernel:
            agent.service = None
        model.play(["Be kind.", "Hi.", "Be quick.", Call("motto"), "Be brief.", "Bye."])
        remote = host(agent, usage=True)

        reply = await remote.ask("Thanks.", after=await remote.ask("Hello."))

        assert (reply.text, reply.usage.requests) == ("Bye.", 4)
        assert model.requests[3].transcript == "Be quick.\nHello.\nHi.\nThanks."

    @pytest.mark.parametrize("cut_short", [False, True])
    async def test_each_round_of_a_prompt_function_is_counted(self, model, make, host, cut_short):
        async def stop_after_counting(context, next):
            await next(context)
            context.terminate = cut_short and context.function.name == "check_stock"

        with_tools = OpenAIChatPromptExecutionSettings(
            function_choice_behavior=FunctionChoiceBehavior.Auto()
        )
        motto = KernelFunctionFromPrompt(
            "motto", prompt="Go.", prompt_execution_settings=with_tools
        )
        agent = make(motto, check_stock)
        agent.kernel.add_filter("auto_function_invocation", stop_after_counting)
        inner = [Call("check_stock", quantity=1), *([] if cut_short else ["Be kind."])]
        model.play([Call("motto"), *inner, "Bye."])

        reply = await host(agent, usage=True).ask("Hello.")

        assert (reply.text, reply.usage.requests) == ("Bye.", len(model.requests))

    async def test_instructions_that_a_subclass_sets_hold_for_that_run_alone(self, model, host):
        class Echoing(ChatCompletionAgent):
            async def get_response(self, messages, **options):
                self.instructions = f"Repeat {messages}"
                return await super().get_response(messages, **options)

        model.play(["One.", "Two."])
        remote = host(Echoing(service=chat_service(model.url), instructions="Wait."))

        for text in ("one", "two"):
            await remote.ask(text)

        assert [each.texts("system") for each in model.requests] == [["Repeat one"], ["Repeat two"]]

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
