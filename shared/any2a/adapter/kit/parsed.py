"""The parsed messages of recent long conversations.

Parsing a long history can cost as much as running the agent on it.
"""

from collections.abc import Sequence
from itertools import takewhile
from threading import Lock
from typing import Generic, TypeVar

from any2a.adapter.turn import running_turn

M = TypeVar("M")

FEWEST_MESSAGES = 40
MOST_BYTES = 16 * 1024 * 1024
"""Of stored states, over all conversations."""


class ParsedMessages(Generic[M]):
    """A message is used again only in its own conversation, and only where its stored form is the
    same. So a turn in another process never makes one stale.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        # The least recently used comes first.
        self._recent: dict[str, tuple[Sequence[object], Sequence[M], int]] = {}
        self._bytes = 0

    def take(self, stored: Sequence[object]) -> list[M]:
        """The messages of as many of the first stored forms as are known."""
        if len(stored) < FEWEST_MESSAGES:
            return []
        with self._lock:
            known, messages = self._remove(_conversation())
        same = takewhile(lambda pair: pair[0] == pair[1], zip(known, stored, strict=False))
        return list(messages[: sum(1 for _ in same)])

    def keep(self, stored: Sequence[object], messages: Sequence[M], size: int) -> None:
        """Remember messages that no run changes. `size` is that of the state, in bytes."""
        if len(stored) < FEWEST_MESSAGES or size > MOST_BYTES:
            return
        with self._lock:
            self._remove(key := _conversation())
            self._recent[key] = stored, list(messages), size
            self._bytes += size
            while self._bytes > MOST_BYTES:
                self._remove(next(iter(self._recent)))

    def _remove(self, key: str) -> tuple[Sequence[object], Sequence[M]]:
        stored, messages, size = self._recent.pop(key, ((), (), 0))
        self._bytes -= size
        return stored, messages


def _conversation() -> str:
    turn = running_turn.get()
    return turn.conversation_key if turn else ""
