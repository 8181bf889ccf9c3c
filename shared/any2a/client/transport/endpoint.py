"""One address of an agent, and the single requests that can be made to it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from typing import cast

from a2a.client import Client, ClientCallContext, ClientConfig, ClientFactory
from a2a.client.service_parameters import with_a2a_extensions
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
from any2a.client.transport.cards import BINDINGS, CardCache, callable_card, repeats_are_safe
from any2a.client.transport.connections import Connections
from any2a.client.transport.identity import CallHeaders
from any2a.client.transport.resilience import Breaker

_CLOSE_SECONDS = 5.0


class Endpoint:
    """What is kept from call to call for one address. Used on the background loop only."""

    def __init__(
        self,
        connections: Connections,
        *,
        retries: int,
        is_signed: Callable[[AgentCard], bool] | None,
    ) -> None:
        self.url = connections.address.url
        self.key = connections.address.key
        self.identity = connections.identity
        self.retries = retries
        self.cards = CardCache(connections, is_signed)
        self.breaker = Breaker(self.url)
        # Its own, as an agent can serve its card well and fail every call.
        self.card_breaker = Breaker(self.url)
        self.cancellations: set[asyncio.Task[None]] = set()
        self._connections = connections

    async def connect(
        self, credentials: CallHeaders, patience: float, *, streaming: bool = True
    ) -> "Channel":
        fetched = await self.cards.get(credentials, patience)
        card = callable_card(fetched.card, self.url, self._connections.allowed_origins)
        await credentials.get()  # So that a function of the user's fails before anything is sent.
        config = ClientConfig(
            httpx_client=self._connections.client,
            supported_protocol_bindings=BINDINGS,
            streaming=streaming,
        )
        streams = streaming and card.capabilities.streaming
        client = ClientFactory(config).create(card)
        return Channel(self.url, client, fetched.card, credentials, streams=streams)

    async def aclose(self) -> None:
        if self.cancellations:
            await asyncio.wait(self.cancellations, timeout=_CLOSE_SECONDS)
        await self._connections.aclose()


class Channel:
    """a2a-sdk's client for the binding and version on the card, raising any2a's errors."""

    def __init__(
        self, url: str, client: Client, card: AgentCard, credentials: CallHeaders, *, streams: bool
    ) -> None:
        self.card = card
        self.streams = streams
        self.repeats_are_safe = repeats_are_safe(card)
        self._url = url
        self._client = client
        self._credentials = credentials
        self._extensions: list[str] = []

    def send(self, request: SendMessageRequest) -> AsyncGenerator[StreamResponse, None]:
        # An agent that requires them does so also of the requests that follow the task.
        self._extensions = list(request.message.extensions)
        return self._events(lambda context: self._client.send_message(request, context=context))

    def subscribe(self, task_id: str) -> AsyncGenerator[StreamResponse, None]:
        request = SubscribeToTaskRequest(id=task_id)
        return self._events(lambda context: self._client.subscribe(request, context=context))

    async def get(self, task_id: str) -> Task:
        context = await self._context()
        with translated(self._url):
            task = await self._client.get_task(GetTaskRequest(id=task_id), context=context)
            if task.id != task_id:
                raise ValueError("it is not the task that was asked for")
            return task

    async def cancel(self, task_id: str) -> None:
        context = await self._context()
        with translated(self._url):
            await self._client.cancel_task(CancelTaskRequest(id=task_id), context=context)

    async def _context(self) -> ClientCallContext:
        headers = await self._credentials.get()
        with_a2a_extensions(self._extensions)(headers)
        return ClientCallContext(service_parameters=headers)

    async def _events(
        self, start: Callable[[ClientCallContext], AsyncIterator[StreamResponse]]
    ) -> AsyncGenerator[StreamResponse, None]:
        events = start(await self._context())
        with translated(self._url):
            async with aclosing(cast(AsyncGenerator[StreamResponse, None], events)) as stream:
                async for event in stream:
                    yield event
