"""Letting go of remote tasks that wait for a person who will not answer."""

import asyncio
import logging

from any2a.adapter.relay import Link
from any2a.client.agent import RemoteAgent
from any2a.client.errors import RemoteAgentError, UnavailableError, UnknownTaskError
from any2a.client.messages import dialects
from any2a.client.reply import Reply
from any2a.client.tool.links import LinkKey, as_reply, keep, readable, unattended
from any2a.client.tool.targets import live_targets
from any2a.client.transport import background
from any2a.client.transport.calls import RemoteCall

logger = logging.getLogger("any2a.client")

RELEASE_SECONDS = 3.0


async def withdraw(call: RemoteCall, known: Reply) -> None:
    """Make sure that a task's approvals can no longer be given: cancel it, or else deny them."""
    try:
        await call.cancel(known)
    except UnknownTaskError:
        raise
    except RemoteAgentError as refusal:
        is_away = isinstance(refusal, UnavailableError) and refusal.unsent and refusal.transient
        if is_away or dialects.must_be_answered(known._pause):
            raise
        await call.deny(known)


async def release_links(links: dict[str, str], *, approvals_only: bool) -> None:
    """Cancel the remote tasks that wait in `links`, and rewrite those entries to go on from.

    `approvals_only` spares the tasks that wait for a model's message, not for a person.

    Never raises, and takes `RELEASE_SECONDS` at most. A task that could not be reached stays in
    its entry, so that the tool's next call deals with it before it sends anything.
    """
    waiting = {
        LinkKey.decode(key): link
        for key, encoded in links.items()
        for link in readable([encoded])
        if link.task_id and (link.requests or not approvals_only)
    }

    async def release(key: LinkKey, link: Link) -> None:
        keep(links, key, unattended(link))
        try:
            await background.run(asyncio.wait_for(_release(key, link), RELEASE_SECONDS))
        except Exception as error:
            logger.warning("Could not cancel a waiting task at %s: %r", link.url, error)
        else:
            keep(links, key, Link(url=link.url, context_id=link.context_id))

    await asyncio.gather(*(release(key, link) for key, link in waiting.items()))


async def _release(key: LinkKey, link: Link) -> None:
    targets = sorted(live_targets, key=lambda target: target.name != key.tool)
    agents = dict.fromkeys(filter(None, (target.agent_at(link.url) for target in targets)))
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
