import pytest
from strands import Agent, tool

from tests.frameworks.strands import chat_model


@pytest.fixture
def make(model):
    def make(*tools, name="clerk", **options):
        options = {"retry_strategy": None} | options
        return Agent(chat_model(model.url), name=name, tools=list(tools), **options)

    return make


@pytest.fixture
def ran():
    return []


@pytest.fixture
def check_stock(ran):
    @tool
    def check_stock(sku: str) -> str:
        """Count an item."""
        ran.append(f"check {sku}")
        return f"41 of {sku}"

    return check_stock


@pytest.fixture
def place_order(ran):
    @tool
    def place_order(sku: str) -> str:
        """Order an item."""
        ran.append(f"order {sku}")
        return f"Ordered {sku}"

    return place_order
