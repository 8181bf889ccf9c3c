"""The contract, on chat completions and on the Responses API, which is the SDK's default."""

from typing import ClassVar

import pytest

from any2a.testing import AdapterContract
from tests.frameworks import openai_agents


class TestChat(AdapterContract):
    edition = 2
    api = "chat"
    tool_errors = "model"
    gaps = openai_agents.GAPS
    model = staticmethod(openai_agents.chat_model)

    def build(self, spec):
        return openai_agents.build(spec, self.model)


@pytest.mark.further_provider
class TestResponses(TestChat):
    api = "responses"
    gaps: ClassVar = {"confirming_tools": openai_agents.GAPS["confirming_tools"]}
    model = staticmethod(openai_agents.responses_model)
