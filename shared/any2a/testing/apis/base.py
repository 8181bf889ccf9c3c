"""What every API does with one request."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

from any2a.testing.request import ApiName, ModelRequest
from any2a.testing.script import Call, Fail, StopReason, Think

Json: TypeAlias = dict[str, Any]

# What each response reports. The two differ, so that a test sees them swapped or counted twice.
INPUT_TOKENS = 11
OUTPUT_TOKENS = 7

REFUSAL = "I cannot help with that."
CUT_ARGUMENTS = '{"sku": "LA'


@dataclass(frozen=True)
class HttpError:
    status: int
    body: Json


@dataclass
class Account:
    """What a provider remembers from one request to the next."""

    responses: dict[str, list[Json]] = field(default_factory=dict)
    """The items of a conversation so far, by the id of its last response."""
    files: dict[str, str] = field(default_factory=dict)
    """Uploads as data URIs, by their ids."""
    refused: list[str] = field(default_factory=list)
    """The transcripts that the model has refused to continue."""


class Api(ABC):
    """Reads one request, and builds its response from a script's pieces.

    `begin`, `add` and `end` return the events of a stream. A client that does not stream is sent
    `whole()` in their place.
    """

    name: ClassVar[ApiName]
    paths: ClassVar[tuple[str, ...]]
    """How the paths of this API end."""
    last_event: ClassVar[str] = ""

    def __init__(self, path: str, body: Json, account: Account) -> None:
        self.path = path
        self.body = body
        self.account = account

    @cached_property
    def request(self) -> ModelRequest:
        return ModelRequest(self.body, self.name, self.as_chat())

    @property
    def streams(self) -> bool:
        return bool(self.body.get("stream"))

    @property
    def model(self) -> str:
        return str(self.body.get("model", "scripted"))

    @abstractmethod
    def as_chat(self) -> Json:
        """The request as chat completions would carry it."""

    @abstractmethod
    def check(self) -> None:
        """Raise `ValueError` for what the provider refuses."""

    def refuses_again(self) -> bool:
        """Whether the request holds a turn that the model refused before, and still refuses."""
        return False

    @abstractmethod
    def begin(self) -> Iterable[Json]: ...

    @abstractmethod
    def add(self, piece: str | Think | Call) -> Iterable[Json]: ...

    @abstractmethod
    def end(self, reason: StopReason | None) -> Iterable[Json]: ...

    @abstractmethod
    def whole(self) -> Json: ...

    @abstractmethod
    def error(self, failure: Fail) -> HttpError: ...

    @abstractmethod
    def error_for(self, reason: StopReason) -> HttpError | None:
        """The HTTP error that stands for this ending, if the provider sends it as one."""

    def break_off(self, failure: Fail) -> Json:
        """The event that ends a stream in failure."""
        return self.error(failure).body

    def frame(self, event: Json) -> str:
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n"

    def any_tool(self) -> str:
        """The tool that a malformed call names."""
        return next(iter(self.request.tools), "tool")
