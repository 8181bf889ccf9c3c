from typing import ClassVar

from any2a.testing import AdapterContract
from tests.frameworks import semantic_kernel


class TestContract(AdapterContract):
    gaps: ClassVar = {"pdfs": "Semantic Kernel sends them as parts that chat models refuse."}

    def build(self, spec):
        return semantic_kernel.build(spec)
