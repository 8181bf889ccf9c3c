"""What is stored. These are stored formats: only add fields, each with a default."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from a2a.types import Task, TaskPushNotificationConfig
from google.protobuf.json_format import MessageToDict, ParseDict

from any2a.adapter import Approval, Question, Usage

LARGEST_HEAD = 16 * 1024
BODIES = ("history", "artifacts")
"""The fields of a large task that are stored apart, so that a new status does not rewrite them."""


@dataclass(frozen=True)
class Webhook:
    config: TaskPushNotificationConfig
    protocol: str
    """The version of A2A that its caller spoke, and so expects."""


class TaskRow(NamedTuple):
    """A `TaskRecord` as plain columns. The last three are each a `Task`, and merge into one."""

    id: str
    owner: str
    conversation: str
    state: int
    updated: int
    revision: int
    due: float | None
    webhooks: str | None
    head: bytes
    history: bytes | None = None
    artifacts: bytes | None = None

    @property
    def size(self) -> int:
        return sum(map(len, filter(None, (self.webhooks, self.head, self.history, self.artifacts))))

    def task(self, bodies: Sequence[str] = BODIES) -> Task:
        task = Task.FromString(self.head)
        for name in BODIES:
            if name not in bodies:
                task.ClearField(name)
            elif body := getattr(self, name):
                task.MergeFromString(body)
        return task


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
            self.task.id,
            self.owner,
            self.conversation,
            self.task.status.state,
            self.task.status.timestamp.ToNanoseconds(),
            self.revision,
            self.due,
            json.dumps(hooks) if hooks else None,
            *_split(self.task),
        )

    @classmethod
    def from_row(cls, row: TaskRow) -> Self:
        hooks = [
            Webhook(ParseDict(hook["config"], TaskPushNotificationConfig()), hook["protocol"])
            for hook in (json.loads(row.webhooks) if row.webhooks else ())
        ]
        return cls(row.task(), row.owner, row.conversation, row.revision, row.due, hooks)


def _split(task: Task) -> tuple[bytes, bytes | None, bytes | None]:
    if len(whole := task.SerializeToString()) <= LARGEST_HEAD:
        return whole, None, None
    head = Task.FromString(whole)
    del head.history[:], head.artifacts[:]
    history, artifacts = (
        body.SerializeToString(deterministic=True) or None
        for body in (Task(history=task.history), Task(artifacts=task.artifacts))
    )
    return head.SerializeToString(), history, artifacts


@dataclass(frozen=True)
class OpenRequest:
    """An approval or a question that the caller has been shown. Its values are plain JSON."""

    shown: Approval | Question
    """With an id of the server's making, since frameworks reuse theirs."""
    adapter_id: str
    remote_id: str | None = None
    """If it is relayed: the remote agent's id for it."""

    @property
    def is_approval(self) -> bool:
        return isinstance(self.shown, Approval)

    def for_adapter(self) -> Approval | Question:
        return replace(self.shown, id=self.adapter_id)

    def to_json(self) -> dict[str, Any]:
        kind = "approval" if self.is_approval else "question"
        fields = {**vars(self.shown), "kind": kind, "for": self.adapter_id}
        fields["remote"] = self.remote_id
        return {name: value for name, value in fields.items() if value is not None}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        kind = Approval if fields["kind"] == "approval" else Question
        return cls(kind(**_known(kind, fields)), fields["for"], fields.get("remote"))


class StoredFile(NamedTuple):
    name: str
    media_type: str
    is_url: bool
    blob: str
    """Its content, or its URL."""
    size: int


