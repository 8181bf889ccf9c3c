"""What is stored. These are stored formats: only add fields, each with a default."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from a2a.types import Task, TaskPushNotificationConfig
from google.protobuf.json_format import MessageToDict, ParseDict


@dataclass(frozen=True)
class Webhook:
    config: TaskPushNotificationConfig
    protocol: str
    """The version of A2A that its caller spoke, and so expects."""


class TaskRow(NamedTuple):
    """A `TaskRecord` as plain columns."""

    id: str
    owner: str
    conversation: str
    state: int
    updated: int
    revision: int
    due: float | None
    task: bytes
    webhooks: str | None


@dataclass
class TaskRecord:
    task: Task
    owner: str
    conversation: str
    revision: int = 0
    due: float | None = None
    """While a process owes this task a turn or a webhook: when to take that process for dead."""
    webhooks: list[Webhook] = field(default_factory=list)

    def to_row(self) -> TaskRow:
        hooks = [{"config": MessageToDict(h.config), "protocol": h.protocol} for h in self.webhooks]
        return TaskRow(
            id=self.task.id,
            owner=self.owner,
            conversation=self.conversation,
            state=self.task.status.state,
            updated=self.task.status.timestamp.ToNanoseconds(),
            revision=self.revision,
            due=self.due,
            task=self.task.SerializeToString(),
            webhooks=json.dumps(hooks) if hooks else None,
        )

    @classmethod
    def from_row(cls, row: TaskRow) -> Self:
        hooks = [
            Webhook(ParseDict(hook["config"], TaskPushNotificationConfig()), hook["protocol"])
            for hook in (json.loads(row.webhooks) if row.webhooks else ())
        ]
        task = Task.FromString(row.task)
        return cls(task, row.owner, row.conversation, row.revision, row.due, hooks)


@dataclass
class Conversation:
    """All that the core knows of a conversation. The adapter's state is stored beside it."""

    queue: list[str] = field(default_factory=list)
    """Ids of tasks in order of arrival. The first one has the turn."""
    waiting: str = ""
    """The id of the task that waits for input or sign-in."""
    requests: list[dict[str, Any]] = field(default_factory=list)
    sign_in: str | None = None
    """If the last turn needed sign-in: what the agent reads first when its task resumes."""
    links: dict[str, str] = field(default_factory=dict)
    state_format: str | None = None
    """`None` until the adapter has saved a state."""

    def encode(self) -> str:
        return json.dumps({k: value for k, value in vars(self).items() if value or value == ""})

    @classmethod
    def decode(cls, encoded: str) -> Self:
        # During an upgrade, a newer replica may have written fields that this one does not know.
        return cls(**{k: v for k, v in json.loads(encoded).items() if k in cls.__annotations__})
