from contextlib import ExitStack

import pytest

from any2a import (
    Limits,
    RemoteAgent,
    serve,
)
from tests.adapters.langgraph.helpers import (
    Shop,
)
from tests.frameworks.langgraph import chat_model
from tests.support import free_port


@pytest.fixture
def llm(model):
    return chat_model(model.url)


@pytest.fixture
def served():
    with ExitStack() as servers:
        yield lambda agent, **options: RemoteAgent(
            servers.enter_context(serve(agent, **options)).url
        )


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def deploy(tmp_path):
    """Stops the last agent at once, and serves this one on its store and its port."""
    servers, port = ExitStack(), free_port()

    def deploy(agent, **options):
        servers.close()
        options |= {"store": f"sqlite:///{tmp_path}/agents.db", "limits": Limits(drain_seconds=0)}
        server = servers.enter_context(serve(agent, name="shop", port=port, **options))
        return RemoteAgent(server.url, timeout=60)

    with servers:
        yield deploy
