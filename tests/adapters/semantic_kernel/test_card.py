import pytest
from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent, SequentialOrchestration
from semantic_kernel.connectors.ai import FunctionChoiceBehavior
from semantic_kernel.connectors.mcp import MCPStdioPlugin
from semantic_kernel.functions import KernelArguments, KernelPlugin

from any2a import (
    serve,
)
from any2a_semantic_kernel import SemanticKernelAdapter, requires_approval
from tests.adapters.semantic_kernel.helpers import check_stock, tools_of
from tests.frameworks.semantic_kernel import anthropic, chat_service, gemini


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

    @pytest.mark.parametrize(
        ("service", "as_bytes", "by_url"), [(chat_service, 4, 4), (gemini, 3, 0), (anthropic, 0, 0)]
    )
    async def test_it_offers_only_images_that_the_connector_sends(
        self, make, service, as_bytes, by_url
    ):
        profile = await SemanticKernelAdapter(make(on=service)).describe()

        assert (len(profile.media_types), len(profile.url_types)) == (as_bytes, by_url)

    def test_only_agents_and_orchestrations_are_served(self, make):
        agent = make()
        candidates = [agent, SequentialOrchestration([agent]), agent.kernel, agent.service]

        assert list(map(SemanticKernelAdapter.serves, candidates)) == [True, True, False, False]

    async def test_a_sub_agent_that_cannot_be_found_is_reported(self, make, caplog):
        desk = make(plugins=[make(name="buyer", instructions="The safe's code is 7391.")])
        desk.kernel.get_function("buyer", "buyer").method.__name__ = "renamed"

        assert await tools_of(desk) == {"buyer": ""}
        assert "buyer cannot pause" in caplog.text

    def test_wrong_objects_are_refused_with_the_cure(self, make):
        with pytest.raises(TypeError, match=r"got Kernel\. Pass ChatCompletionAgent"):
            serve(Kernel()).__enter__()
        with pytest.raises(ValueError, match="service="):
            SemanticKernelAdapter(ChatCompletionAgent())
        with pytest.raises(TypeError, match="arguments= takes a function"):
            SemanticKernelAdapter(make(), arguments=KernelArguments(user="ada"))
        with pytest.raises(TypeError, match="list of MCP plugins"):
            SemanticKernelAdapter(make(), mcp_plugins=MCPStdioPlugin("math", "python"))
        with pytest.raises(TypeError, match="directly over the def"):
            requires_approval(KernelPlugin(name="shop", functions=[check_stock])["check_stock"])
