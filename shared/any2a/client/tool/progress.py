"""A remote agent's progress, passed up to the caller of the running turn."""

import time

from any2a.adapter import Progress
from any2a.adapter.turn import running_workspace
from any2a.client.cleaning import one_line
from any2a.client.messages.compose import MAX_HOPS

BURST = 50
NOTES_PER_SECOND = 5
"""After a burst, for each call. The rest are dropped."""
MAX_NOTE_CHARS = 500
_MAX_NAME_CHARS = 64


class ProgressRelay:
    """The notes are untrusted text: they are cleaned and cut, and go to no model."""

    def __init__(self, tool: str) -> None:
        self.author = tool
        workspace = running_workspace()
        self._workspace = workspace if workspace and tool not in workspace.hidden_tools else None
        self._allowance = float(BURST)
        self._last = time.monotonic()

    def pass_up(self, note: Progress) -> None:
        if not self._workspace or note.tool in self._workspace.hidden_tools or not self._may_send():
            return
        if text := one_line(note.text, MAX_NOTE_CHARS):
            names = (self.author, *note.agents[-MAX_HOPS:])
            agents = tuple(one_line(name, _MAX_NAME_CHARS) for name in names)
            tool = note.tool and one_line(note.tool, _MAX_NAME_CHARS)
            self._workspace.report(Progress(text, tool=tool, agents=agents))

    def _may_send(self) -> bool:
        now = time.monotonic()
        self._allowance = min(BURST, self._allowance + (now - self._last) * NOTES_PER_SECOND)
        self._last = now
        if self._allowance < 1:
            return False
        self._allowance -= 1
        return True
