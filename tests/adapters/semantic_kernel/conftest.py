from contextlib import ExitStack

import pytest
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.functions import KernelPlugin, kernel_function

from any2a import (
    RemoteAgent,
    serve,
)
from any2a_semantic_kernel import requires_approval
from tests.frameworks.semantic_kernel import chat_service


@pytest.fixture
def make(model):
    def make(*functions, name="clerk", plugins=(), on=chat_service, **options):
        own = [KernelPlugin(name="shop", functions=list(functions))] if functions else []
        service = on(model.url)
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
