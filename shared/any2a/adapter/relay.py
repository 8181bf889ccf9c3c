"""Where a conversation with a remote agent stands, in a form that any history can hold."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Self

from any2a.adapter.events import Approval, Question


@dataclass(frozen=True)
class RemoteStep:
    """The outcome of one exchange between a `RemoteTool` and its agent.

    With no `approvals`, `text` is the tool's result. With some, the tool must pause, and `text`
    asks a person for them. Either way keep `link`, an opaque string with no secret in it, out of
    the model's sight, and pass it to the next exchange.
    """

    text: str
    link: str
    approvals: Sequence[Approval] = ()


@dataclass(frozen=True, kw_only=True)
class Link:
    """A remote conversation. This is a stored format: only add fields, each with a default."""

    url: str
    context_id: str = ""
    task_id: str = ""
    """Set while a remote task waits for something."""
    approvals: Sequence[Approval] = ()
    questions: Sequence[Question] = ()
    """Those that go to a person. A tool's go to its model, and are not listed."""
    pause: str = ""
    """The task as it waits, if its agent cannot be asked for that again."""
    outgrown: bool = False
    """Whether the conversation no longer fits the agent's model, and so is over."""

    @property
    def requests(self) -> Sequence[Approval | Question]:
        """What the remote task waits for from a person."""
        return (*self.approvals, *self.questions)

    def encode(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def decode(cls, encoded: str) -> Self:
        fields = json.loads(encoded)
        approvals = tuple(Approval(**approval) for approval in fields.pop("approvals"))
        questions = tuple(Question(**question) for question in fields.pop("questions", ()))
        known = {name: value for name, value in fields.items() if name in cls.__annotations__}
        return cls(**known, approvals=approvals, questions=questions)
