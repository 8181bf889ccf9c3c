"""Finding agents by what they can do."""

import asyncio
import logging
from collections.abc import Iterable, Mapping
from typing import Self

from a2a.types import AgentCard

from any2a.client.agent import RemoteAgent, check_timeout, listed
from any2a.client.errors import RemoteAgentError
from any2a.client.ranking import rank
from any2a.client.transport import background
from any2a.client.transport.calls import RemoteCall

logger = logging.getLogger("any2a.client")


class Directory:
    """A set of agents to search. Pass a `RemoteAgent` for one that needs options of its own.

    Cards are read side by side on first use, each within `timeout` seconds, and cached as their
    headers say.
    """

    def __init__(self, agents: Iterable[str | RemoteAgent], *, timeout: float = 5.0) -> None:
        check_timeout(timeout)
        self._timeout = timeout
        self._own: list[RemoteAgent] = []
        by_url: dict[str, RemoteAgent] = {}
        for agent in listed(agents, "Directory()"):
            if not isinstance(agent, RemoteAgent):
                agent = RemoteAgent(agent)
                self._own.append(agent)
            by_url.setdefault(agent._key, agent)
        self._agents = list(by_url.values())
        self._unreachable: dict[str, RemoteAgentError] = {}

    @property
    def unreachable(self) -> Mapping[str, RemoteAgentError]:
        """The agents that the latest search left out, by URL, each with the reason."""
        return self._unreachable

    async def find(self, query: str) -> list[RemoteAgent]:
        """The agents whose name, description or skills share words with `query`, best first."""
        cards = await background.run(self._cards())
        agents = list(cards)
        return [agents[place] for place in rank(query, list(cards.values()))]

    async def aclose(self) -> None:
        """Close the connections of the agents that were given as URLs."""
        for agent in self._own:
            await agent.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"Directory({[agent.url for agent in self._agents]})"

    async def _cards(self) -> dict[RemoteAgent, AgentCard]:
        unreachable: dict[str, RemoteAgentError] = {}

        async def read(agent: RemoteAgent) -> AgentCard | None:
            try:
                return (await RemoteCall(agent._endpoints, self._timeout).card(retry=False)).card
            except RemoteAgentError as error:
                if agent.url not in self._unreachable:
                    logger.warning("An agent is left out of the directory. %s", error)
                unreachable[agent.url] = error
                return None

        cards = await asyncio.gather(*map(read, self._agents))
        self._unreachable = unreachable
        return {
            agent: card for agent, card in zip(self._agents, cards, strict=True) if card is not None
        }
