"""What the card says of an agent."""

import pytest
from pydantic_ai import (
    Agent,
    ExternalToolset,
    FunctionToolset,
    ToolDefinition,
)
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from any2a_pydantic_ai import PydanticAIAdapter
from tests.frameworks.pydantic_ai import chat_model, mcp_toolset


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
