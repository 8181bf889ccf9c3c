"""The contract, on chat completions and on the Responses API, which is the framework's default."""

from typing import ClassVar

import pytest

from any2a.testing import AdapterContract
from tests.frameworks import agent_framework


class TestChat(AdapterContract):
    edition = 2
    api = "chat"
    tool_errors = "model"
    gaps: ClassVar = agent_framework.GAPS | {"mcp": "It needs mcp 2, so test_mcp.py runs it."}
    make_client = staticmethod(agent_framework.chat_client)

    def build(self, spec):
        return agent_framework.build(spec, self.make_client)


@pytest.mark.further_provider
class TestResponses(TestChat):
    api = "responses"
    make_client = staticmethod(agent_framework.responses_client)
