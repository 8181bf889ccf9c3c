"""The ASGI app: its routes, and its start and end."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.utils import formatdate
from functools import partial

from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.types import AgentCard
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from any2a.adapter import needs_extra
from any2a.server.bindings.access import Access
from any2a.server.bindings.body import Uploads
from any2a.server.bindings.gate import Gate, address_of
from any2a.server.bindings.handler import Handler
from any2a.server.bindings.jsonrpc import JsonRpc
from any2a.server.bindings.outbox import Outbox
from any2a.server.bindings.rest import rest_routes
from any2a.server.card import Cards
from any2a.server.errors import log
from any2a.server.health import STORE_UNREACHABLE, health_response, ping_response
from any2a.server.playground import playground_routes
from any2a.server.service import Service
from any2a.store import StoreError
from any2a.wire.parts import write_json

_CARD_SECONDS = 300


class AgentApp(Starlette):
    def __init__(
        self, service: Service, access: Access, cards: Cards, *, grpc_host: str, playground: bool
    ) -> None:
        self.service = service
        self.has_auth = bool(access.schemes)
        self.shares_store = service.shares_store
        self._cards = cards
        self._born = formatdate(usegmt=True)
        self._lifespans = 0
        limits, handler = service.limits, Handler(service, cards)
        uploads, outbox = Uploads(limits), Outbox(limits.pending_bytes)
        self._grpc = None
        if cards.grpc_port:
            with needs_extra("grpc"):
                from any2a.server.bindings.grpc import GrpcServer
            self._grpc = GrpcServer(
                handler,
                access=access,
                uploads=uploads,
                outbox=outbox,
                limits=limits,
                host=grpc_host,
                port=cards.grpc_port,
                url=cards.url,
            )

        gate = partial(
            Gate, service=service, access=access, uploads=uploads, outbox=outbox, url=cards.url
        )
        routes = [
            Route("/", gate(lambda request: JsonRpc(handler)), methods=["POST"]),
            *(Route(path, gate(rest), methods=[verb]) for verb, path, rest in rest_routes(handler)),
            Route(AGENT_CARD_WELL_KNOWN_PATH, self._send_card),
            Route("/.well-known/agent.json", self._send_card),
            Route("/health", self._send_health),
            Route("/ping", self._send_ping),
            *(playground_routes(gate) if playground else ()),
        ]
        super().__init__(routes=routes, lifespan=lambda app: self.running())

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The lifespan. A host app and its server may both enter it; the outer one counts."""
        self._lifespans += 1
        try:
            if self._lifespans == 1:
                await self.card("http://localhost")  # A faulty card should stop the start.
                if self._grpc:
                    await self._grpc.start()
            yield
        finally:
            self._lifespans -= 1
            if self._lifespans == 0:
                await self._stop()

    async def _stop(self) -> None:
        if self._grpc:
            # Its streams must see their turns end.
            await self.service.drain(self.service.limits.drain_seconds)
            await self._grpc.stop()
        await self.service.stop()

    async def card(self, base_url: str) -> AgentCard:
        runtime = await self.service.start()
        return self._cards.build(runtime.profile, base_url.rstrip("/"))

    async def _send_card(self, request: Request) -> Response:
        try:
            card = await self.card(address_of(request))
        except StoreError as error:
            log.error("%s", error)
            return health_response(STORE_UNREACHABLE)
        response = Response(write_json(agent_card_to_dict(card)), media_type="application/json")
        # A signature can differ each time, so it stays out of the tag.
        card.ClearField("signatures")
        tag = f'"{hashlib.sha256(card.SerializeToString(deterministic=True)).hexdigest()[:32]}"'
        # A card built from the request's Host must not be served to others from a cache.
        audience = "public" if self._cards.url else "private"
        headers = {
            "Cache-Control": f"{audience}, max-age={_CARD_SECONDS}",
            "ETag": f"W/{tag}",
            "Last-Modified": self._born,
        }
        if tag in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        response.headers.update(headers)
        return response

    async def _send_health(self, request: Request) -> Response:
        return health_response(await self.service.health())

    async def _send_ping(self, request: Request) -> Response:
        return ping_response(await self.service.health(), self.service.busy)
