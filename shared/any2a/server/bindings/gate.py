"""What an HTTP request must pass before it reaches the protocol."""

import logging
from contextvars import ContextVar
from urllib.parse import quote, urlsplit

from a2a.server.context import ServerCallContext
from a2a.server.routes import ServerCallContextBuilder
from a2a.utils.constants import JSONRPC_PARSE_ERROR_CODE
from google.protobuf.json_format import ParseError
from pydantic import ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from any2a.adapter.files import matches
from any2a.server import tracing
from any2a.server.bindings.access import Access, Call
from any2a.server.bindings.body import read_body
from any2a.server.bindings.handler import CALL, call_context
from any2a.server.errors import NotJson, Refusal
from any2a.server.service import Service
from any2a.wire.hosts import is_loopback

PARSED = "any2a.parsed"
"""In the scope: the body as JSON."""

_JSON_TYPES = ("application/json", "application/*+json")
_SERVER_ERROR = -32000

_inside: ContextVar[bool] = ContextVar("any2a_request", default=False)


def _quotes_no_request(record: logging.LogRecord) -> bool:
    """a2a-sdk logs whole requests, and malformed ones, which can hold a webhook's credentials."""
    malformed = record.exc_info and isinstance(record.exc_info[1], ValidationError | ParseError)
    return not (_inside.get() and (malformed or record.levelno <= logging.DEBUG))


logging.getLogger("a2a.server.routes.jsonrpc_dispatcher").addFilter(_quotes_no_request)
logging.getLogger("a2a.compat.v0_3.jsonrpc_adapter").addFilter(_quotes_no_request)


def address_of(request: Request) -> str:
    """The base URL that this request came to."""
    root = quote(request.scope.get("root_path", "")).rstrip("/")
    return f"{request.url.scheme}://{request.url.netloc}{root}"


class Gate:
    def __init__(self, app: ASGIApp, service: Service, access: Access, url: str | None) -> None:
        self._app = app
        self._service = service
        self._access = access
        self._url = url

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        call = scope[CALL] = Call(
            headers=request.headers,
            client=request.client.host if request.client else "",
            address=self._url or address_of(request),
        )
        try:
            await self._access.admit(call, _host_identity(scope))
            if call.caller is None:
                self._check_host(request)
            _check_content_type(request)
            *unread, scope[PARSED] = await read_body(request, self._service.limits)
        except Refusal as refusal:
            return await refuse(refusal, request)(scope, receive, send)
        except ClientDisconnect:
            return None

        async def replay() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        refused: bool | None = None

        async def respond(message: Message) -> None:
            nonlocal refused
            if refused is None:
                refused = call.refusal is not None
                if call.refusal:
                    await refuse(call.refusal, request)(scope, receive, send)
            if not refused:
                await send(message)

        token = _inside.set(True)
        try:
            with tracing.joined(request.headers):
                return await self._app(scope, replay, respond)
        finally:
            _inside.reset(token)

    def _check_host(self, request: Request) -> None:
        """A page whose name is made to resolve to 127.0.0.1 still sends that name as `Host`."""
        if not is_loopback((request.scope.get("server") or [""])[0]):
            return
        header = request.headers.get("host", "localhost").lower()
        host = header[1:].partition("]")[0] if header[:1] == "[" else header.partition(":")[0]
        own = ("0.0.0.0", "::", self._url and urlsplit(self._url).hostname)
        if not is_loopback(host) and host not in own:
            raise Refusal(
                403,
                f"This agent has no auth and listens on localhost, so it refuses the host "
                f"{host[:100]!r}. If that is its address, say so with url= (or --url).",
            )


def _host_identity(scope: Scope) -> str | None:
    user = scope.get("user")
    if not getattr(user, "is_authenticated", False):
        return None
    try:
        identity = getattr(user, "identity", None)
    except NotImplementedError:
        identity = None
    if identity in (None, ""):
        # A display name will not do: two people can share one.
        raise Refusal(403, "The host app's user class must give a stable id as `identity`.")
    return str(identity)


def _check_content_type(request: Request) -> None:
    """A page can post a form or plain text to any origin unasked, but not JSON."""
    headers = request.headers
    has_body = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers
    needs_type = request.method == "POST" and (has_body or "origin" in headers)
    if needs_type and not matches(headers.get("content-type", ""), _JSON_TYPES):
        raise Refusal(415, "Send the request with the header 'Content-Type: application/json'.")


def refuse(refusal: Refusal, request: Request) -> Response:
    error = {"code": refusal.status, "status": refusal.status_name, "message": str(refusal)}
    if not request.scope["path"].endswith("/"):
        return JSONResponse({"error": error}, refusal.status, refusal.headers)
    unparsed = isinstance(refusal, NotJson)
    error["code"] = JSONRPC_PARSE_ERROR_CODE if unparsed else _SERVER_ERROR
    body = {"jsonrpc": "2.0", "id": None, "error": error}
    return JSONResponse(body, 200 if unparsed else refusal.status, refusal.headers)


async def release_body(request: Request) -> None:
    """For a route that needs only `PARSED`: the gate holds the bytes until they are read."""
    async for _ in request.stream():
        pass


class GateContexts(ServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        call: Call = request.scope[CALL]
        request.scope.pop(PARSED, None)  # It can be large, and a2a-sdk has parsed its own.
        headers = dict(request.headers)
        if "a2a-version" not in headers and request.scope["query_string"]:
            headers["a2a-version"] = request.query_params.get("A2A-Version", "")
        return call_context(call, headers, request.headers.getlist("a2a-extensions"))
