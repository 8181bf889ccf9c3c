from typing import ClassVar

from any2a.testing import AdapterContract
from tests.frameworks import adk


class TestContract(AdapterContract):
    gaps: ClassVar = {"pdfs": "ADK's OpenAILlm sends every file as an image."}

    def build(self, spec):
        return adk.build(spec)
