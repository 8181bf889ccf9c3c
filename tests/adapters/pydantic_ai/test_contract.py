"""The contract, on each API that Pydantic AI's users commonly pick."""

import pytest

from any2a.testing import AdapterContract
from tests.frameworks import pydantic_ai as framework


class TestContract(AdapterContract):
    edition = 2
    api = "chat"
    gaps = framework.GAPS

    def build(self, spec):
        return framework.build(spec)


@pytest.mark.further_provider
class TestOnResponses(TestContract):
    api = "responses"

    def build(self, spec):
        return framework.build(spec, framework.responses_model)


@pytest.mark.further_provider
class TestOnAnthropic(TestContract):
    api = "anthropic"

    def build(self, spec):
        return framework.build(spec, framework.anthropic_model)


@pytest.mark.further_provider
class TestOnGemini(TestContract):
    api = "gemini"

    def build(self, spec):
        return framework.build(spec, framework.gemini_model)
