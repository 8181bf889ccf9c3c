"""One address of an agent, and the single requests that can be made to it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection
from contextlib import aclosing
from typing import cast

from a2a.client import Client, ClientConfig, ClientFactory
from a2a.types import (
    AgentCard,
    CancelTaskRequest,
    GetTaskRequest,
    SendMessageRequest,
    StreamResponse,
    SubscribeToTaskRequest,
    Task,
)

from any2a.client.errors import translated
from any2a.client.transport.cards import BINDINGS, CardCache, callable_card
from any2a.client.transport.connections import Connections
from any2a.client.transport.resilience import Breaker

_CLOSE_SECONDS = 5.0


class Endpoint:
    """What is kept from call to call for one address. Used on the background loop only."""

    def __init__(
        self,
        url: str,
        connections: Connections,
        *,
        retries: int,
        allowed_origins: Collection[str],
        is_signed: Callable[[AgentCard], bool] | None,
    ) -> None:
        self.url = url
        self.retries = retries
        self.cards = CardCache(url, connections, is_signed)
        self.breaker = Breaker(url)
        # Its own, as an agent can serve its card well and fail every call.
        self.card_breaker = Breaker(url)
        self.cancellations: set[asyncio.Task[None]] = set()
        self._connections = connections
        self._allowed_origins = allowed_origins

    async def connect(self, patience: float) -> "Channel":
        fetched = await self.cards.get(patience)
        card = callable_card(fetched.card, self.url, self._allowed_origins)
        config = ClientConfig(
            httpx_client=self._connections.client, supported_protocol_bindings=BINDINGS
        )
        return Channel(self.url, ClientFactory(config).create(card), card.capabilities.streaming)

    async def aclose(self) -> None:
        if self.cancellations:
            await asyncio.wait(self.cancellations, timeout=_CLOSE_SECONDS)
        await self._connections.aclose()


class Channel:
    """a2a-sdk's client for the binding and version on the card, raising any2a's errors."""

    def __init__(self, url: str, client: Client, streams: bool) -> None:
        self.streams = streams
        self._url = url
        self._client = client

    def send(self, request: SendMessageRequest) -> AsyncGenerator[StreamResponse, None]:
        return self._events(self._client.send_message(request))

    def subscribe(self, task_id: str) -> AsyncGenerator[StreamResponse, None]:
        return self._events(self._client.subscribe(SubscribeToTaskRequest(id=task_id)))

    async def get(self, task_id: str) -> Task:
        with translated(self._url):
            task = await self._client.get_task(GetTaskRequest(id=task_id))
            if task.id != task_id:
                raise ValueError("it is not the task that was asked for")
            return task

    async def cancel(self, task_id: str) -> None:
        with translated(self._url):
            await self._client.cancel_task(CancelTaskRequest(id=task_id))

    async def _events(
        self, events: AsyncIterator[StreamResponse]
    ) -> AsyncGenerator[StreamResponse, None]:
        with translated(self._url):
            async with aclosing(cast(AsyncGenerator[StreamResponse, None], events)) as stream:
                async for event in stream:
                    yield event
