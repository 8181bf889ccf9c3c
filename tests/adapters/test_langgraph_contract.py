from any2a.testing import AdapterContract
from tests.frameworks import langgraph


class TestContract(AdapterContract):
    def build(self, spec):
        return langgraph.build(spec)
