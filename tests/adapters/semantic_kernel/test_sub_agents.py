import pytest
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.functions import kernel_function

from any2a import (
    Rejected,
    RemoteAgentError,
)
from any2a.adapter import DENIED
from any2a.testing import Call
from tests.adapters.semantic_kernel.helpers import report
from tests.frameworks.semantic_kernel import ask_user, chat_service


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
