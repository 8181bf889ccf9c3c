import pytest

from any2a.testing import ScriptedModel


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(params=[False, True], ids=["blocking", "streamed"])
def streams(request):
    return request.param
