"""The contract between any2a and a framework: all that an adapter needs, and nothing of A2A."""

from any2a.adapter.contract import Adapter, Profile, Project, Tool
from any2a.adapter.errors import (
    AgentChanged,
    AuthRequired,
    Failed,
    Refused,
    Rejected,
    contained,
    needs_extra,
    unwrap,
)
from any2a.adapter.events import (
    Answer,
    Approval,
    Data,
    Delta,
    Event,
    Paused,
    Progress,
    Question,
    Relay,
    Request,
)
from any2a.adapter.factory import Factory
from any2a.adapter.files import File
from any2a.adapter.kit.chat import ChatAdapter, History
from any2a.adapter.kit.endings import UNKEPT_RESULT, check_ending, explain_model_error, was_refused
from any2a.adapter.kit.values import (
    ToolCall,
    call_as_question,
    encode_state,
    file_name,
    json_answer,
)
from any2a.adapter.options import PerTurn, per_turn
from any2a.adapter.relay import RemoteStep
from any2a.adapter.results import Emit, as_answer, as_events, as_result
from any2a.adapter.threads import in_thread
from any2a.adapter.turn import DENIED, INTERRUPTED, Turn, current_turn
from any2a.adapter.usage import Usage

__all__ = [
    "DENIED",
    "INTERRUPTED",
    "UNKEPT_RESULT",
    "Adapter",
    "AgentChanged",
    "Answer",
    "Approval",
    "AuthRequired",
    "ChatAdapter",
    "Data",
    "Delta",
    "Emit",
    "Event",
    "Factory",
    "Failed",
    "File",
    "History",
    "Paused",
    "PerTurn",
    "Profile",
    "Progress",
    "Project",
    "Question",
    "Refused",
    "Rejected",
    "Relay",
    "RemoteStep",
    "Request",
    "Tool",
    "ToolCall",
    "Turn",
    "Usage",
    "as_answer",
    "as_events",
    "as_result",
    "call_as_question",
    "check_ending",
    "contained",
    "current_turn",
    "encode_state",
    "explain_model_error",
    "file_name",
    "in_thread",
    "json_answer",
    "needs_extra",
    "per_turn",
    "unwrap",
    "was_refused",
]
