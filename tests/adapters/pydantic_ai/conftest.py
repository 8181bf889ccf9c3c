from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from pydantic_ai import Agent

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
def deploy(tmp_path):
    """Serves an agent in the last one's place: at its address, and on its store."""
    store = f"sqlite:///{tmp_path}/agents.db"
    servers = []

    def deploy(agent, **options):
        if servers:
            servers[-1].stop()
            options["port"] = urlsplit(servers[-1].url).port
        servers.append(serve(agent, name="shop", store=store, **options))
        return RemoteAgent(servers[-1].url)

    yield deploy
    servers[-1].stop()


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
