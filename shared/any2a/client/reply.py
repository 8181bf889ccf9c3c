"""What a call gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from a2a.types import Task

from any2a.adapter import Approval, File, Question


class State(StrEnum):
    """Where a remote task stopped."""

    COMPLETED = "completed"
    INPUT_REQUIRED = "input-required"
    AUTH_REQUIRED = "auth-required"
    FAILED = "failed"
    REJECTED = "rejected"
    CANCELED = "canceled"


WAITING = (State.INPUT_REQUIRED, State.AUTH_REQUIRED)
ENDED_BADLY = (State.FAILED, State.REJECTED, State.CANCELED)


@dataclass(frozen=True, kw_only=True)
class Reply:
    """An agent's answer, or what it waits for. Pass it as `after=` to go on."""

    text: str = ""
    data: Any = None
    """The structured result: `None` if there is none, and a list if the agent sent several."""
    files: Sequence[File] = ()
    state: State = State.COMPLETED
    requests: Sequence[Approval | Question] = ()
    """What the agent needs, when the state is `input-required`."""
    task_id: str = ""
    """Empty if the agent answered with a message and made no task."""
    context_id: str = ""

    _url: str = field(default="", repr=False, compare=False)
    """Which of an agent and its fallbacks holds the conversation."""
    _task: Task | None = field(default=None, repr=False, compare=False)
    """The task as it waits: it tells in which form the agent wants its answers."""
