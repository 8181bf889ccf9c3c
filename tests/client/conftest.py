from concurrent.futures import ThreadPoolExecutor

import pytest

from any2a import to_a2a
from tests.client.rigs import Shop, Site, card_for, message, scripted


@pytest.fixture
def new_site():
    sites = []

    def new():
        sites.append(Site())
        return sites[-1]

    yield new
    with ThreadPoolExecutor(max_workers=16) as pool:
        list(pool.map(Site.close, sites))


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def served(new_site):
    """Serve a function with any2a."""
    return lambda function, **options: new_site().serve(to_a2a(function, **options))


@pytest.fixture
def saying(new_site):
    """Serve an agent that always gives one answer."""

    def start(text, *, headers=None, **card):
        site = new_site()
        reply = [{"message": message(text, contextId="c")}]
        return site.serve(scripted(card_for(site.url, **card), reply, headers=headers))

    return start


@pytest.fixture
def shop(served):
    shop = Shop()
    shop.site = served(shop.agent, name="Shop")
    shop.url = shop.site.url
    return shop
