from importlib import import_module

import pytest

from any2a.testing import ScriptedModel
from tests import frameworks
from tests.interop.shop import Shop


@pytest.fixture(scope="module")
def shop():
    with ScriptedModel() as model:
        yield Shop(model)
        assert model.errors == []


@pytest.fixture(scope="module", params=frameworks.NAMES)
def agent(request, shop):
    """The shop's agent, on each framework."""
    return import_module(f"tests.frameworks.{request.param}").build(shop.spec)
