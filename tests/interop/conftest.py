from contextlib import ExitStack, closing
from functools import cache
from importlib import import_module

import pytest

from any2a.testing import ScriptedModel
from tests import environments, frameworks
from tests.environments.proxy import Proxy
from tests.interop import peers
from tests.interop.rigs import HERE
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


@pytest.fixture(scope="session")
def host_of():
    """The `Host` for a module of `peers`. Those of one environment share a process."""
    with ExitStack() as hosts:

        @cache
        def host_in(environment):
            host = Proxy(environment, peers.Host) if environment else peers.Host()
            return hosts.enter_context(closing(host))

        yield lambda peer: host_in(environments.needed_by(HERE / "peers" / f"{peer}.py"))
