from itertools import count

import pytest

from any2a.auth import Tokens
from tests.protocol.bindings import BINDINGS, JsonRpc
from tests.protocol.rigs import Hold, Receiver, site_of

CALLERS = 2000
_callers = count()


def add_staff_skill(card):
    card.skills.add(id="refund", name="refund", description="Refunds an order.", tags=["staff"])


@pytest.fixture(scope="package")
def site():
    """An agent with everything turned on."""
    auth = Tokens({f"token-{number}": f"caller-{number}" for number in range(CALLERS)})
    with site_of(auth=auth, webhooks=["127.0.0.1"], extended_card=add_staff_skill) as site:
        yield site


@pytest.fixture(scope="package")
def plain_site():
    with site_of() as site:
        yield site


@pytest.fixture(params=BINDINGS, ids=lambda binding: binding.name)
def binding(request):
    return request.param


@pytest.fixture
def token():
    """A caller with no tasks yet."""
    return f"token-{next(_callers)}"


@pytest.fixture
def client(binding, site, token):
    return binding(site, token)


@pytest.fixture
def rpc(site, token):
    """For what does not depend on the binding."""
    return JsonRpc(site, token)


@pytest.fixture
def hold():
    hold = Hold()
    yield hold
    hold.release()


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver
