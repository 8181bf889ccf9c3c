import pytest
from agent_framework import Agent, tool

from tests.frameworks.agent_framework import chat_client


@pytest.fixture
def make(model):
    return lambda *tools, name="clerk", **options: Agent(
        chat_client(model.url), name=name, tools=tools, **options
    )


@pytest.fixture
def orders():
    return []


@pytest.fixture
def place_order(orders):
    @tool(approval_mode="always_require")
    def place_order(sku: str) -> str:
        """Place an order."""
        orders.append(sku)
        return f"ordered {sku}"

    return place_order
