"""What a turn yields."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self, TypeAlias
from uuid import uuid4

from any2a.adapter.files import File


def _new_id() -> str:
    return uuid4().hex


def _need_text(event: object, *fields: str) -> None:
    for name in fields:
        if not isinstance(value := getattr(event, name), str):
            raise TypeError(
                f"{type(event).__name__}.{name} takes a str, not {type(value).__name__}."
            )


@dataclass(frozen=True)
class Delta:
    """A piece of text as it is written. Provisional: only the final answer counts."""

    text: str

    def __post_init__(self) -> None:
        _need_text(self, "text")


@dataclass(frozen=True)
class Progress:
    """A note on what the agent is doing, apart from its answer."""

    text: str
    _: KW_ONLY
    tool: str | None = None
    agents: Sequence[str] = ()
    """For a remote agent's note: the names of the agents that it came through, its author last."""

    def __post_init__(self) -> None:
        _need_text(self, "text")

    @classmethod
    def using(cls, tool: str) -> Self:
        """Report that a tool starts. Callers see nothing of it if the tool is hidden."""
        return cls(f"Using {tool}", tool=tool)


@dataclass(frozen=True)
class Data:
    """A value with a media type and metadata of its own, as extensions of A2A ask for."""

    value: Any
    _: KW_ONLY
    media_type: str = "application/json"
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _need_text(self, "media_type")


@dataclass(frozen=True)
class Answer:
    """The result of a turn.

    `data` is anything that Pydantic can write as JSON, a `Data`, or a list of `Data`. With no
    `text`, that JSON is the text too.
    """

    text: str = ""
    _: KW_ONLY
    data: Any = None
    files: Sequence[File] = ()
    truncated: bool = False
    """Whether the model ran out of tokens before the text was whole."""
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _need_text(self, "text")


@dataclass(frozen=True)
class Approval:
    """Asks a person whether a tool may run. Its answer is `True` or `False`."""

    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    id: str = field(default_factory=_new_id)
    reason: str = ""
    """Why this call needs approval, for the person who decides."""

    def __post_init__(self) -> None:
        _need_text(self, "tool", "id", "reason")


@dataclass(frozen=True)
class Question:
    """Asks the caller for something. Its answer is text, or any JSON value.

    With a JSON `schema`, only a valid answer gets through.
    """

    text: str
    _: KW_ONLY
    schema: Mapping[str, Any] | None = None
    id: str = field(default_factory=_new_id)

    def __post_init__(self) -> None:
        _need_text(self, "text", "id")


@dataclass(frozen=True)
class Relay:
    """Passes on the approvals that a remote agent asked of a `RemoteTool`.

    `link` is the `RemoteStep.link` of the step that asked. The caller sees each approval by
    itself, and the answer is the decision to give to `RemoteTool.decide`.
    """

    link: str
    _: KW_ONLY
    id: str = field(default_factory=_new_id)


Request: TypeAlias = Approval | Question | Relay


@dataclass(frozen=True)
class Paused:
    """Ends a turn that needs answers. The next turn has them in `Turn.answers`, by request id."""

    requests: Sequence[Request]
    _: KW_ONLY
    metadata: Mapping[str, Any] = field(default_factory=dict)


Event: TypeAlias = Delta | Progress | Answer | Paused
