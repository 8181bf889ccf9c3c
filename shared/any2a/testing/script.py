"""What a scripted model can do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Literal, TypeAlias, get_args

from any2a.testing.request import ModelRequest

StopReason: TypeAlias = Literal[
    "length", "refusal", "filter", "blocked", "malformed_call", "overflow"
]


@dataclass(frozen=True)
class Think:
    """Reasoning, in the form that the API has for it."""

    text: str


@dataclass(frozen=True, init=False)
class Call:
    """A tool call: `Call("check_stock", sku="LAMP")`.

    The name also finds a tool that its framework shows with a prefix, as in `shop-check_stock`.
    """

    tool: str
    arguments: Mapping[str, Any]

    def __init__(self, tool: str, /, **arguments: Any) -> None:
        object.__setattr__(self, "tool", tool)
        object.__setattr__(self, "arguments", arguments)


@dataclass(frozen=True)
class Fail:
    """An HTTP error. Once a stream has begun, an error event that ends it."""

    status: int = 500
    message: str = "The scripted model failed."


@dataclass(frozen=True)
class Stop:
    """Ends a step early, in the nearest form that the API has.

    `length`: the token limit. `refusal`: the model declines. `filter`: the answer is filtered.
    `malformed_call`: a tool call that cannot be read. These may follow text or reasoning.
    `blocked`: the prompt is filtered. `overflow`: the prompt is too long. These are a whole step.
    """

    reason: StopReason

    def __post_init__(self) -> None:
        if self.reason not in get_args(StopReason):
            raise ValueError(f"A Stop is one of {get_args(StopReason)}, not {self.reason!r}.")


@dataclass(frozen=True, eq=False)
class Hold:
    """Keeps the response open until `release()` is called or the client leaves."""

    reached: Event = field(default_factory=Event, init=False)
    """Set once all that comes before the hold has been sent."""
    released: Event = field(default_factory=Event, init=False)
    closed: Event = field(default_factory=Event, init=False)
    """Set if the client closed the connection while it was held."""

    def release(self) -> None:
        self.released.set()


Piece: TypeAlias = str | Think | Call | Fail | Stop | Hold
Response: TypeAlias = Piece | Sequence[Piece]
Responder: TypeAlias = Callable[[ModelRequest], Response]
Script: TypeAlias = Sequence[Response | Responder] | Responder


def pieces_of(response: Response) -> list[Piece]:
    pieces: list[Any] = list(response) if isinstance(response, list | tuple) else [response]
    for piece in pieces:
        if not isinstance(piece, Piece):
            raise TypeError(
                f"A step is text, Think, Call, Fail, Stop, Hold or a list, not {piece!r}."
            )
    sent = [piece for piece in pieces if not isinstance(piece, Hold)]
    if any(isinstance(piece, Stop) for piece in pieces[:-1]):
        raise ValueError("A Stop must be the last piece of its step.")
    if len(sent) > 1 and sent[-1] in (Stop("blocked"), Stop("overflow")):
        raise ValueError(f"{sent[-1]} refuses the prompt, so nothing can be sent before it.")
    return pieces


def offered_name(tool: str, request: ModelRequest) -> str:
    """The name under which the request offers a tool. An unknown one stays as it is."""
    if tool in request.tools:
        return tool
    endings = (f"-{tool}", f"__{tool}")
    return next((name for name in request.tools if name.endswith(endings)), tool)
