"""The topics, joined into the class that an adapter subclasses."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import ClassVar, Literal

import pytest

from any2a.testing.contract.answers import AnswerTests
from any2a.testing.contract.approvals import ApprovalTests
from any2a.testing.contract.cancel import CancelTests
from any2a.testing.contract.card import CardTests
from any2a.testing.contract.durable import DurableTests
from any2a.testing.contract.endings import EndingTests
from any2a.testing.contract.failures import FailureTests
from any2a.testing.contract.files import FileTests
from any2a.testing.contract.gaps import apply_gaps
from any2a.testing.contract.history import HistoryTests
from any2a.testing.contract.hops import HopTests
from any2a.testing.contract.identity import IdentityTests
from any2a.testing.contract.mcp import McpTests
from any2a.testing.contract.memory import MemoryTests
from any2a.testing.contract.questions import QuestionTests
from any2a.testing.contract.redeploys import RedeployTests
from any2a.testing.contract.refused import RefusedContentTests
from any2a.testing.contract.release import ReleaseTests
from any2a.testing.contract.remotes import RemoteTests
from any2a.testing.contract.stage import Stage, write_one_root
from any2a.testing.contract.state import StateTests
from any2a.testing.contract.sub_agents import SubAgentTests
from any2a.testing.contract.usage import UsageTests
from any2a.testing.request import ApiName
from any2a.testing.spec import AgentSpec


class AdapterContract(
    AnswerTests,
    ApprovalTests,
    CancelTests,
    CardTests,
    DurableTests,
    EndingTests,
    FailureTests,
    FileTests,
    HistoryTests,
    HopTests,
    IdentityTests,
    McpTests,
    MemoryTests,
    QuestionTests,
    RedeployTests,
    RefusedContentTests,
    ReleaseTests,
    RemoteTests,
    StateTests,
    SubAgentTests,
    UsageTests,
    ABC,
):
    """What every adapter must do, as pytest tests over real sockets.

    Subclass it in a test module, under any name, and define `build`. It needs no pytest
    configuration or plugin.
    """

    __test__ = False

    gaps: ClassVar[Mapping[str, str]] = {}
    """What the framework cannot do, and why: `{"pdfs": "Its model class sends only images."}`.

    The keys are `approvals`, `confirming_tools`, `durable`, `guard`, `images`, `mcp`,
    `parallel_calls`, `pdfs`, `questions`, `remote_tool`, `streaming`, `structured_output`,
    `sub_agent_approvals`, `sub_agents` and `usage`. A gap's tests are left out, and files of its
    kind must be refused.

    `refusals`, `filters` and `cut_offs` are for a model class that hides that reason for stopping.
    The task's state is then not checked, but the conversation must still go on.
    """

    edition: ClassVar[int] = 1
    """Which tests to run. Set it to the latest, 2. A released edition gains no test.

    Edition 2 adds the model's endings, refused content, redeploys, usage, durable turns, the
    release of ended turns, what crosses a `remote_tool`, and `AgentSpec.guard`, `confirming_tools`
    and `sub_agents`.
    """

    tool_errors: ClassVar[Literal["fail", "model"]] = "fail"
    """What a tool's exception does in the agents of `build`: fail the task, or go to the model."""

    api: ClassVar[ApiName | None] = None
    """The API that the agents of `build` use. If it is set, a request to another fails the test."""

    @abstractmethod
    def build(self, spec: AgentSpec) -> object:
        """Make the agent that `spec` describes, or an adapter around it."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.__test__ = True
        apply_gaps(cls, AdapterContract, cls.gaps, cls.edition)

    @pytest.fixture(scope="class")
    @staticmethod
    def one_root(tmp_path_factory: pytest.TempPathFactory) -> Path:
        return write_one_root(tmp_path_factory.mktemp("roots"))

    @pytest.fixture(scope="class")
    @staticmethod
    def closing() -> Iterator[Callable[[ExitStack], None]]:
        """Closes a test's servers while the next test runs, as uvicorn takes 0.2 s to stop each."""
        closings: list[Future[None]] = []
        with ThreadPoolExecutor() as pool:
            yield lambda cleanup: closings.append(pool.submit(cleanup.close))
        for each in closings:
            each.result()

    @pytest.fixture
    def stage(
        self, monkeypatch: pytest.MonkeyPatch, one_root: Path, closing: Callable[[ExitStack], None]
    ) -> Iterator[Stage]:
        monkeypatch.delenv("A2A_TOKEN", raising=False)
        monkeypatch.setenv("SSL_CERT_FILE", str(one_root))
        with ExitStack() as cleanup:
            stage = Stage(self.build, cleanup, gaps=self.gaps, tool_errors=self.tool_errors)
            yield stage
            closing(cleanup.pop_all())
        assert not stage.model.errors, "The model refused a request."
        if self.api:
            assert {request.api for request in stage.model.requests} <= {self.api}
