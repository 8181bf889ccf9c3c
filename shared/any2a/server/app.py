"""The ASGI app: its routes, and its start and end."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.utils import formatdate

from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.types import AgentCard
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from any2a.adapter import needs_extra
from any2a.server.bindings.access import Access
from any2a.server.bindings.fast_path import with_short_path
from any2a.server.bindings.gate import Gate, GateContexts, address_of
from any2a.server.bindings.handler import Handler
from any2a.server.bindings.v0_3 import old_rest_routes, with_old_methods
from any2a.server.card import Cards
from any2a.server.errors import log
from any2a.server.playground import playground_routes
from any2a.server.service import Service
from any2a.store import StoreError

_CARD_SECONDS = 300


class AgentApp(Starlette):
    def __init__(
        self, service: Service, access: Access, cards: Cards, *, grpc_host: str, playground: bool
    ) -> None:
        self.service = service
        self.has_auth = bool(access.schemes)
        self._cards = cards
        self._born = formatdate(usegmt=True)
        handler = Handler(service, access, cards)
        self._grpc = None
        if cards.grpc_port:
            with needs_extra("grpc"):
                from any2a.server.bindings.grpc import GrpcServer
            self._grpc = GrpcServer(handler, grpc_host, cards.grpc_port, cards.url, service.limits)

        gate = [Middleware(Gate, service, access, cards.url)]
        routes = [
            *(
                Route(route.path, route.endpoint, methods=route.methods, middleware=gate)
                for route in _protocol_routes(handler, service.limits.drain_seconds)
            ),
            Route(AGENT_CARD_WELL_KNOWN_PATH, self._send_card),
            Route("/.well-known/agent.json", self._send_card),
            Route("/health", self._send_health),
            *(playground_routes() if playground else ()),
        ]
        super().__init__(routes=routes, lifespan=lambda app: self.running())

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            await self.card("http://localhost")  # A faulty card should stop the start.
            if self._grpc:
                await self._grpc.start()
            yield
        finally:
            if self._grpc:
                # Its streams must see their turns end.
                await self.service.drain(self.service.limits.drain_seconds)
                await self._grpc.stop()
            await self.service.stop()

    async def card(self, base_url: str) -> AgentCard:
        await self.service.start()
        return self._cards.build(self.service.profile, base_url.rstrip("/"))

    async def _send_card(self, request: Request) -> Response:
        try:
            card = await self.card(address_of(request))
        except StoreError as error:
            log.error("%s", error)
            return _health("store unreachable")
        response = JSONResponse(agent_card_to_dict(card))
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
        try:
            await self.service.start()
        except StoreError:
            return _health("store unreachable")
        if self.service.engine.draining:
            return _health("draining")
        return _health("ok" if self.service.upkeep.store_is_up else "store unreachable")


def _health(status: str) -> Response:
    code = 200 if status == "ok" else 503
    return JSONResponse({"status": status}, code, {"Cache-Control": "no-store"})


def _protocol_routes(handler: Handler, drain_seconds: float) -> list[Route]:
    # Streams outlast the turns, so that their readers see how each one ended.
    grace, contexts = drain_seconds + 2, GateContexts()
    (json_rpc,) = create_jsonrpc_routes(handler, "/", contexts, True, shutdown_grace_period=grace)
    endpoint = with_short_path(with_old_methods(json_rpc.endpoint, handler, grace), handler)
    routes = [
        Route("/", endpoint, methods=["POST"]),
        *old_rest_routes(handler, grace),
        *create_rest_routes(handler, contexts, shutdown_grace_period=grace),
    ]
    # This leaves out a2a-sdk's mount for tenants, which would answer under any prefix.
    return [route for route in routes if isinstance(route, Route)]
