"""The contract between any2a and a framework: all that an adapter needs, and nothing of A2A."""

from any2a.adapter.contract import Adapter, Profile, Project, Tool
from any2a.adapter.errors import (
    AgentChanged,
    AuthRequired,
    Failed,
    Refused,
    Rejected,
    Stopped,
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
from any2a.adapter.factory import Factory, in_factory
from any2a.adapter.files import File
from any2a.adapter.kit.approval import needs_approval, requires_approval
from any2a.adapter.kit.chat import ChatAdapter, History
from any2a.adapter.kit.endings import UNKEPT_RESULT, check_ending, explain_model_error, was_refused
from any2a.adapter.kit.exits import contained_tasks
from any2a.adapter.kit.functions import call_function, unwrapped
from any2a.adapter.kit.gate import NO_RESULT, ToolErrors, ToolGate, check_tool_errors, is_for_model
from any2a.adapter.kit.gate_state import GateState
from any2a.adapter.kit.messages import ChatHistory
from any2a.adapter.kit.parsed import ParsedMessages
from any2a.adapter.kit.relay import arguments_model, call_unattended, relay_call
from any2a.adapter.kit.values import (
    IMAGE_TYPES,
    ToolCall,
    accepts,
    call_as_question,
    encode_state,
    file_name,
    json_answer,
    review_of,
)
from any2a.adapter.options import PerTurn, per_turn
from any2a.adapter.relay import RemoteStep
from any2a.adapter.results import Emit, as_answer, as_events, as_result
from any2a.adapter.threads import in_thread
from any2a.adapter.turn import DENIED, INTERRUPTED, Turn, current_turn
from any2a.adapter.usage import Usage

__all__ = [
    "DENIED",
    "IMAGE_TYPES",
    "INTERRUPTED",
    "NO_RESULT",
    "UNKEPT_RESULT",
    "Adapter",
    "AgentChanged",
    "Answer",
    "Approval",
    "AuthRequired",
    "ChatAdapter",
    "ChatHistory",
    "Data",
    "Delta",
    "Emit",
    "Event",
    "Factory",
    "Failed",
    "File",
    "GateState",
    "History",
    "ParsedMessages",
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
    "Stopped",
    "Tool",
    "ToolCall",
    "ToolErrors",
    "ToolGate",
    "Turn",
    "Usage",
    "accepts",
    "arguments_model",
    "as_answer",
    "as_events",
    "as_result",
    "call_as_question",
    "call_function",
    "call_unattended",
    "check_ending",
    "check_tool_errors",
    "contained",
    "contained_tasks",
    "current_turn",
    "encode_state",
    "explain_model_error",
    "file_name",
    "in_factory",
    "in_thread",
    "is_for_model",
    "json_answer",
    "needs_approval",
    "needs_extra",
    "per_turn",
    "relay_call",
    "requires_approval",
    "review_of",
    "unwrap",
    "unwrapped",
    "was_refused",
]
