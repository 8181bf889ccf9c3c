"""A call as a whole: its time limit, its fallbacks and each address's breaker."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from itertools import count
from typing import Any, TypeVar

from a2a.types import SendMessageRequest

from any2a.adapter import Usage
from any2a.adapter.turn import running_workspace
from any2a.client.cleaning import one_line
from any2a.client.errors import (
    MAX_REASON_CHARS,
    RemoteAgentError,
    RemoteTimeoutError,
    UnavailableError,
)
from any2a.client.messages import dialects
from any2a.client.messages.compose import answering
from any2a.client.messages.transcript import STOPS, Transcript
from any2a.client.messages.usage import spent_since
from any2a.client.reply import ENDED_BADLY, WAITING, Reply, State, approvals_of
from any2a.client.transport.cards import CARD_SECONDS, FetchedCard
from any2a.client.transport.endpoint import Endpoint
from any2a.client.transport.exchange import Exchange, Observer
from any2a.client.transport.identity import CallHeaders
from any2a.client.transport.resilience import Breaker, retrying

T = TypeVar("T")

logger = logging.getLogger("any2a.client")

MAX_DENIALS = 10
"""In a row, for a task that cannot be canceled."""

_FALLBACK_SECONDS = 5.0
"""The longest that an address is tried while another one is left."""

_ENDINGS = {State.FAILED: "failed", State.REJECTED: "was rejected", State.CANCELED: "was canceled"}


class RemoteCall:
    """Runs on the background loop. The time limit counts from when this is made."""

    def __init__(
        self, endpoints: Sequence[Endpoint], timeout: float | None, observer: Observer | None = None
    ) -> None:
        self.transcript: Transcript | None = None
        """What was heard of the latest task, however the call ended."""
        self.resumed: Reply | None = None
        """The pause that the latest message answered."""
        self._endpoints = endpoints
        self._credentials = {endpoint: CallHeaders(endpoint.identity) for endpoint in endpoints}
        self._observer = observer or Observer()
        self._timeout = timeout
        self._deadline = time.monotonic() + (math.inf if timeout is None else timeout)

    async def card(self, *, retry: bool = True) -> FetchedCard:
        async def fetch(endpoint: Endpoint, patience: float) -> FetchedCard:
            retries = endpoint.retries if retry else 0
            attempts = retrying(seconds=patience, retries=retries, safe=lambda error: True)
            async with self._guarded(endpoint, endpoint.card_breaker):
                seconds = min(patience, CARD_SECONDS)
                return await attempts(endpoint.cards.get, self._credentials[endpoint], seconds)

        return self._endpoints[0].cards.fresh() or await self._first_to_answer(
            self._endpoints, fetch
        )

    async def send(
        self, request: SendMessageRequest, after: Reply | None, *, wait: bool = True
    ) -> Reply:
        self.resumed = after if request.message.task_id else None
        if after and not self.resumed and dialects.must_be_answered(after._pause):
            await self.deny(after)

        async def send(endpoint: Endpoint, patience: float) -> Reply:
            exchange = self._exchange(endpoint, self.resumed)
            with self._recording(exchange, self.resumed.usage if self.resumed else None):
                async with self._guarded(endpoint, endpoint.breaker):
                    own = _with_metadata(request, await endpoint.identity.metadata())
                    return await exchange.send(own, patience, wait=wait)

        is_held = after and (after.context_id or request.message.task_id)
        endpoints = [self._holder(after)] if after and is_held else self._endpoints
        return checked(await self._first_to_answer(endpoints, send))

    async def get(self, known: Reply) -> Reply:
        """The task as it stands. It may be working, or have ended badly."""
        endpoint = self._holder(known)
        async with self._guarded(endpoint, endpoint.breaker):
            exchange = self._exchange(endpoint, _if_paused(known), owns=False)
            return await exchange.rejoin(known.task_id, wait=False)

    async def wait(self, job: Reply, *, owns: bool = False) -> Reply:
        """Follow a task to its stop. Past the breaker, as a long job is no outage."""
        endpoint = self._holder(job)
        exchange = self._exchange(endpoint, _if_paused(job), owns=owns)
        with self._recording(exchange, job.usage):
            async with self._time_limit(endpoint):
                return checked(await exchange.rejoin(job.task_id))

    async def rejoin(self, known: Reply) -> Reply:
        """The task as it stands now, once it has stopped working. It may have ended badly."""
        endpoint = self._holder(known)
        exchange = self._exchange(endpoint, _if_paused(known), quiet=True)
        async with self._guarded(endpoint, endpoint.breaker):
            return await exchange.rejoin(known.task_id)

    async def cancel(self, known: Reply) -> None:
        """Past the breaker: a task that is left running costs more than one more try."""
        if dialects.must_be_answered(known._pause):
            return await self.deny(known)
        endpoint = self._holder(known)

        async def cancel() -> None:
            channel = await endpoint.connect(self._credentials[endpoint], CARD_SECONDS)
            try:
                await channel.cancel(known.task_id)
            except UnavailableError:
                raise
            except RemoteAgentError:
                if STOPS.get((await channel.get(known.task_id)).status.state) in (None, *WAITING):
                    raise

        attempts = retrying(seconds=self._left(), retries=endpoint.retries, safe=lambda error: True)
        async with self._time_limit(endpoint):
            return await attempts(cancel)

    async def deny(self, known: Reply) -> None:
        """Say no until the task asks no more. What it then answers is for no one."""
        quiet = RemoteCall(self._endpoints, self._timeout)
        quiet._deadline = self._deadline
        reply = await quiet.rejoin(known)
        for denials in count():
            if not (approvals_of(reply) or dialects.must_be_answered(reply._pause)):
                return
            if denials == MAX_DENIALS:
                raise RemoteAgentError(
                    f"The task at {reply._url} cannot be canceled, and still asks for approval "
                    f"after {MAX_DENIALS} denials."
                )
            try:
                reply = await quiet.send(answering(reply, {}), reply)
            except RemoteAgentError as error:
                if error.reply is None:
                    raise
                return

    def _exchange(
        self, endpoint: Endpoint, paused: Reply | None, *, owns: bool = True, quiet: bool = False
    ) -> Exchange:
        if workspace := running_workspace():
            workspace.pass_on()
        observer = Observer() if quiet else self._observer
        return Exchange(endpoint, self._credentials[endpoint], observer, paused, owns=owns)

    @contextmanager
    def _recording(self, exchange: Exchange, counted: Usage | None) -> Iterator[None]:
        """Keep what is heard, and add what the task spends to the running turn's usage."""
        self.transcript = exchange.transcript
        try:
            yield
        finally:
            if (workspace := running_workspace()) and (usage := exchange.transcript.usage):
                workspace.remote_usage.append(spent_since(counted, usage))

    def _holder(self, reply: Reply) -> Endpoint:
        for endpoint in self._endpoints:
            if reply._url in ("", endpoint.key):
                return endpoint
        raise ValueError(
            f"This reply came from {reply._url}, not from {self._endpoints[0].url}. "
            "A conversation stays with the agent that holds it."
        )

    async def _first_to_answer(
        self, endpoints: Sequence[Endpoint], ask: Callable[[Endpoint, float], Awaitable[T]]
    ) -> T:
        failures: list[RemoteAgentError] = []
        for place, endpoint in enumerate(endpoints):
            others = len(endpoints) - place - 1
            share = min(self._left() / (others + 1), _FALLBACK_SECONDS)
            try:
                return await ask(endpoint, share if others else self._left())
            except (UnavailableError, RemoteTimeoutError) as error:
                # The agent may come back elsewhere, and asking for its card is a safe way to look.
                endpoint.cards.forget()
                is_unsent = isinstance(error, UnavailableError) and error.unsent
                if not is_unsent or len(endpoints) == 1:
                    raise
                failures.append(error)
                if others:
                    logger.warning("Trying a fallback. %s", error)
        message = " ".join(["Neither the agent nor a fallback answered.", *map(str, failures)])
        raise UnavailableError(message) from failures[-1]

    def _left(self) -> float:
        return self._deadline - time.monotonic()

    @asynccontextmanager
    async def _guarded(self, endpoint: Endpoint, breaker: Breaker) -> AsyncIterator[None]:
        with breaker.guard():
            async with self._time_limit(endpoint):
                yield

    @asynccontextmanager
    async def _time_limit(self, endpoint: Endpoint) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(None if self._timeout is None else self._left()) as limit:
                yield
        except TimeoutError:
            if not limit.expired():
                raise
            raise RemoteTimeoutError(
                f"{endpoint.url} did not answer within {self._timeout:.4g} s. "
                "If it needs longer, raise the timeout."
            ) from None


def _if_paused(reply: Reply) -> Reply | None:
    return reply if reply._pause else None


def _with_metadata(request: SendMessageRequest, defaults: dict[str, Any]) -> SendMessageRequest:
    """A copy for one address, with its metadata under the call's own."""
    own = SendMessageRequest(metadata=defaults or None)
    own.MergeFrom(request)
    return own


def checked(reply: Reply) -> Reply:
    if reply.state in ENDED_BADLY:
        reason = one_line(reply.text, MAX_REASON_CHARS) or "It gave no reason."
        raise RemoteAgentError(
            f"The task at {reply._url} {_ENDINGS[reply.state]}: {reason}", reply=reply
        )
    return reply
