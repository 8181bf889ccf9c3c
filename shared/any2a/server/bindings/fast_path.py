"""A short path for the two JSON-RPC calls that nearly all traffic makes.

a2a-sdk's route opens four spans for a call, whether or not anybody collects them, and a task group
for a stream. On a quick agent that is most of the server's work. Every other call, and anything
irregular, still goes to that route.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any

from a2a.server.request_handlers.response_helpers import build_error_response
from a2a.types import SendMessageRequest, Task
from a2a.utils.constants import PROTOCOL_VERSION_1_0, VERSION_HEADER
from a2a.utils.errors import A2AError
from a2a.utils.proto_utils import to_stream_response
from google.protobuf.json_format import MessageToDict, ParseDict
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from any2a.server.bindings.gate import PARSED, GateContexts, release_body
from any2a.server.bindings.handler import Handler
from any2a.server.messages.tasks import Update

PING_SECONDS = 15

_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]

Endpoint = Callable[[Request], Awaitable[Response]]


def with_short_path(route: Endpoint, handler: Handler) -> Endpoint:
    contexts = GateContexts()

    async def endpoint(request: Request) -> Response:
        send = _read_send(request.scope[PARSED])
        if send is None or request.headers.get(VERSION_HEADER) != PROTOCOL_VERSION_1_0:
            return await route(request)
        id, streams, params = send
        await release_body(request)
        context = contexts.build(request)
        try:
            if streams:
                events = handler.on_message_send_stream(params, context)
                return _Stream(id, await anext(events), events)
            body = _result(id, await handler.on_message_send(params, context))
        except A2AError as error:
            body = to_json(build_error_response(id, error))
        return Response(body, media_type="application/json")

    return endpoint


def method_of(body: Any) -> str:
    """The method of a JSON-RPC call, or "" if its envelope is irregular."""
    match body:
        case {"jsonrpc": "2.0", "id": int(id) | str(id), "method": str(method), **other} if (
            other.keys() <= {"params"} and not isinstance(id, bool)
        ):
            return method
    return ""


def _read_send(body: Any) -> tuple[int | str, bool, SendMessageRequest] | None:
    method = method_of(body)
    if method in ("SendMessage", "SendStreamingMessage") and isinstance(body.get("params"), dict):
        with suppress(Exception):  # The SDK's route meets the same error, and reports it.
            params = ParseDict(body["params"], SendMessageRequest(), ignore_unknown_fields=True)
            return body["id"], method != "SendMessage", params
    return None


def _result(id: int | str, event: Task | Update) -> bytes:
    return to_json({"jsonrpc": "2.0", "id": id, "result": MessageToDict(to_stream_response(event))})


class _Stream(Response):
    """Server-sent events. It ends with its turn, so it need not watch for a hang-up or SIGTERM."""

    def __init__(
        self, id: int | str, first: Task | Update, rest: AsyncGenerator[Task | Update]
    ) -> None:
        self._id, self._first, self._rest = id, first, rest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(chunk: bytes) -> None:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})

        async def ping() -> None:
            # Proxies close a stream that is silent for long.
            with suppress(OSError):
                while True:
                    await asyncio.sleep(PING_SECONDS)
                    await write(b": ping\n\n")

        pinging = asyncio.create_task(ping())
        ending = b""
        with suppress(OSError):  # The caller has hung up.
            try:
                async with aclosing(self._rest) as events:
                    start = {"type": "http.response.start", "status": 200}
                    await send({**start, "headers": _STREAM_HEADERS.copy()})
                    await write(b"data: %b\n\n" % _result(self._id, self._first))
                    async for event in events:
                        await write(b"data: %b\n\n" % _result(self._id, event))
            except A2AError as error:
                problem = to_json(build_error_response(self._id, error))
                ending = b"event: error\ndata: %b\n\n" % problem
            finally:
                pinging.cancel()
            await send({"type": "http.response.body", "body": ending})
