"""The remote conversations of one local conversation."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Self
from uuid import uuid4

from any2a.adapter.relay import Link
from any2a.client.agent import RemoteAgent
from any2a.client.errors import RemoteAgentError
from any2a.client.reply import Reply

MAX_CONVERSATIONS = 100
"""Open at once, for one tool and one agent in one local conversation."""


@dataclass(frozen=True)
class LinkKey:
    """Where a link is kept. The encoded form is a stored format."""

    tool: str
    url: str
    side: str = ""
    """Set for a conversation that was opened beside the main one, and ends with its task."""

    def encode(self) -> str:
        return f"{self.tool} {self.url}" + (f" +{self.side}" if self.side else "")

    @classmethod
    def decode(cls, encoded: str) -> Self:
        main, _, side = encoded.partition(" +")
        tool, _, url = main.partition(" ")
        return cls(tool, url, side)

    def beside(self) -> Self:
        return replace(self, side=uuid4().hex)


class Conversations:
    """One tool's conversations with one agent. Used on the background loop only.

    `links` holds them, perhaps among those of other tools. `busy` has those with a call under way.
    """

    def __init__(
        self, tool: str, agent: RemoteAgent, links: dict[str, str], busy: set[str]
    ) -> None:
        self._agent = agent
        self._main = LinkKey(tool, agent._key)
        self._links = links
        self._busy = busy

    def restore(self, history: Iterable[Link]) -> None:
        """Start from the links of earlier steps, oldest first, where no server has kept them."""
        # A history can come from anyone, so it never chooses where a call goes.
        latest = {
            (link.url, link.context_id or link.task_id): link
            for link in history
            if self._agent._is_at(link.url) and (link.context_id or link.task_id)
        }
        for link in latest.values():
            is_main = not link.requests and self._main.encode() not in self._links
            self[self._main if is_main else self._main.beside()] = link

    def __getitem__(self, key: LinkKey) -> Link:
        return self._all().get(key) or Link(url=self._agent._key)

    def __setitem__(self, key: LinkKey, link: Link) -> None:
        keep(self._links, key, link)

    def waiting(self) -> dict[LinkKey, Link]:
        """Those whose task may wait for the next message."""
        return {
            key: link for key, link in self._all().items() if link.task_id and not link.requests
        }

    def choose(self) -> LinkKey:
        """The conversation that a new message belongs in."""
        main = [] if self[self._main].requests else [self._main]
        for key in (*self.waiting(), *main):
            if not self.is_busy(key):
                return key
        if len(self._all()) >= MAX_CONVERSATIONS:
            raise RemoteAgentError(
                f"{MAX_CONVERSATIONS} calls to this agent are open, which is the limit."
            )
        return self._main.beside()

    def key_of(self, link: Link) -> LinkKey:
        same_task = (key for key, each in self._all().items() if each.task_id == link.task_id)
        return next(same_task, None) or self._main.beside()

    def is_busy(self, key: LinkKey) -> bool:
        return self._mark(key) in self._busy

    @contextmanager
    def using(self, key: LinkKey) -> Iterator[None]:
        self._busy.add(mark := self._mark(key))
        try:
            yield
        finally:
            self._busy.discard(mark)

    def _mark(self, key: LinkKey) -> str:
        return self[key].context_id or key.encode()

    def _all(self) -> dict[LinkKey, Link]:
        return {
            key: link
            for stored, encoded in list(self._links.items())
            if replace(key := LinkKey.decode(stored), side="") == self._main
            for link in readable([encoded])
            if self._agent._is_at(link.url)
        }


def keep(links: dict[str, str], key: LinkKey, link: Link) -> None:
    """Store a link, or drop it if its conversation is over."""
    if link.outgrown or (key.side and not link.task_id):
        links.pop(key.encode(), None)
    else:
        links[key.encode()] = link.encode()


def readable(links: Iterable[str]) -> Iterator[Link]:
    for encoded in links:
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            yield Link.decode(encoded)


def unattended(link: Link) -> Link:
    """The link once no person is asked any more. Its task is dealt with by the next call."""
    return replace(link, approvals=(), questions=())


def as_reply(link: Link) -> Reply:
    """Enough of a reply to name the link's conversation and task."""
    return Reply(task_id=link.task_id, context_id=link.context_id, _url=link.url, _pause=link.pause)
