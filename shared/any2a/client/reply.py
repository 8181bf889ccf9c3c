"""What a call gives back."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from enum import StrEnum
from typing import Any, Self

from any2a.adapter import Approval, Data, File, Question, Usage
from any2a.wire.pauses import request_from_json, request_to_json


class State(StrEnum):
    """Where a remote task stands."""

    COMPLETED = "completed"
    INPUT_REQUIRED = "input-required"
    AUTH_REQUIRED = "auth-required"
    FAILED = "failed"
    REJECTED = "rejected"
    CANCELED = "canceled"
    WORKING = "working"
    """Not stopped yet. `ask` and `wait` never give this."""


WAITING = (State.INPUT_REQUIRED, State.AUTH_REQUIRED)
ENDED_BADLY = (State.FAILED, State.REJECTED, State.CANCELED)


@dataclass(frozen=True, kw_only=True)
class Reply:
    """An agent's answer, or what it waits for. Pass it as `after=` to go on.

    It is plain data, with no credential in it. `to_json` writes it for another process.
    """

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
    usage: Usage | None = None
    """Of the whole task so far and of the agents below it, if the agent tells."""
    truncated: bool = False
    """Whether the model ran out of tokens before the text was whole."""
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """What the agent attached to its last message."""
    data_type: str | None = None
    """The name of the class that `data` had, if the agent tells."""
    data_parts: Sequence[Data] = field(default=(), repr=False, compare=False)
    """Each value of `data`, with its media type and metadata."""
    reason: str | None = None
    """Why a task ended badly, if it is known: `outgrown`, `refusal`, `safety` or `filter`."""

    _url: str = field(default="", repr=False, compare=False)
    """Which of an agent and its fallbacks holds the conversation."""
    _pause: str = field(default="", repr=False, compare=False)
    """The task as it waits, packed: it tells in which form the agent wants its answers."""
    _dialect: str = field(default="", repr=False, compare=False)

    def to_json(self) -> str:
        """All of the reply, the bytes of its files included, for `from_json`."""
        # This is a stored format: only add fields, each with a default.
        stored = {each.name: getattr(self, each.name) for each in fields(self)}
        stored |= {
            "files": [{**asdict(file), "content": _text_of(file.content)} for file in self.files],
            "requests": [request_to_json(request) for request in self.requests],
            "usage": self.usage and asdict(self.usage),
            "metadata": dict(self.metadata),
            "data_parts": [asdict(part) for part in self.data_parts],
        }
        return json.dumps(stored)

    @classmethod
    def from_json(cls, saved: str | bytes) -> Self:
        """Read what `to_json` wrote. Raises `ValueError` for anything else."""
        try:
            stored = json.loads(saved)
            stored |= {
                "state": State(stored["state"]),
                "files": tuple(
                    File(**{**file, "content": _bytes_of(file["content"])})
                    for file in stored["files"]
                ),
                "requests": tuple(filter(None, map(request_from_json, stored["requests"]))),
                "usage": stored["usage"] and Usage(**stored["usage"]),
                "data_parts": tuple(Data(**part) for part in stored["data_parts"]),
            }
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise ValueError("Reply.from_json() takes the text that to_json() gave.") from error
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})


def _text_of(content: bytes | None) -> str | None:
    return None if content is None else b64encode(content).decode()


def _bytes_of(text: str | None) -> bytes | None:
    return None if text is None else b64decode(text, validate=True)


def approvals_of(reply: Reply) -> tuple[Approval, ...]:
    return tuple(request for request in reply.requests if isinstance(request, Approval))


def dialect_of(reply: Reply) -> str:
    """Whose habits the agent showed in this reply, such as `ADK`. Otherwise `plain A2A`."""
    return reply._dialect or "plain A2A"
