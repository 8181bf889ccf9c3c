import pytest
from agents import Agent, function_tool

from tests.frameworks.openai_agents import chat_model


@pytest.fixture
def make(model):
    def make(*tools, name="clerk", on=chat_model, **options):
        return Agent(name=name, model=on(model.url), tools=list(tools), **options)

    return make


@pytest.fixture
def ran():
    return []


@pytest.fixture
def check_stock(ran):
    @function_tool
    def check_stock(sku: str) -> str:
        """Count an item."""
        ran.append(f"check {sku}")
        return f"41 of {sku}"

    return check_stock


@pytest.fixture
def place_order(ran):
    @function_tool(needs_approval=True)
    def place_order(sku: str) -> str:
        """Order an item."""
        ran.append(f"order {sku}")
        return f"Ordered {sku}"

    return place_order
