import warnings

import pytest

from any2a import RemoteAgent
from tests.frameworks.langgraph import chat_model


@pytest.fixture(autouse=True)
def quiet():
    warnings.filterwarnings("ignore", category=DeprecationWarning)


@pytest.fixture
def llm(model):
    return chat_model(model.url)


@pytest.fixture
def start(served):
    return lambda agent, **options: RemoteAgent(served(agent, debug=True, **options).url)
