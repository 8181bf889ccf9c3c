"""The topics, joined into the class that an adapter subclasses."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import ClassVar

import pytest

from any2a.testing.contract.answers import AnswerTests
from any2a.testing.contract.approvals import ApprovalTests
from any2a.testing.contract.cancel import CancelTests
from any2a.testing.contract.card import CardTests
from any2a.testing.contract.failures import FailureTests
from any2a.testing.contract.files import FileTests
from any2a.testing.contract.gaps import apply_gaps
from any2a.testing.contract.identity import IdentityTests
from any2a.testing.contract.mcp import McpTests
from any2a.testing.contract.memory import MemoryTests
from any2a.testing.contract.questions import QuestionTests
from any2a.testing.contract.remotes import RemoteTests
from any2a.testing.contract.stage import Stage
from any2a.testing.contract.state import StateTests
from any2a.testing.spec import AgentSpec


class AdapterContract(
    AnswerTests,
    ApprovalTests,
    CancelTests,
    CardTests,
    FailureTests,
    FileTests,
    IdentityTests,
    McpTests,
    MemoryTests,
    QuestionTests,
    RemoteTests,
    StateTests,
    ABC,
):
    """What every adapter must do, as pytest tests over real sockets.

    Subclass it in a test module, under any name, and define `build`. It needs no pytest
    configuration or plugin.
    """

    __test__ = False

    gaps: ClassVar[Mapping[str, str]] = {}
    """What the framework cannot do, and why: `{"pdfs": "Its model class sends only images."}`.

    The keys are `approvals`, `images`, `mcp`, `pdfs`, `questions`, `remote_tool`, `streaming` and
    `structured_output`. A gap's tests are left out, and files of its kind must be refused.
    """

    @abstractmethod
    def build(self, spec: AgentSpec) -> object:
        """Make the agent that `spec` describes, or an adapter around it."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.__test__ = True
        apply_gaps(cls, AdapterContract, cls.gaps)

    @pytest.fixture
    def stage(self, monkeypatch: pytest.MonkeyPatch) -> Iterator[Stage]:
        monkeypatch.delenv("A2A_TOKEN", raising=False)
        with ExitStack() as cleanup:
            stage = Stage(self.build, cleanup, gaps=self.gaps)
            yield stage
        assert not stage.model.errors, "The model refused a request."
