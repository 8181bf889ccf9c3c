"""The contract, on each model class that LangGraph's users commonly pick."""

import pytest

from any2a.testing import AdapterContract
from tests.frameworks import langgraph


class TestChatCompletions(AdapterContract):
    edition = 2
    api = "chat"
    model = staticmethod(langgraph.chat_model)

    def build(self, spec):
        return langgraph.build(spec, self.model)


@pytest.mark.further_provider
class TestResponses(TestChatCompletions):
    api = "responses"
    model = staticmethod(langgraph.responses)


class TestAnthropic(TestResponses):
    api = "anthropic"
    model = staticmethod(langgraph.anthropic)


class TestGemini(TestResponses):
    api = "gemini"
    model = staticmethod(langgraph.gemini)
