"""Any A2A agent, called from Python."""

import json
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import aclosing
from typing import Any, Self, TypeVar

import httpx
from a2a.types import AgentCard

from any2a.adapter import Delta, Progress
from any2a.client.messages.compose import Attachment, compose
from any2a.client.reply import WAITING, Reply, State
from any2a.client.transport import background
from any2a.client.transport.addresses import Address
from any2a.client.transport.calls import RemoteCall, checked
from any2a.client.transport.connections import Connections
from any2a.client.transport.endpoint import Endpoint
from any2a.client.transport.exchange import Observer
from any2a.client.transport.identity import Identity, PerTurn
from any2a.client.transport.signatures import VerifyKey, signature_check

T = TypeVar("T")


class _Default(float):
    """Tells a value that was left out from the same value given."""


DEFAULT_TIMEOUT = _Default(300)


class RemoteAgent:
    """An A2A agent at `url`: its base address, or that of its card.

    Nothing is fetched until first use. One instance serves any number of conversations, from any
    thread or event loop. `token`, `headers` and `metadata` may each be a function, sync or async,
    that gets the running `Turn`, or `None` outside a server, and gives the value for one call.

    Args:
        token: Sent as a bearer token.
        headers: Sent with every request.
        metadata: Sent with every message, under the metadata that a call gives.
        auth: Any httpx authentication, such as OAuth client credentials.
        timeout: Seconds for a whole call, retries included. Then the remote task is cancelled.
        retries: How often to try again when no work can run twice for it.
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
        token: PerTurn[str] = None,
        headers: PerTurn[Mapping[str, str]] = None,
        auth: httpx.Auth | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        retries: int = 3,
        fallbacks: Iterable["str | RemoteAgent"] = (),
        allow_origins: Iterable[str] = (),
        verify_key: "VerifyKey | None" = None,
        max_reply_bytes: int = 64 * 2**20,
        metadata: PerTurn[Mapping[str, Any]] = None,
    ) -> None:
        home = Address.parse(url).origin
        check_timeout(timeout)
        if not isinstance(retries, int) or retries < 0:
            raise ValueError("retries= must be a whole number, 0 or more.")
        if not isinstance(max_reply_bytes, int) or max_reply_bytes < 1:
            raise ValueError("max_reply_bytes= must be a whole number above 0.")
        if not isinstance(auth, httpx.Auth | None):
            raise TypeError("auth= takes an httpx.Auth. For a bearer token, use token=.")
        if auth and token:
            raise ValueError("Give token= or auth=, not both.")
        identity = Identity(token, headers, metadata)
        allowed = {Address.parse(each).origin for each in listed(allow_origins, "allow_origins=")}
        is_signed = None if verify_key is None else signature_check(verify_key)

        def endpoint(url: str) -> Endpoint:
            address = Address.parse(url)
            is_home = address.origin == home
            connections = Connections(
                address,
                identity if is_home else identity.without_credentials(),
                auth=auth if is_home else None,
                allowed_origins=allowed,
                max_bytes=max_reply_bytes,
            )
            return Endpoint(connections, retries=retries, is_signed=is_signed)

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
        message_metadata: Mapping[str, Any] | None = None,
        extensions: Iterable[str] = (),
    ) -> Reply:
        """Send a message and wait until the agent answers or needs something.

        `after` continues that reply's conversation, and its task if that is waiting. `answers`
        maps the id of each of its requests to an answer. `files` are paths or `File`s. `data` is
        a value, a `Data` or a list of `Data`. `metadata` goes on the request; `message_metadata`
        and the URIs in `extensions` go on the message.

        Raises `RemoteAgentError` if no answer comes. Cancelling cancels the remote task.
        """
        request = compose(
            text,
            after=after,
            files=files,
            data=data,
            metadata=metadata,
            answers=answers,
            message_metadata=message_metadata,
            extensions=extensions,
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
        message_metadata: Mapping[str, Any] | None = None,
        extensions: Iterable[str] = (),
    ) -> Reply:
        """`ask`, blocking. It also works where an event loop is running, as in a notebook."""
        request = compose(
            text,
            after=after,
            files=files,
            data=data,
            metadata=metadata,
            answers=answers,
            message_metadata=message_metadata,
            extensions=extensions,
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
        message_metadata: Mapping[str, Any] | None = None,
        extensions: Iterable[str] = (),
        on_task: Callable[[Reply], object] | None = None,
    ) -> AsyncGenerator[Delta | Progress | Reply, None]:
        """`ask`, yielding each `Delta` and `Progress` as it comes, and last the `Reply`.

        Deltas are provisional: only the reply is the result. Leaving early cancels the remote task.
        `on_task` gets the job, as `submit` gives it, once the task's id is known.
        """
        request = compose(
            text,
            after=after,
            files=files,
            data=data,
            metadata=metadata,
            answers=answers,
            message_metadata=message_metadata,
            extensions=extensions,
        )
        events: AsyncGenerator[Delta | Progress | Reply, None] = background.stream(
            lambda emit: self._call(_Emitter(emit, jobs=bool(on_task))).send(request, after)
        )
        async with aclosing(events):
            async for event in events:
                if on_task and isinstance(event, Reply) and event.state is State.WORKING:
                    on_task(event)
                else:
                    yield event

    async def submit(
        self,
        text: str = "",
        *,
        after: Reply | None = None,
        files: Iterable[Attachment] = (),
        data: Any = None,
        metadata: Mapping[str, Any] | None = None,
        answers: Mapping[str, Any] | None = None,
        message_metadata: Mapping[str, Any] | None = None,
        extensions: Iterable[str] = (),
    ) -> Reply:
        """`ask` without the wait. The reply is a job, `WORKING` unless the agent was that quick."""
        request = compose(
            text,
            after=after,
            files=files,
            data=data,
            metadata=metadata,
            answers=answers,
            message_metadata=message_metadata,
            extensions=extensions,
        )
        return await background.run(self._call().send(request, after, wait=False))

    def submit_sync(
        self,
        text: str = "",
        *,
        after: Reply | None = None,
        files: Iterable[Attachment] = (),
        data: Any = None,
        metadata: Mapping[str, Any] | None = None,
        answers: Mapping[str, Any] | None = None,
        message_metadata: Mapping[str, Any] | None = None,
        extensions: Iterable[str] = (),
    ) -> Reply:
        request = compose(
            text,
            after=after,
            files=files,
            data=data,
            metadata=metadata,
            answers=answers,
            message_metadata=message_metadata,
            extensions=extensions,
        )
        return background.run_sync(self._call().send(request, after, wait=False))

    async def get(self, job: Reply | str) -> Reply:
        """A job's task, or the one with this id, as it stands. One that failed is no error here."""
        return await background.run(self._get(_as_job(job)))

    def get_sync(self, job: Reply | str) -> Reply:
        return background.run_sync(self._get(_as_job(job)))

    async def wait(self, job: Reply | str) -> Reply:
        """Wait for a task to end or pause, and give what `ask` would.

        Neither the timeout nor cancelling the wait stops the task.
        """
        return await background.run(self._wait(_as_job(job)))

    def wait_sync(self, job: Reply | str) -> Reply:
        return background.run_sync(self._wait(_as_job(job)))

    def follow(self, job: Reply | str) -> AsyncGenerator[Delta | Progress | Reply, None]:
        """`wait`, yielding as `stream` does. The first `Delta` holds the text so far."""
        known = _as_job(job)
        return background.stream(lambda emit: self._wait(known, _Emitter(emit, jobs=False)))

    async def cancel(self, reply: Reply | str) -> None:
        """Cancel a task that works or waits. One that has ended is left as it is."""
        await background.run(self._cancel(_as_job(reply)))

    def cancel_sync(self, reply: Reply | str) -> None:
        background.run_sync(self._cancel(_as_job(reply)))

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

    @property
    def _key(self) -> str:
        return self._endpoints[0].key

    def _call(self, observer: Observer | None = None) -> RemoteCall:
        return RemoteCall(self._endpoints, self._timeout, observer)

    async def _get(self, job: Reply) -> Reply:
        return await self._call().get(job) if job.task_id else job

    async def _wait(self, job: Reply, observer: Observer | None = None) -> Reply:
        return await self._call(observer).wait(job) if job.task_id else checked(job)

    async def _cancel(self, job: Reply) -> None:
        if job.state in (State.WORKING, *WAITING):
            await self._call().cancel(job)

    def _is_at(self, url: str) -> bool:
        return any(endpoint.key == url for endpoint in self._endpoints)


class _Emitter(Observer):
    def __init__(self, emit: Callable[[Delta | Progress | Reply], None], *, jobs: bool) -> None:
        self._emit = emit
        self._jobs = jobs

    def show(self, event: Delta | Progress) -> None:
        self._emit(event)

    async def started(self, job: Reply) -> None:
        if self._jobs:
            self._emit(job)


def _as_job(job: Reply | str) -> Reply:
    if isinstance(job, Reply):
        return job
    if not isinstance(job, str) or not job.strip():
        raise TypeError("A job is a Reply, or the id of a task as a string that is not empty.")
    return Reply(state=State.WORKING, task_id=job.strip())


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
