from any2a.testing import AdapterContract
from tests.frameworks import pydantic_ai


class TestContract(AdapterContract):
    def build(self, spec):
        return pydantic_ai.build(spec)
