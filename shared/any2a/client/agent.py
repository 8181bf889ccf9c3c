"""Any A2A agent, called from Python."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import suppress
from typing import Any, Self, TypeVar

import httpx
from a2a.types import AgentCard

from any2a.adapter import Delta, Progress
from any2a.client.messages.compose import Attachment, compose
from any2a.client.reply import WAITING, Reply
from any2a.client.transport import background
from any2a.client.transport.calls import Call
from any2a.client.transport.connections import (
    Connections,
    credential_headers,
    origin,
    parse_address,
)
from any2a.client.transport.endpoint import Endpoint
from any2a.client.transport.signatures import VerifyKey, signature_check

T = TypeVar("T")


class RemoteAgent:
    """An A2A agent at `url`: its base address, or that of its card if that ends in `.json`.

    Nothing is fetched until first use. One instance serves any number of conversations, from any
    thread or event loop.

    Args:
        token: Sent as a bearer token.
        headers: Sent with every request.
        auth: Any httpx authentication, such as OAuth client credentials.
        timeout: Seconds for a whole call, retries included. Then the remote task is cancelled.
        retries: How often to try again when it is certain that no work began.
        fallbacks: Tried in order when a new conversation cannot reach this agent. One on another
            origin gets no credentials; pass a `RemoteAgent` to give it its own.
        allow_origins: Other origins that the card may send messages, and so credentials, to.
        verify_key: The public key that the card must be signed with, as PEM or a `jwt.PyJWK`.
        max_reply_bytes: The most that one response or stream may hold.
    """

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        headers: Mapping[str, str] | None = None,
        auth: httpx.Auth | None = None,
        timeout: float | None = 300.0,
        retries: int = 3,
        fallbacks: Iterable["str | RemoteAgent"] = (),
        allow_origins: Iterable[str] = (),
        verify_key: "VerifyKey | None" = None,
        max_reply_bytes: int = 64 * 2**20,
    ) -> None:
        home = origin(parse_address(url))
        check_timeout(timeout)
        if not isinstance(retries, int) or retries < 0:
            raise ValueError("retries= must be a whole number, 0 or more.")
        if not isinstance(max_reply_bytes, int) or max_reply_bytes < 1:
            raise ValueError("max_reply_bytes= must be a whole number above 0.")
        if not isinstance(auth, httpx.Auth | None):
            raise TypeError("auth= takes an httpx.Auth. For a bearer token, use token=.")
        if auth and token:
            raise ValueError("Give token= or auth=, not both.")
        credentials = credential_headers(token, headers)
        allowed = {origin(parse_address(each)) for each in listed(allow_origins, "allow_origins=")}
        is_signed = None if verify_key is None else signature_check(verify_key)

        def endpoint(url: str) -> Endpoint:
            address = parse_address(url)
            connections = (
                Connections(credentials, auth, max_reply_bytes)
                if origin(address) == home
                else Connections(httpx.Headers(), None, max_reply_bytes)
            )
            return Endpoint(
                str(address).rstrip("/"),
                connections,
                retries=retries,
                allowed_origins=allowed,
                is_signed=is_signed,
            )

        self._timeout = timeout
        self._own = [endpoint(url)]
        self._endpoints = self._own.copy()
        for fallback in listed(fallbacks, "fallbacks="):
            if isinstance(fallback, RemoteAgent):
                self._endpoints += fallback._endpoints
            else:
                self._own.append(endpoint(fallback))
                self._endpoints.append(self._own[-1])

    @property
    def url(self) -> str:
        return self._endpoints[0].url

    async def ask(
        self,
        text: str = "",
        *,
        after: Reply | None = None,
        files: Iterable[Attachment] = (),
        data: Any = None,
        metadata: Mapping[str, Any] | None = None,
        answers: Mapping[str, Any] | None = None,
    ) -> Reply:
        """Send a message and wait until the agent answers or needs something.

        `after` continues that reply's conversation, and its task if that is waiting. `answers`
        maps the id of each of its requests to an answer. `files` are paths or `File`s.

        Raises `RemoteAgentError` if no answer comes. Cancelling cancels the remote task.
        """
        request = compose(
            text, after=after, files=files, data=data, metadata=metadata, answers=answers
        )
        return await background.run(self._call().send(request, after))

    def ask_sync(
        self,
        text: str = "",
        *,
        after: Reply | None = None,
        files: Iterable[Attachment] = (),
        data: Any = None,
        metadata: Mapping[str, Any] | None = None,
        answers: Mapping[str, Any] | None = None,
    ) -> Reply:
        """`ask`, blocking. It also works where an event loop is running, as in a notebook."""
        request = compose(
            text, after=after, files=files, data=data, metadata=metadata, answers=answers
        )
        return background.run_sync(self._call().send(request, after))

    async def stream(
        self,
        text: str = "",
        *,
        after: Reply | None = None,
        files: Iterable[Attachment] = (),
        data: Any = None,
        metadata: Mapping[str, Any] | None = None,
        answers: Mapping[str, Any] | None = None,
    ) -> AsyncGenerator[Delta | Progress | Reply, None]:
        """`ask`, yielding each `Delta` and `Progress` as it comes, and last the `Reply`.

        Deltas are provisional: only the reply is the result. Leaving early cancels the remote task.
        """
        request = compose(
            text, after=after, files=files, data=data, metadata=metadata, answers=answers
        )
        loop = asyncio.get_running_loop()
        events: asyncio.Queue[Delta | Progress | None] = asyncio.Queue()

        def show(event: Delta | Progress | None) -> None:
            with suppress(RuntimeError):  # The caller's loop has closed.
                loop.call_soon_threadsafe(events.put_nowait, event)

        job = background.Job(self._call().send(request, after, show))
        job.outcome.add_done_callback(lambda _: show(None))
        try:
            while event := await events.get():
                yield event
        finally:
            await job.stop()
        yield job.outcome.result()

    async def cancel(self, reply: Reply) -> None:
        """Cancel the task that waits in `reply`. One that has ended is left as it is."""
        if reply.state in WAITING:
            await background.run(self._call().cancel(reply))

    async def card(self) -> AgentCard:
        """The agent's public card, cached as its headers say. Its text is not to be trusted."""
        card = AgentCard()
        card.CopyFrom((await background.run(self._call().card())).card)
        return card

    async def has_skill(self, skill: str) -> bool:
        """Whether the card lists a skill with this id, name or tag, in any letter case."""
        return any(
            skill.casefold() in map(str.casefold, (each.id, each.name, *each.tags))
            for each in (await self.card()).skills
        )

    async def aclose(self) -> None:
        """Close the connections. A later call opens new ones."""
        for endpoint in self._own:
            await background.run(endpoint.aclose())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"RemoteAgent({self.url!r})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Frameworks copy their tools. The copies share the connections and the breaker."""
        return self

    def _call(self) -> Call:
        return Call(self._endpoints, self._timeout)

    def _is_at(self, url: str) -> bool:
        return any(endpoint.url == url for endpoint in self._endpoints)


async def card_json(agent: RemoteAgent) -> dict[str, Any]:
    """The card as the agent wrote it, with the fields that a2a-sdk does not know."""
    fields: dict[str, Any] = json.loads((await background.run(agent._call().card())).body)
    return fields


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise ValueError("timeout= must be a number of seconds above 0, or None for no limit.")


def listed(values: Iterable[T], name: str) -> list[T]:
    if isinstance(values, str | RemoteAgent):
        raise TypeError(f"{name} takes a list. Put the value in square brackets.")
    return list(values)
