"""The gRPC binding, on a port of its own."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import ExitStack, aclosing
from typing import Any, TypeAlias

import grpc
from a2a.compat.v0_3 import a2a_v0_3_pb2
from a2a.compat.v0_3.grpc_handler import CompatGrpcHandler
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers.grpc_handler import GrpcHandler, GrpcServerCallContextBuilder
from a2a.types import a2a_pb2
from a2a.utils.constants import PROTOCOL_VERSION_0_3, PROTOCOL_VERSION_1_0
from a2a.utils.errors import A2AError, InvalidRequestError
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message

from any2a._limits import Limits
from any2a.server import tracing
from any2a.server.bindings.access import Access
from any2a.server.bindings.body import SILENCE_SECONDS, Uploads
from any2a.server.bindings.context import RequestHeaders, RequestInfo, protocol_of
from any2a.server.bindings.handler import Handler
from any2a.server.bindings.outbox import Outbox, Outlet
from any2a.server.bindings.protobuf import parse_message
from any2a.server.bindings.v0_3 import translating
from any2a.server.errors import Refusal
from any2a.wire.hosts import authority

_Rpc: TypeAlias = "grpc.aio.ServicerContext[bytes, bytes]"
_Servicer: TypeAlias = GrpcHandler | CompatGrpcHandler

_SERVICES: dict[str, tuple[ServiceDescriptor, type[_Servicer]]] = {
    PROTOCOL_VERSION_1_0: (a2a_pb2.DESCRIPTOR.services_by_name["A2AService"], GrpcHandler),
    PROTOCOL_VERSION_0_3: (
        a2a_v0_3_pb2.DESCRIPTOR.services_by_name["A2AService"],
        CompatGrpcHandler,
    ),
}
_SLOWEST_BYTES_PER_SECOND = 2**20
"""gRPC shows no progress within a message, so a large one is given this long."""


class _Known(GrpcServerCallContextBuilder):
    """Gives a2a-sdk's servicer the context of a call that has been let in."""

    context: ServerCallContext

    def build(self, context: Any) -> ServerCallContext:
        return self.context


class GrpcServer:
    """The gate of gRPC. Each method is registered as a stream of raw bytes, which on the wire is
    the same. So credentials are checked before a message is read, and its size before it is parsed.
    """

    def __init__(
        self,
        handler: Handler,
        *,
        access: Access,
        uploads: Uploads,
        outbox: Outbox,
        limits: Limits,
        host: str,
        port: int,
        url: str | None,
    ) -> None:
        self._handler = handler
        self._access = access
        self._uploads = uploads
        self._outbox = outbox
        self._limits = limits
        self._bind = authority(host, port)
        self._address = url or "http://localhost"
        self._server: grpc.aio.Server | None = None
        self._readers = self._new_readers()

    def _new_readers(self) -> asyncio.Semaphore:
        """A message's size is not known until all of it is here, so each counts as the largest."""
        return asyncio.Semaphore(max(1, self._limits.pending_bytes // self._limits.body_bytes))

    async def start(self) -> None:
        options = [
            ("grpc.max_receive_message_length", self._limits.body_bytes),
            # Otherwise a second agent on the same port would silently get half the calls.
            ("grpc.so_reuseport", 0),
            # With this probe, gRPC widens its windows and takes in messages that nobody has read.
            ("grpc.http2.bdp_probe", 0),
        ]
        services = [
            grpc.method_handlers_generic_handler(
                service.full_name,
                {
                    method.name: grpc.stream_stream_rpc_method_handler(self._entry(version, method))
                    for method in service.methods
                },
            )
            for version, (service, _) in _SERVICES.items()
        ]
        server = grpc.aio.server(handlers=services, options=options)
        try:
            server.add_insecure_port(self._bind)
        except RuntimeError as error:
            raise OSError(f"Cannot serve gRPC on {self._bind}. Choose a free port.") from error
        self._readers = self._new_readers()  # For this loop.
        await server.start()
        self._server = server

    async def stop(self) -> None:
        if self._server:
            await self._server.stop(grace=1)

    def _entry(
        self, version: str, method: MethodDescriptor
    ) -> Callable[[object, _Rpc], Awaitable[None]]:
        async def serve(messages: object, rpc: _Rpc) -> None:
            try:
                await self._serve(rpc, version, method)
            except grpc.aio.AbortError as error:
                # gRPC keeps this in a cycle, so its frames would keep each refused message.
                error.__context__ = None
                raise error.with_traceback(None) from None

        return serve

    async def _serve(self, rpc: _Rpc, version: str, method: MethodDescriptor) -> None:
        known = _Known()
        servicer: _Servicer = _SERVICES[version][1](self._handler, known)
        try:
            with ExitStack() as held:
                async with Outlet(self._outbox) as outlet:
                    info = await self._let_in(rpc, version, outlet)
                    known.context = info.as_context()
                    request = await self._read(rpc, method, held)
                    with tracing.joined(info.headers), translating(info, grpc.aio.BaseError):
                        await _answer(getattr(servicer, method.name)(request, rpc), rpc, outlet)
            if outlet.hung_up:
                rpc.set_code(grpc.StatusCode.CANCELLED)
                rpc.set_details("The reply was not read in time.")
        except Refusal as refusal:
            metadata = tuple(
                (name.lower(), value)
                for name, value in refusal.headers.items()
                if name != "Connection"
            )
            await rpc.abort(grpc.StatusCode[refusal.status_name], str(refusal), metadata)
        except A2AError as error:
            await servicer.abort_context(error, rpc)

    async def _let_in(self, rpc: _Rpc, version: str, outlet: Outlet) -> RequestInfo:
        pairs = [(k, v) for k, v in rpc.invocation_metadata() or () if isinstance(v, str)]
        headers = RequestHeaders([(name.encode(), value.encode()) for name, value in pairs])
        client = rpc.peer().rpartition(":")[0].partition(":")[2]
        info = RequestInfo(
            identity=await self._access.admit(headers, client),
            headers=headers,
            address=lambda: self._address,
            protocol=protocol_of(headers.get("a2a-version") or version),
            outlet=outlet,
        )
        info.need_protocol(version)
        return info

    async def _read(self, rpc: _Rpc, method: MethodDescriptor, held: ExitStack) -> Message:
        seconds = SILENCE_SECONDS + self._limits.body_bytes / _SLOWEST_BYTES_PER_SECOND
        try:
            async with asyncio.timeout(SILENCE_SECONDS) as patience, self._readers:
                patience.reschedule(asyncio.get_running_loop().time() + seconds)
                raw = await rpc.read()
        except TimeoutError:
            raise Refusal.for_now("The message did not arrive in time.") from None
        if not isinstance(raw, bytes):
            raise InvalidRequestError("The call has no message.")
        self._uploads.hold(len(raw), held)
        return parse_message(raw, method.input_type, self._limits)


async def _answer(
    pending: Awaitable[Message] | AsyncGenerator[Message, None], rpc: _Rpc, outlet: Outlet
) -> None:
    async def write(message: Message) -> None:
        raw = message.SerializeToString()
        outlet.writing(len(raw) / _SLOWEST_BYTES_PER_SECOND)
        await rpc.write(raw)
        outlet.sent()

    if not isinstance(pending, AsyncGenerator):
        await write(await pending)
        return
    async with aclosing(pending) as events:
        async for event in events:
            await write(event)
