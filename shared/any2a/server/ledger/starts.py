"""What a process is given along with a task."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from any2a.adapter import File
from any2a.server.ledger.contents import Contents
from any2a.server.ledger.queue import Claim
from any2a.store import Checkpoint, Opening, TaskRecord


class Start(NamedTuple):
    """What a task gets from its conversation when its turn comes."""

    contents: Contents
    opening: Opening
    checkpoint: Checkpoint = Checkpoint()
    """How far earlier processes got with this turn."""
    attached: Sequence[File] = ()
    """What its tools attached there."""


class StoredMessage(NamedTuple):
    """The message of a turn that another process began."""

    request: bytes
    caller: str | None
    had_credentials: bool


class NoTurn(NamedTuple):
    """There is nothing to run: the message is a repeat, or its task has ended."""

    record: TaskRecord


class Queued(NamedTuple):
    """The task waits for an earlier one of its conversation."""

    record: TaskRecord
    claim: Claim
    original: StoredMessage | None = None


class Started(NamedTuple):
    """The task has the turn."""

    record: TaskRecord
    claim: Claim
    start: Start
    original: StoredMessage | None = None


Admission: TypeAlias = NoTurn | Queued | Started
