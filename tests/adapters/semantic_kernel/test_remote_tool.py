import asyncio

import pytest
from semantic_kernel.agents import ChatHistoryAgentThread
from semantic_kernel.contents import ChatHistory
from semantic_kernel.functions import KernelArguments

from any2a import (
    Approval,
    Directory,
    Paused,
    RemoteTool,
    Turn,
    current_turn,
)
from any2a.testing import Call
from any2a_semantic_kernel import remote_tool
from tests.adapters.insistent import Insistent
from tests.adapters.semantic_kernel.helpers import report
from tests.frameworks.semantic_kernel import anthropic, chat_service, gemini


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

    @pytest.mark.parametrize("service", [chat_service, gemini, anthropic])
    async def test_every_connector_shows_the_tools_own_schema(self, model, make, host, service):
        remote = host(lambda text: "3 left", name="stock")
        model.play([Call("stock", message="How many?"), report])

        response = await make(plugins=[remote_tool(remote)], on=service).get_response("Count.")

        (schema,) = model.requests[0].tools.values()
        assert str(response).count("3 left") == 1
        assert list(schema["properties"]) == list(RemoteTool(remote).parameters["properties"])
        assert all(each["type"] for each in schema["properties"].values())
        assert schema["required"] == ["message"]

    async def test_data_goes_down_but_not_the_agents_own_argument(self, model, make, host):
        def books(turn: Turn):
            return str(list(turn.data))

        model.play([Call("books", message="A", data='{"n": 1}'), Call("books", message="B"), "Ok."])
        plugins = [remote_tool(host(books))]

        await make(plugins=plugins, arguments=KernelArguments(data="[7]")).get_response("Send.")

        assert model.requests[-1].texts("tool") == ["[{'n': 1}]", "[]"]

    async def test_a_slow_agent_is_given_up_after_the_timeout(self, model, make, host):
        async def slow(text):
            await asyncio.Event().wait()

        model.play([Call("slow", message="Go."), report])

        response = await make(plugins=[remote_tool(host(slow), timeout=0.2)]).get_response("Go.")

        assert "0.2" in str(response)
