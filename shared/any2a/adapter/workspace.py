"""What a running turn shares with the server and with the client. Adapters reach it by `Turn`."""

import math
from asyncio import AbstractEventLoop
from collections.abc import Awaitable, Callable, Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from any2a.adapter.events import Progress
from any2a.adapter.files import File
from any2a.adapter.usage import Usage


@dataclass(frozen=True, repr=False)
class Credentials:
    """What a request showed of its sender. It is never stored or logged."""

    token: str | None = None
    claims: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] | None = field(default_factory=dict)
    """`None` if they were lost with the process that began the turn."""


@dataclass
class Shelf:
    """The files of a conversation, by name. A later file replaces an earlier one of its name."""

    stored: Mapping[str, Callable[[], Future[File]]] = field(default_factory=dict)
    """Those of earlier turns, each read from the store only when it is asked for."""
    added: dict[str, File] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return list({**self.stored, **self.added})

    def get(self, name: str) -> Future[File]:
        if name in self.added:
            found: Future[File] = Future()
            found.set_result(self.added[name])
            return found
        if name in self.stored:
            return self.stored[name]()
        known = ", ".join(map(repr, self.names))
        raise LookupError(
            f"This conversation has no file named {name!r}. "
            + (f"Its files are: {known}." if known else "It has no files.")
        )


async def _store_nothing(*_: object) -> None:
    pass


@dataclass
class Workspace:
    """What a turn may change. The server stores it when the turn ends, however it ends."""

    state: bytes | None = None
    files: list[File] = field(default_factory=list)
    """Those that go to the caller with the answer."""
    shelf: Shelf = field(default_factory=Shelf)
    links: dict[str, str] = field(default_factory=dict)
    """Where this conversation's remote conversations stand: encoded `Link`s, under any keys."""
    busy_links: set[str] = field(default_factory=set)
    """The remote conversations that have a call under way."""
    usage: list[Usage] = field(default_factory=list)
    remote_usage: list[Usage] = field(default_factory=list)
    """What the agents below have spent for this turn, and it in earlier processes."""

    credentials: Credentials | None = field(default_factory=Credentials)
    """`None` if they were lost with the process that began the turn."""
    hops: int = 0
    """How many agents have passed this request on."""
    hidden_tools: Collection[str] = ()
    deadline: float = math.inf
    """When the turn's time is up, by `time.monotonic`."""
    loop: AbstractEventLoop | None = None
    """The server's."""
    report: Callable[[Progress], None] = lambda progress: None
    """Safe from any thread."""
    pass_on: Callable[[], None] = lambda: None
    """Tells the server that this turn calls an agent, which may call back. Safe from any thread."""

    checkpoint: Callable[[Callable[[], bytes], str | None, str | None], Awaitable[None]] = (
        _store_nothing
    )
    flush: Callable[[], Awaitable[None]] = _store_nothing
    """In a durable turn, stores `links` and `remote_calls` now. Safe from any loop."""
    remote_calls: dict[str, str] = field(default_factory=dict)
    """By call id, what the client needs to pick up a call. It lasts as long as the turn, across
    processes. A call that is listed here does not hold up a handover."""
    calls_made: set[str] = field(default_factory=set)
    """The ids in `remote_calls` that this process has made or picked up."""
    handed_over: bool = False
    """Set before the turn is cancelled to go on elsewhere: its remote tasks must keep running."""

    @property
    def total_usage(self) -> Usage:
        return sum([*self.usage, *self.remote_usage], Usage())

    @property
    def size(self) -> int:
        files = list(self.shelf.added.values())  # A tool's thread may still be adding to them.
        return len(self.state or b"") + sum(len(file.content or b"") for file in files)

    def attach(self, file: File) -> None:
        self.files.append(file)
        self.shelf.added[file.name] = file
