"""The contract, on each model class that ADK's users commonly pick."""

from typing import ClassVar

import pytest

from any2a.testing import AdapterContract
from tests.frameworks import adk


class TestOpenAILlm(AdapterContract):
    edition = 2
    api = "chat"
    gaps = adk.GAPS
    model = staticmethod(adk.model)

    def build(self, spec):
        return adk.build(spec, self.model)


@pytest.mark.further_provider
class TestGemini(TestOpenAILlm):
    api = "gemini"
    gaps: ClassVar = {}
    model = staticmethod(adk.gemini)


class TestAnthropicLlm(TestGemini):
    api = "anthropic"
    model = staticmethod(adk.anthropic)


class TestOpenAIResponsesLlm(TestGemini):
    api = "responses"
    model = staticmethod(adk.responses)


class TestLiteLlm(TestGemini):
    api = "chat"
    gaps: ClassVar = {"refusals": adk.GAPS["refusals"]}
    model = staticmethod(adk.litellm)
