"""What a `ToolGate` keeps between turns. This is a stored format: only add fields with defaults."""

import json
from collections.abc import Mapping
from typing import Any, Literal, Protocol, TypeAlias
from uuid import uuid4

from pydantic import BaseModel, Field

from any2a.adapter.events import Approval
from any2a.adapter.kit.values import ToolCall

Status: TypeAlias = Literal[
    "new",
    "approval",  # It waits for a yes to `shown`, for the reason in `text`.
    "question",  # It waits for the answer to `text`, which becomes its result.
    "running",
    "remote",  # Its message is on the way to a remote agent.
    "relay",  # The remote agent at `text`, a link, waits for decisions.
    "agent",  # A sub-agent has begun, and `text` is its state.
    "done",  # `text` is its result.
]


def as_plain(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments as they are once they have been stored."""
    return dict(json.loads(json.dumps(dict(arguments), default=str)))


def spelling(arguments: Mapping[str, Any]) -> bytes:
    # Unlike the values, this tells 1 from True, and finds NaN equal to itself.
    text = json.dumps(as_plain(arguments), sort_keys=True, ensure_ascii=False)
    return text.encode(errors="replace")  # As a lone surrogate is stored.


class CallRecord(BaseModel):
    """How far one call has got."""

    call: ToolCall
    status: Status = "new"
    # Not the call's id, which some providers leave out or repeat.
    id: str = Field(default_factory=lambda: uuid4().hex)
    text: str = ""
    shown: dict[str, Any] | None = None
    """The arguments that a person was asked to approve, or the schema of a question."""
    answer: list[Any] = []
    """Empty until there is one, since `None` can be an answer."""

    def is_for(self, call: ToolCall) -> bool:
        mine = self.call
        same_tool = (mine.id, mine.name) == (call.id, call.name)
        return same_tool and spelling(mine.arguments) == spelling(call.arguments)

    def covers(self, now: Approval) -> bool:
        return self.shown is not None and spelling(self.shown) == spelling(now.arguments)


class GateState(BaseModel):
    """The calls of the model's latest round. Store it with the history, as `model_dump()`."""

    calls: list[CallRecord] = Field(default_factory=list)

    def result_of(self, call: ToolCall) -> str | None:
        """The result of a call that finished, for a framework that loses a round cut short."""
        done = (each for each in self.calls if each.status == "done" and each.is_for(call))
        return next((record.text for record in done), None)


class GatedState(Protocol):
    """An agent's state, which holds its gate's."""

    gate: GateState

    def encode(self) -> bytes: ...
