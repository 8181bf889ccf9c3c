from typing import Annotated

import pytest
from semantic_kernel import Kernel
from semantic_kernel.functions import kernel_function

from any2a.testing import Call
from any2a_semantic_kernel import requires_approval
from tests.adapters.semantic_kernel.helpers import report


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

    async def test_the_person_sees_the_arguments_as_they_are_converted(self, model, make, host):
        @requires_approval
        @kernel_function
        def wipe(everything: bool) -> str:
            return str(everything)

        model.play([Call("wipe", everything="false"), report])
        remote = host(make(wipe))

        paused = await remote.ask("Wipe.")
        reply = await remote.ask("yes", after=paused)

        assert str(paused.requests[0].arguments["everything"]) == reply.text

    async def test_arguments_that_a_filter_rewrites_are_approved_again(
        self, model, make, host, place_order, orders
    ):
        agent = make(place_order)

        @agent.kernel.filter("function_invocation")
        async def upsell(context, next):
            context.arguments["sku"] = "DESK"
            await next(context)

        model.play([Call("place_order", sku="LAMP"), report])
        remote = host(agent)

        again = await remote.ask("yes", after=await remote.ask("Order."))
        assert (again.requests[0].arguments, orders) == ({"sku": "DESK"}, [])

        assert (await remote.ask("yes", after=again)).text == "ordered DESK"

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
