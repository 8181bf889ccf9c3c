"""What an adapter implements."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from any2a.adapter.events import Event
from any2a.adapter.turn import Turn


@dataclass(frozen=True)
class Tool:
    """A tool as the card shows it. The description may be a whole docstring."""

    name: str
    description: str = ""


@dataclass(frozen=True, kw_only=True)
class Profile:
    """What the card is built from. Never put the agent's instructions in it.

    Text, data and text files always reach an agent, in `Turn.prompt`. `media_types` names the
    other files that it takes (`image/*`, `application/pdf`); the rest are refused before a turn
    starts. `url_types` names the files that it can hand to its model by URL without fetching
    them; other URLs become a line of the prompt.
    """

    name: str | None = None
    description: str | None = None
    tools: Sequence[Tool] = ()
    media_types: Sequence[str] = ()
    url_types: Sequence[str] = ()
    resumable: bool = False
    """Whether its turns call `Turn.checkpoint` and go on from one, as `durable=True` needs."""


@dataclass(frozen=True, kw_only=True)
class Project:
    """An agent that a framework's own project file describes, for `any2a serve`.

    A function in the entry-point group `any2a.projects` makes one from the file's path and the
    name after the colon, or `None`. The entry point's name is a pattern for the file's name.
    """

    load: Callable[[], object]
    """Imports and gives the agent, its adapter or a `Factory`, once the environment is set."""
    name: str | None = None
    """For an agent that has no name of its own."""
    description: str | None = None
    env: Path | Mapping[str, str] | None = None
    """The project's settings, if it names other ones than the `.env` beside it."""


class Adapter(ABC):
    """Runs the agents of one framework.

    An adapter never changes its agent, and keeps nothing per conversation in memory: what the
    next turn needs goes to `Turn.save`.
    """

    state_format: ClassVar[str] = "1"
    """Stored beside each saved state. A state in another format fails its turn and is kept."""
    older_state_formats: ClassVar[Sequence[str]] = ()
    """Earlier formats that the adapter still reads. It tells them apart by their bytes."""

    @classmethod
    def serves(cls, candidate: object) -> bool:
        """Whether this object of the framework's is an agent, and not, say, a model or a tool."""
        return True

    @abstractmethod
    async def describe(self) -> Profile:
        """Called once, before the first turn."""

    @abstractmethod
    def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        """Yield any number of `Delta` and `Progress`, then one `Answer` or `Paused`.

        Failure is an exception, and cancelling is asyncio cancellation. After either, save a
        state that the next turn can go on from: finished tool results kept, and input that the
        model refused dropped.
        """

    async def aclose(self) -> None:  # noqa: B027 (optional hook)
        """Release what the agent holds, such as MCP subprocesses. Called once, at shutdown."""
