"""The contract, on each chat service that Semantic Kernel's users commonly pick."""

from typing import ClassVar

import pytest

from any2a.testing import AdapterContract
from tests.frameworks import semantic_kernel


class TestOpenAI(AdapterContract):
    edition = 2
    api = "chat"
    gaps = semantic_kernel.GAPS
    service = staticmethod(semantic_kernel.chat_service)

    def build(self, spec):
        return semantic_kernel.build(spec, self.service)


@pytest.mark.further_provider
class TestAzure(TestOpenAI):
    service = staticmethod(semantic_kernel.azure)


class TestGemini(TestAzure):
    api = "gemini"
    service = staticmethod(semantic_kernel.gemini)


class TestAnthropic(TestAzure):
    api = "anthropic"
    service = staticmethod(semantic_kernel.anthropic)
    gaps: ClassVar = TestOpenAI.gaps | {
        "images": "The connector sends only a message's text.",
        "structured_output": "The connector's settings have no output format.",
    }
