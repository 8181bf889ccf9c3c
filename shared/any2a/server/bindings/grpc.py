"""The gRPC binding, on a port of its own."""

from collections.abc import AsyncIterator
from typing import Any, TypeAlias

import grpc
from a2a.compat.v0_3 import a2a_v0_3_pb2, a2a_v0_3_pb2_grpc
from a2a.compat.v0_3.grpc_handler import CompatGrpcHandler
from a2a.compat.v0_3.proto_utils import FromProto
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers.grpc_handler import GrpcHandler, GrpcServerCallContextBuilder
from a2a.types import a2a_pb2_grpc
from a2a.utils.constants import PROTOCOL_VERSION_0_3, PROTOCOL_VERSION_1_0
from a2a.utils.errors import A2AError, VersionNotSupportedError

from any2a._limits import Limits
from any2a.server.bindings.access import Call
from any2a.server.bindings.handler import Handler, call_context
from any2a.server.bindings.v0_3 import guarded, malformed
from any2a.server.errors import Refusal
from any2a.wire.hosts import authority

_Rpc: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"


class _Contexts(GrpcServerCallContextBuilder):
    def __init__(self, version: str, address: str) -> None:
        self._version = version
        self._address = address

    def build(self, context: _Rpc) -> ServerCallContext:
        pairs = [(k, v) for k, v in context.invocation_metadata() or () if isinstance(v, str)]
        headers = {"a2a-version": self._version, **dict(pairs)}
        if headers["a2a-version"].partition(".")[0] not in ("", self._version[0]):
            raise VersionNotSupportedError(f"This service speaks A2A {self._version}.")
        client = context.peer().rpartition(":")[0].partition(":")[2]
        call = Call(headers=headers, client=client, address=self._address)
        return call_context(call, headers, [v for k, v in pairs if k == "a2a-extensions"])


async def _abort_if_refused(error: A2AError, context: _Rpc) -> None:
    if isinstance(refusal := error.__cause__, Refusal):
        metadata = tuple((name.lower(), value) for name, value in refusal.headers.items())
        await context.abort(grpc.StatusCode[refusal.status_name], str(refusal), metadata)


class _Servicer(GrpcHandler):
    async def abort_context(self, error: A2AError, context: _Rpc) -> None:
        await _abort_if_refused(error, context)
        await super().abort_context(error, context)


class _OldServicer(CompatGrpcHandler):
    def __init__(self, handler: Handler, contexts: _Contexts) -> None:
        super().__init__(handler, contexts)
        self.handler03 = guarded(self.handler03)

    async def SendMessage(
        self, request: a2a_v0_3_pb2.SendMessageRequest, context: _Rpc
    ) -> a2a_v0_3_pb2.SendMessageResponse:
        await self._abort_if_malformed(request, context)
        return await super().SendMessage(request, context)

    async def SendStreamingMessage(
        self, request: a2a_v0_3_pb2.SendMessageRequest, context: _Rpc
    ) -> AsyncIterator[a2a_v0_3_pb2.StreamResponse]:
        await self._abort_if_malformed(request, context)
        async for event in super().SendStreamingMessage(request, context):
            yield event

    async def _abort_if_malformed(
        self, request: a2a_v0_3_pb2.SendMessageRequest, context: _Rpc
    ) -> None:
        """a2a-sdk takes this first step before it calls the handler that is guarded."""
        try:
            FromProto.message_send_params(request)
        except Exception as error:
            await self.abort_context(malformed(error), context)

    async def abort_context(self, error: A2AError, context: _Rpc) -> None:
        await _abort_if_refused(error, context)
        await super().abort_context(error, context)


class GrpcServer:
    def __init__(self, handler: Handler, host: str, port: int, url: str | None, limits: Limits):
        self._handler = handler
        self._bind = authority(host, port)
        self._address = url or "http://localhost"
        self._limits = limits
        self._server: grpc.aio.Server | None = None

    async def start(self) -> None:
        options = [
            ("grpc.max_receive_message_length", self._limits.body_bytes),
            # Otherwise a second agent on the same port would silently get half the calls.
            ("grpc.so_reuseport", 0),
        ]
        server = grpc.aio.server(options=options)
        new = _Servicer(self._handler, _Contexts(PROTOCOL_VERSION_1_0, self._address))
        old = _OldServicer(self._handler, _Contexts(PROTOCOL_VERSION_0_3, self._address))
        a2a_pb2_grpc.add_A2AServiceServicer_to_server(new, server)  # type: ignore[no-untyped-call]
        a2a_v0_3_pb2_grpc.add_A2AServiceServicer_to_server(old, server)  # type: ignore[no-untyped-call]
        try:
            server.add_insecure_port(self._bind)
        except RuntimeError as error:
            raise OSError(f"Cannot serve gRPC on {self._bind}. Choose a free port.") from error
        await server.start()
        self._server = server

    async def stop(self) -> None:
        if self._server:
            await self._server.stop(grace=1)
