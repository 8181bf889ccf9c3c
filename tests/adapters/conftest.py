import pytest

from any2a.testing import ScriptedModel


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model
    assert model.errors == []
