"""How much a served agent takes on."""

from dataclasses import dataclass, fields

_MIB = 1024 * 1024
_DAY = 24 * 3600

DEEPEST_DATA = 28
"""Protobuf parsers give up a little past this depth."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Past a limit, a request is refused by the limit's name, or the oldest records are dropped.

    Turns, requests and memory are counted per process; tasks and conversations per store.
    """

    body_bytes: int = 32 * _MIB
    data_values: int = 100_000
    """Values in the data parts and metadata of one message."""
    data_depth: int = 24
    turn_seconds: float = 1800
    running_turns: int = 1000
    queued_turns: int = 1000
    pending_bytes: int = 256 * _MIB
    """The messages and loaded states of all running and queued turns together."""
    requests_per_minute: int | None = None
    """For each caller, or for each client address without auth."""
    tasks: int = 100_000
    task_seconds: float = 60 * _DAY
    conversations: int = 100_000
    conversation_seconds: float = 30 * _DAY
    conversation_bytes: int = 256 * _MIB
    """One conversation's state and files. In the memory store, at most a quarter of that store."""
    memory_bytes: int = 1024 * _MIB
    """The size of the memory store's tasks and conversations together."""
    drain_seconds: float = 25
    """How long running turns may go on at shutdown."""

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            value = getattr(self, name)
            if value is None and name == "requests_per_minute":
                continue
            if value == 0 and name in ("queued_turns", "drain_seconds"):
                continue
            if not isinstance(value, int | float) or not 0 < value < float("inf"):
                raise ValueError(f"Limits.{name} must be a number above zero, not {value!r}.")
        if self.data_depth > DEEPEST_DATA:
            raise ValueError(f"Limits.data_depth cannot pass {DEEPEST_DATA}, protobuf's own limit.")
