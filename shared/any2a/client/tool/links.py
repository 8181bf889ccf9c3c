"""The remote conversations of one local conversation, and letting go of their waiting tasks."""

import asyncio
import logging
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Protocol
from uuid import uuid4

from any2a.adapter import Approval
from any2a.adapter.relay import Link
from any2a.adapter.turn import running_workspace
from any2a.client.agent import RemoteAgent
from any2a.client.errors import RemoteAgentError, UnavailableError, UnknownTaskError
from any2a.client.messages.compose import compose
from any2a.client.reply import Reply
from any2a.client.transport import background
from any2a.client.transport.calls import Call

logger = logging.getLogger("any2a.client")

MAX_CONVERSATIONS = 100
"""Open at once, for one tool and one agent in one local conversation."""
RELEASE_SECONDS = 3.0
MAX_DENIALS = 10
"""In a row, for a task that cannot be canceled."""

_NO_ANSWER = "There is no answer yet. Ask again if you still need one."
_EXTRA = " +"
"""In the key of a conversation that was opened beside the main one, and ends with its task."""

_busy: set[tuple[int, str]] = set()


class Caller(Protocol):
    name: str
    description: str

    def _agent_at(self, url: str) -> RemoteAgent | None: ...


live_tools: weakref.WeakSet[Caller] = weakref.WeakSet()
"""A stored link holds no credentials, so releasing it needs the tool that made it."""


class Conversations:
    """One tool's conversations with one agent. Used on the background loop only.

    Inside a server they are kept in the workspace. Outside, they are read from `history`.
    """

    def __init__(self, tool: str, agent: RemoteAgent, history: Sequence[str] = ()) -> None:
        self._agent = agent
        self._main = f"{tool} {agent.url}"
        self._workspace = running_workspace()
        self._links = self._workspace.links if self._workspace else {}
        if not self._workspace:
            for link in _readable(history):
                # A history can come from anyone, so it never chooses where a call goes.
                if agent._is_at(link.url) and (link.context_id or link.task_id):
                    self._links[f"{link.url} {link.context_id or link.task_id}"] = link.encode()

    def __getitem__(self, key: str) -> Link:
        return self._all().get(key) or Link(url=self._agent.url)

    def __setitem__(self, key: str, link: Link) -> None:
        if _EXTRA in key and not link.task_id:
            self._links.pop(key, None)
        else:
            self._links[key] = link.encode()

    def waiting(self) -> dict[str, Link]:
        """Those whose task may wait for the model's next message."""
        return {
            key: link for key, link in self._all().items() if link.task_id and not link.approvals
        }

    def choose(self) -> str:
        """The conversation that a new message belongs in."""
        links = self._all()
        if self._workspace:
            main = [] if self[self._main].approvals else [self._main]
        else:
            main = [key for key, link in links.items() if not link.approvals][:1]
        for key in (*self.waiting(), *main):
            if not self.is_busy(key):
                return key
        if self._workspace and len(links) >= MAX_CONVERSATIONS:
            raise RemoteAgentError(
                f"{MAX_CONVERSATIONS} calls to this agent are open, which is the limit."
            )
        return self._extra_key()

    def key_of(self, link: Link) -> str:
        same_task = (key for key, each in self._all().items() if each.task_id == link.task_id)
        return next(same_task, None) or self._extra_key()

    def is_busy(self, key: str) -> bool:
        return self._mark(key) in _busy

    @contextmanager
    def using(self, key: str) -> Iterator[None]:
        _busy.add(self._mark(key))
        try:
            yield
        finally:
            _busy.discard(self._mark(key))

    def _mark(self, key: str) -> tuple[int, str]:
        return id(self._workspace), key

    def _extra_key(self) -> str:
        return f"{self._main}{_EXTRA}{uuid4().hex}"

    def _all(self) -> dict[str, Link]:
        return {
            key: link
            for key, encoded in list(self._links.items())
            if not self._workspace or key.partition(_EXTRA)[0] == self._main
            for link in _readable([encoded])
            if self._agent._is_at(link.url)
        }


def _readable(links: Iterable[str]) -> Iterator[Link]:
    for encoded in links:
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            yield Link.decode(encoded)


def as_reply(link: Link) -> Reply:
    """Enough of a reply to name the link's conversation and task."""
    return Reply(task_id=link.task_id, context_id=link.context_id, _url=link.url)


def approvals_of(reply: Reply) -> tuple[Approval, ...]:
    return tuple(request for request in reply.requests if isinstance(request, Approval))


async def send_decisions(call: Call, paused: Reply, approved: set[str]) -> Reply:
    """A pause must be answered whole, so a question beside the approvals is put off."""
    answers = {
        request.id: request.id in approved if isinstance(request, Approval) else _NO_ANSWER
        for request in paused.requests
    }
    return await call.send(compose(after=paused, answers=answers), paused)


async def withdraw(call: Call, known: Reply) -> None:
    """Make sure that a task's approvals can no longer be given: cancel it, or else deny them."""
    try:
        await call.cancel(known)
    except UnknownTaskError:
        raise
    except RemoteAgentError as refusal:
        if isinstance(refusal, UnavailableError) and refusal.unsent and refusal.transient:
            raise
        reply = await call.rejoin(known)
        for _ in range(MAX_DENIALS):
            if not approvals_of(reply):
                break
            reply = await send_decisions(call, reply, approved=set())
        if approvals_of(reply):
            raise RemoteAgentError(
                f"The task at {reply._url} cannot be canceled, and still asks for approval after "
                f"{MAX_DENIALS} denials."
            ) from refusal


async def release_links(links: dict[str, str], *, approvals_only: bool) -> None:
    """Cancel the remote tasks that wait in `links`, and rewrite those entries to go on from.

    Never raises, and takes `RELEASE_SECONDS` at most. A task that could not be reached stays in
    its entry, so that the tool's next call deals with it before it sends anything.
    """
    waiting = {
        key: link
        for key, encoded in links.items()
        for link in _readable([encoded])
        if link.task_id and (link.approvals or not approvals_only)
    }

    async def release(key: str, link: Link) -> None:
        links[key] = replace(link, approvals=()).encode()
        try:
            await background.run(asyncio.wait_for(_release(key, link), RELEASE_SECONDS))
        except Exception as error:
            logger.warning("Could not cancel a waiting task at %s: %r", link.url, error)
            return
        if _EXTRA in key:
            del links[key]
        else:
            links[key] = Link(url=link.url, context_id=link.context_id).encode()

    await asyncio.gather(*(release(key, link) for key, link in waiting.items()))


async def _release(key: str, link: Link) -> None:
    name = key.partition(" ")[0]
    tools = sorted(live_tools, key=lambda tool: tool.name != name)
    agents = dict.fromkeys(filter(None, (tool._agent_at(link.url) for tool in tools)))
    errors: list[RemoteAgentError] = []
    # Several tools may call that address, each as another caller, and only one owns the task.
    for agent in agents or [RemoteAgent(link.url)]:
        try:
            return await withdraw(agent._call(), as_reply(link))
        except RemoteAgentError as error:
            errors.append(error)
    if not all(isinstance(error, UnknownTaskError) for error in errors):
        raise errors[0]
    return None
