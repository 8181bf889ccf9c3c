"""The contract. Strands' default is Bedrock, whose API the scripted model does not have."""

from typing import ClassVar

import pytest

from any2a.testing import AdapterContract
from tests.frameworks import strands


class TestChat(AdapterContract):
    edition = 2
    api = "chat"
    tool_errors = "model"
    gaps = strands.GAPS
    model = staticmethod(strands.chat_model)

    def build(self, spec):
        return strands.build(spec, self.model)


@pytest.mark.further_provider
class TestAnthropic(TestChat):
    api = "anthropic"
    gaps: ClassVar = {}
    model = staticmethod(strands.anthropic_model)
