"""The contract, on chat completions, which is BeeAI's default."""

from any2a.testing import AdapterContract
from tests.frameworks import beeai


class TestChat(AdapterContract):
    edition = 2
    api = "chat"
    tool_errors = "model"
    gaps = beeai.GAPS

    def build(self, spec):
        return beeai.build(spec)
