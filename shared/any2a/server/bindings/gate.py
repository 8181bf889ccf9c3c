"""An HTTP request, from its first byte to the last of its reply."""

from collections.abc import AsyncGenerator, Callable
from contextlib import ExitStack, aclosing, suppress
from functools import lru_cache
from urllib.parse import quote, urlsplit

from a2a.utils.errors import A2AError, InternalError
from starlette.authentication import SimpleUser
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from any2a.adapter.files import matches
from any2a.server import tracing
from any2a.server.bindings.access import Access
from any2a.server.bindings.body import Uploads
from any2a.server.bindings.context import RequestHeaders, RequestInfo, protocol_of
from any2a.server.bindings.operations import Exchange, Pending
from any2a.server.bindings.outbox import Outbox, Outlet
from any2a.server.bindings.replies import ReplyWriter
from any2a.server.errors import Refusal
from any2a.server.service import Service
from any2a.wire.hosts import is_loopback


def address_of(request: Request) -> str:
    """The base URL that this request came to."""
    root = quote(request.scope.get("root_path", "")).rstrip("/")
    return f"{request.url.scheme}://{request.url.netloc}{root}"


class Gate:
    """The ASGI app behind one of the protocol's routes.

    It owns what is the same for every HTTP binding: the checks that come before any parsing (auth,
    rate, origin and size), and the writing of the reply. Whatever is raised on the way, by a check,
    a binding or the engine, is caught here and nowhere else, and written in the binding's form.
    """

    def __init__(
        self,
        binding: Callable[[Request], Exchange],
        *,
        service: Service,
        access: Access,
        uploads: Uploads,
        outbox: Outbox,
        url: str | None,
    ) -> None:
        self._binding = binding
        self._service = service
        self._access = access
        self._uploads = uploads
        self._outbox = outbox
        self._url = url

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        with ExitStack() as held, suppress(ClientDisconnect, OSError):  # The caller has hung up.
            async with Outlet(self._outbox) as outlet:
                reply = ReplyWriter(receive, send, outlet)
                if self._service.draining:
                    reply.headers["Connection"] = "close"
                exchange = self._binding(request)
                try:
                    info = await self._let_in(request, outlet, reply)
                    body = await self._uploads.read(info.headers, receive, held)
                    pending = exchange.read(body, info)
                    del body  # Or a large one would stay in memory for as long as its turn.
                    with tracing.joined(info.headers):
                        await self._answer(pending, exchange, reply)
                except (A2AError, Refusal) as error:
                    await self._report(error, exchange, reply)
                finally:
                    reply.close()

    async def _let_in(self, request: Request, outlet: Outlet, reply: ReplyWriter) -> RequestInfo:
        scope = request.scope
        scope["headers"] = list(scope["headers"])  # A middleware may pass a generator.
        headers, client = RequestHeaders(scope["headers"]), (scope.get("client") or [""])[0]
        identity = await self._access.admit(headers, client, _host_identity(scope))
        if identity.caller is None:
            self._check_host(scope, headers)
        _check_content_type(scope, headers)
        version = headers.get("a2a-version")
        if version is None and scope["query_string"]:
            version = request.query_params.get("A2A-Version")
        return RequestInfo(
            identity=identity,
            headers=headers,
            address=lambda: self._url or address_of(request),
            protocol=protocol_of(version),
            outlet=outlet,
            reply_headers=reply.headers,
        )

    async def _answer(self, pending: Pending, exchange: Exchange, reply: ReplyWriter) -> None:
        if not isinstance(pending, AsyncGenerator):
            await reply.whole(200, exchange.media_type, exchange.result(await pending))
            return
        async with aclosing(pending) as events:
            with suppress(StopAsyncIteration):
                while True:  # A loop's variable would keep a large event while it is written.
                    await reply.event(exchange.result(await anext(events)))
        await reply.end_stream()

    async def _report(
        self, error: A2AError | Refusal, exchange: Exchange, reply: ReplyWriter
    ) -> None:
        if isinstance(error, Refusal) and reply.streaming:
            # Too late for a status, and a refusal would say that nothing ran.
            error = InternalError(str(error))
        status, body = exchange.error(error)
        if isinstance(error, Refusal):
            reply.headers |= error.headers
        elif reply.streaming or exchange.streams_errors:
            await reply.event(body, exchange.error_event)
            await reply.end_stream()
            return
        await reply.whole(status, exchange.media_type, body)

    def _check_host(self, scope: Scope, headers: RequestHeaders) -> None:
        """A page whose name is made to resolve to 127.0.0.1 still sends that name as `Host`."""
        if not is_loopback((scope.get("server") or [""])[0]):
            return
        header = headers.get("host", "localhost").lower()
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
        # Only in later Starlettes is that a SimpleUser's identity.
        identity = user.username if isinstance(user, SimpleUser) else None
    if identity in (None, ""):
        # A display name will not do: two people can share one.
        raise Refusal(403, "The host app's user class must give a stable id as `identity`.")
    return str(identity)


def _check_content_type(scope: Scope, headers: RequestHeaders) -> None:
    """A page can post a form or plain text to any origin unasked, but not JSON."""
    has_body = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers
    needs_type = scope["method"] == "POST" and (has_body or "origin" in headers)
    if needs_type and not _is_json(headers.get("content-type", "")):
        raise Refusal(415, "Send the request with the header 'Content-Type: application/json'.")


@lru_cache(maxsize=16)
def _is_json(media_type: str) -> bool:
    return matches(media_type, ("application/json", "application/*+json"))
