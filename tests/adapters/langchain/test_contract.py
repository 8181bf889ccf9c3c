from any2a.testing import AdapterContract
from tests.frameworks import langchain


class TestContract(AdapterContract):
    edition = 2
    api = "chat"
    gaps = langchain.GAPS

    def build(self, spec):
        return langchain.build(spec)
