from contextlib import ExitStack

import pytest

from tests.matrix import grid
from tests.matrix.plan import plan
from tests.matrix.town import Town


def _plan_of(test):
    marker = test.get_closest_marker("scenario")
    everywhere = {"every_pair": True} if test.config.getoption("--every-pair") else {}
    return plan(**(marker.kwargs if marker else {}) | everywhere)


def pytest_generate_tests(metafunc):
    if "pair" in metafunc.fixturenames:
        pairs, _ = _plan_of(metafunc.definition)
        metafunc.parametrize("pair", pairs, ids="-calls-".join, indirect=True)


@pytest.fixture(scope="module")
def whole_town():
    with ExitStack() as cleanup:
        yield Town(cleanup)


@pytest.fixture
def town(whole_town):
    whole_town.reset()
    yield whole_town
    assert whole_town.desk_model.errors + whole_town.clerk_model.errors == []


@pytest.fixture
def pair(request, town, record_property):
    scenario = request.function.__name__.removeprefix("test_").replace("_", " ")
    _, gaps = _plan_of(request.node)
    record_property(grid.PROPERTY, (scenario, *request.param, gaps))
    return town.chain(*request.param)
