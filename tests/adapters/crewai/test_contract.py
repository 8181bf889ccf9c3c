"""The contract, on chat completions, which is CrewAI's default."""

from any2a.testing import AdapterContract
from tests.frameworks import crewai

ENVIRONMENT = "crewai"


class TestChat(AdapterContract):
    edition = 2
    api = "chat"
    tool_errors = "model"
    gaps = crewai.GAPS

    def build(self, spec):
        return crewai.build(spec)
