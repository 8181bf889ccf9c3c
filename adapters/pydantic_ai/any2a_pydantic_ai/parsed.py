"""The parsed messages of recent long conversations.

Parsing a long history costs nearly as much as running the agent on it. A message is used again only
where the stored line is the same, so a turn in another process never makes one stale.
"""

from collections.abc import Sequence
from itertools import takewhile
from threading import Lock

from pydantic_ai import ModelMessage

FEWEST_MESSAGES = 40
MOST_BYTES = 16 * 1024 * 1024
"""Of stored lines, over all conversations."""


class ParsedMessages:
    def __init__(self) -> None:
        self._lock = Lock()
        # By first line, which holds a run's id. The least recently used comes first.
        self._recent: dict[bytes, tuple[Sequence[bytes], Sequence[ModelMessage], int]] = {}
        self._bytes = 0

    def take(self, lines: Sequence[bytes]) -> list[ModelMessage]:
        """The messages of as many of the first lines as are known."""
        if not lines:
            return []
        with self._lock:
            known, messages = self._remove(lines[0])
        same = takewhile(lambda pair: pair[0] == pair[1], zip(known, lines, strict=False))
        return list(messages[: sum(1 for _ in same)])

    def keep(self, lines: Sequence[bytes], messages: Sequence[ModelMessage]) -> None:
        if len(lines) < FEWEST_MESSAGES or (size := sum(map(len, lines))) > MOST_BYTES:
            return
        with self._lock:
            self._remove(lines[0])
            self._recent[lines[0]] = lines, messages, size
            self._bytes += size
            while self._bytes > MOST_BYTES:
                self._remove(next(iter(self._recent)))

    def _remove(self, first: bytes) -> tuple[Sequence[bytes], Sequence[ModelMessage]]:
        lines, messages, size = self._recent.pop(first, ((), (), 0))
        self._bytes -= size
        return lines, messages


recent = ParsedMessages()
