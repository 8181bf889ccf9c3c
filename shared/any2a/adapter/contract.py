"""What an adapter implements."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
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


class Adapter(ABC):
    """Runs the agents of one framework.

    An adapter never changes its agent, and keeps nothing per conversation in memory: what the
    next turn needs goes to `Turn.save`.
    """

    state_format: ClassVar[str] = "1"
    """Stored beside each saved state. A state in another format fails its turn and is kept."""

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
