"""The contract, on each model class that ADK's users commonly pick."""

from typing import ClassVar

from any2a.testing import AdapterContract
from tests.frameworks import adk


class TestOpenAILlm(AdapterContract):
    edition = 2
    gaps = adk.GAPS

    def build(self, spec):
        return adk.build(spec)


class TestGemini(AdapterContract):
    edition = 2

    def build(self, spec):
        return adk.build(spec, adk.gemini)


class TestAnthropicLlm(AdapterContract):
    edition = 2

    def build(self, spec):
        return adk.build(spec, adk.anthropic)


class TestOpenAIResponsesLlm(AdapterContract):
    edition = 2

    def build(self, spec):
        return adk.build(spec, adk.responses)


class TestLiteLlm(AdapterContract):
    edition = 2
    gaps: ClassVar = {"refusals": adk.GAPS["refusals"]}

    def build(self, spec):
        return adk.build(spec, adk.litellm)
