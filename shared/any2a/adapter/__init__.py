"""The contract between any2a and a framework: all that an adapter needs, and nothing of A2A."""

from any2a.adapter.contract import Adapter, Profile, Tool
from any2a.adapter.errors import AuthRequired, Rejected, needs_extra, unwrap
from any2a.adapter.events import (
    Answer,
    Approval,
    Delta,
    Event,
    Paused,
    Progress,
    Question,
    Relay,
    Request,
)
from any2a.adapter.files import File
from any2a.adapter.options import PerTurn, per_turn
from any2a.adapter.relay import RemoteStep
from any2a.adapter.results import as_answer, as_events
from any2a.adapter.threads import in_thread
from any2a.adapter.turn import DENIED, Turn, current_turn

__all__ = [
    "DENIED",
    "Adapter",
    "Answer",
    "Approval",
    "AuthRequired",
    "Delta",
    "Event",
    "File",
    "Paused",
    "PerTurn",
    "Profile",
    "Progress",
    "Question",
    "Rejected",
    "Relay",
    "RemoteStep",
    "Request",
    "Tool",
    "Turn",
    "as_answer",
    "as_events",
    "current_turn",
    "in_thread",
    "needs_extra",
    "per_turn",
    "unwrap",
]