@dataclass(frozen=True, kw_only=True)
class Opening:
    """How a turn takes up what its conversation had left open."""

    resumes: bool
    requests: Sequence[OpenRequest]
    answers: dict[str, Any]
    closing_note: str
    preface: str | None

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        requests = [OpenRequest.from_json(request) for request in fields["requests"]]
        return cls(**_known(cls, fields, requests=requests))


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """How far a durable turn has got, beside the adapter's state."""

    has_state: bool = False
    """Whether the conversation's state is one of this turn's, and so holds its input."""
    running: Sequence[str] = ()
    """The ids of the tool calls that have started and not ended."""
    remote_calls: Mapping[str, str] = field(default_factory=dict)
    attached: Sequence[StoredFile] = ()
    usage: Usage = field(default_factory=Usage)
    """Spent so far in this turn, with the agents below."""

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        attached = [StoredFile(*file) for file in fields["attached"]]
        usage = Usage(**_known(Usage, fields["usage"]))
        return cls(**_known(cls, fields, attached=attached, usage=usage))


@dataclass(kw_only=True)
class PendingTurn:
    """All that another process needs to take a durable turn over. It holds no credential."""

    claim: str
    """Changes with the process that has the turn, so that an earlier one can write no more."""
    request: str
    """The blob of its `SendMessageRequest`."""
    earlier_files: str | None
    """The blob of the task's answer when the turn began, which provisional text replaces."""
    caller: str | None
    had_credentials: bool
    crashes: int = 0
    opening: Opening | None = None
    """`None` while it is queued."""
    checkpoint: Checkpoint = field(default_factory=Checkpoint)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        opening = fields["opening"] and Opening.from_json(fields["opening"])
        checkpoint = Checkpoint.from_json(fields["checkpoint"])
        return cls(**_known(cls, fields, opening=opening, checkpoint=checkpoint))


@dataclass
class Conversation:
    """All that the core knows of a conversation. Its state and its blobs are stored beside it.

    A blob is bytes, named by their digest. It is kept for as long as this record names it.
    """

    queue: list[str] = field(default_factory=list)
    """Ids of tasks in order of arrival. The first one has the turn."""
    waiting: str = ""
    """The id of the task that waits for input or sign-in."""
    requests: Sequence[OpenRequest] = ()
    sign_in: str | None = None
    """If the last turn needed sign-in: what the agent reads first when its task resumes."""
    links: dict[str, str] = field(default_factory=dict)
    state_format: str | None = None
    """`None` until the adapter has saved a state."""
    state_bytes: int = 0
    state_chunks: Sequence[str] = ()
    """The blobs that a large state starts with. The rest is its tail."""
    files: Sequence[StoredFile] = ()
    """Oldest first."""
    pending: dict[str, PendingTurn] = field(default_factory=dict)
    """By task id."""

    def blobs(self) -> set[str]:
        named = {*self.state_chunks, *(file.blob for file in self.files)}
        for turn in self.pending.values():
            named.update(filter(None, [turn.request, turn.earlier_files]))
            named.update(file.blob for file in turn.checkpoint.attached)
        return named

    def encode(self) -> str:
        fields = {name: value for name, value in vars(self).items() if value or value == ""}
        return _ENCODER.encode(fields)

    @classmethod
    def decode(cls, encoded: str) -> Self:
        fields = _known(cls, json.loads(encoded))
        for name in _NESTED.keys() & fields.keys():
            fields[name] = _NESTED[name](fields[name])
        return cls(**fields)


_NESTED: dict[str, Callable[[Any], object]] = {
    "requests": lambda requests: [OpenRequest.from_json(request) for request in requests],
    "files": lambda files: [StoredFile(*file) for file in files],
    "pending": lambda turns: {id: PendingTurn.from_json(turn) for id, turn in turns.items()},
}


def _to_json(record: object) -> dict[str, Any]:
    return record.to_json() if isinstance(record, OpenRequest) else vars(record)


_ENCODER = json.JSONEncoder(default=_to_json)


def _known(kind: type, fields: Mapping[str, Any], **parsed: object) -> dict[str, Any]:
    """During an upgrade, a newer replica may have written fields that this one does not know."""
    return {name: value for name, value in fields.items() if name in kind.__annotations__} | parsed
