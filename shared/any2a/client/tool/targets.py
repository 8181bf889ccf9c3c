"""Whom a remote tool or delegate calls, and under which name."""

import hashlib
import logging
import math
import re
import time
import weakref
from collections.abc import Callable, Iterable

from a2a.types import AgentCard

from any2a.adapter.relay import Link
from any2a.adapter.turn import running_workspace
from any2a.client.agent import DEFAULT_TIMEOUT, RemoteAgent, check_timeout
from any2a.client.cleaning import one_line, tool_name
from any2a.client.directory import Directory
from any2a.client.errors import RemoteAgentError
from any2a.client.ranking import rank
from any2a.client.tool import wording
from any2a.client.tool.links import Conversations
from any2a.client.transport import background
from any2a.wire import UNNAMED

logger = logging.getLogger("any2a")

_VALID_NAME = re.compile("[A-Za-z_][A-Za-z0-9_-]{0,63}")
_MAX_LISTING_CHARS = 8000

live_targets: weakref.WeakSet["Target"] = weakref.WeakSet()
"""A stored link holds no credentials, so releasing it needs the target that made it."""


class Target:
    """An agent or a directory. Its card is fetched now, unless both name and description are given.

    Once made, it is used on the background loop only.
    """

    def __init__(
        self,
        agent: str | RemoteAgent | Directory,
        *,
        name: str | None,
        description: str | None,
        timeout: float | None,
        describe: Callable[[AgentCard], str] = wording.describe_agent,
    ) -> None:
        if name is not None and not _VALID_NAME.fullmatch(name):
            raise ValueError(
                f"Models refuse the tool name {name!r}. Use up to 64 letters, digits and "
                "underscores, starting with a letter."
            )
        check_timeout(timeout)
        self.remote = RemoteAgent(agent) if isinstance(agent, str) else agent
        self._timeout = timeout
        self._names: dict[RemoteAgent, str] = {}
        self._busy: set[str] = set()
        named = name is not None
        if name is None or description is None:
            found_name, found_description = background.run_sync(self._introduce(describe))
            name, description = name or found_name, description or found_description
        self.name: str = name
        self.description: str = description
        background.loop().call_soon_threadsafe(self._register, named)

    async def pick(self, wanted: str) -> RemoteAgent:
        """The one agent, or that of the directory with this name or these skills."""
        if isinstance(self.remote, RemoteAgent):
            return self.remote
        if wanted not in self._names.values():
            cards = await self._listing(self.remote)
            names = list(cards)
            fitting = [names[place] for place in rank(wanted, list(cards.values()))]
            if tool_name(wanted) in self._names.values():
                wanted = tool_name(wanted)
            elif wanted not in names and not fitting:
                listing = wording.describe_agents(cards, _MAX_LISTING_CHARS)
                raise RemoteAgentError(
                    f"No agent fits {one_line(wanted, 100)!r}. {listing}"
                    if cards
                    else "None of the agents can be reached."
                )
            elif wanted not in names:
                wanted = fitting[0]
        return next(agent for agent, name in self._names.items() if name == wanted)

    def agent_at(self, url: str) -> RemoteAgent | None:
        agents = self.remote._agents if isinstance(self.remote, Directory) else [self.remote]
        nearest_first = sorted(agents, key=lambda agent: agent._key != url)
        return next((agent for agent in nearest_first if agent._is_at(url)), None)

    def conversations(self, agent: RemoteAgent, history: Iterable[Link]) -> Conversations:
        """Those that the running turn's server keeps, or else those that `history` shows."""
        if workspace := running_workspace():
            return Conversations(self.name, agent, workspace.links, workspace.busy_links)
        conversations = Conversations(self.name, agent, {}, self._busy)
        conversations.restore(history)
        return conversations

    def timeout_for(self, agent: RemoteAgent) -> float | None:
        """The first that was given of this target's and the agent's, or what the turn has left."""
        if self._timeout is not None:
            return self._timeout
        workspace = running_workspace()
        if agent._timeout is DEFAULT_TIMEOUT and workspace and workspace.deadline < math.inf:
            return max(0.0, workspace.deadline - time.monotonic())
        return agent._timeout

    def _register(self, named: bool) -> None:
        # Only a warning: the other tool may be another agent's.
        if not named and any(
            other.name == self.name and other.description != self.description
            for other in live_targets
        ):
            logger.warning(
                "Two different remote tools are named %r. An agent that has both can call only "
                "one: pass name= to remote_tool.",
                self.name,
            )
        live_targets.add(self)

    async def _introduce(self, describe: Callable[[AgentCard], str]) -> tuple[str, str]:
        if isinstance(self.remote, Directory):
            return "ask_agent", wording.describe_agents(await self._listing(self.remote))
        try:
            card = (await self.remote._call().card()).card
        except RemoteAgentError as error:
            raise RemoteAgentError(
                f"{error} To make the tool without its card, give both name= and description=."
            ) from error
        name = f"agent_{digest(self.remote._key)}" if card.name == UNNAMED else _name_for(card)
        return name, describe(card)

    async def _listing(self, directory: Directory) -> dict[str, AgentCard]:
        """The reachable agents by name. A name is given once, so no card can take another's."""
        cards = await directory._cards()
        for agent, card in cards.items():
            if agent not in self._names:
                name = _name_for(card)
                while name in self._names.values():
                    name = f"{name}_{len(self._names) + 1}"
                self._names[agent] = name
        return {self._names[agent]: card for agent, card in cards.items()}


def _name_for(card: AgentCard) -> str:
    """A name in another script leaves no letters, and two such agents must not share a name."""
    return tool_name(card.name) or f"agent_{digest(card.name)}"


def digest(text: str, length: int = 6) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]
