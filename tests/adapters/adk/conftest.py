import warnings
from contextlib import ExitStack

import pytest
from google.adk.agents import (
    LlmAgent,
)
from google.adk.tools import (
    FunctionTool,
)

from any2a import (
    RemoteAgent,
    serve,
)
from any2a.testing import ScriptedModel
from tests.adapters.adk.helpers import PATIENCE
from tests.frameworks import adk


@pytest.fixture(autouse=True)
def quiet():
    warnings.filterwarnings("ignore", r".*\[EXPERIMENTAL\]")
    warnings.filterwarnings("ignore", r"\w+Agent is deprecated")


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def llm(cleanup):
    """Makes an `LlmAgent` with a model of its own, kept in `llm.models` by the agent's name."""

    def make(name, script, *, on=adk.model, **options):
        model = make.models[name] = cleanup.enter_context(ScriptedModel(script))
        return LlmAgent(name=name, model=on(model.url), **options)

    make.models = {}
    make.seen = lambda name: make.models[name].requests[-1]
    yield make
    assert [error for model in make.models.values() for error in model.errors] == []


@pytest.fixture
def start(cleanup):
    def start(agent, **options):
        server = cleanup.enter_context(serve(agent, debug=True, **options))
        return RemoteAgent(server.url, timeout=PATIENCE)

    return start


@pytest.fixture
def orders():
    return []


@pytest.fixture
def order(orders):
    def order(sku: str) -> str:
        """Order an item."""
        orders.append(sku)
        return f"Ordered {sku}"

    return FunctionTool(order, require_confirmation=True)
