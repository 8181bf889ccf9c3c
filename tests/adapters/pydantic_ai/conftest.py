from contextlib import ExitStack

import pytest
from pydantic_ai import (
    Agent,
)

from any2a import RemoteAgent, serve
from tests.frameworks.pydantic_ai import chat_model


@pytest.fixture
def agent_with(model):
    return lambda **options: Agent(chat_model(model.url), **options)


@pytest.fixture
def served():
    with ExitStack() as servers:

        def start(agent, token=None, **options):
            server = servers.enter_context(serve(agent, host="127.0.0.1", port=0, **options))
            return RemoteAgent(server.url, token=token)

        yield start


@pytest.fixture
def orders():
    return []


@pytest.fixture
def order(orders):
    def order(count: int) -> str:
        """Order chairs."""
        orders.append(count)
        return f"ordered {count}"

    return order
