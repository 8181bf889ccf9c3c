"""HTTP to one agent: where requests may go, what they carry and how much may come back."""

import asyncio
import ssl
import weakref
from collections.abc import Collection
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx

from any2a.client.cleaning import one_line
from any2a.client.errors import RemoteAgentError
from any2a.client.transport import background
from any2a.client.transport.addresses import Address, UnloggedQuery, origin
from any2a.client.transport.bodies import RPC_METHOD, CheckedBody
from any2a.client.transport.identity import Identity
from any2a.wire.hosts import is_this_machine
from any2a.wire.parts import whole_numbers

try:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
except ImportError:
    _propagator = None
else:
    _propagator = TraceContextTextMapPropagator()

MAX_CARD_BYTES = 2**20
CARD_REQUEST = "any2a.card"
"""The httpx request extension that marks a request for a card."""

_CONNECT_SECONDS = 5.0
# Many servers drop an idle connection after five seconds. A message that crossed with that could
# not be told from one that arrived, and so could not be sent again.
_IDLE_SECONDS = 4.0


class Connections:
    """A pool that opens on first use, and closes on `aclose` or when nothing refers to it."""

    def __init__(
        self,
        address: Address,
        identity: Identity,
        *,
        auth: httpx.Auth | None,
        allowed_origins: Collection[str],
        max_bytes: int,
    ) -> None:
        self.address = address
        self.identity = identity
        self.allowed_origins = allowed_origins
        self._auth = auth
        self._max_bytes = max_bytes
        self._client: httpx.AsyncClient | None = None
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def client(self) -> httpx.AsyncClient:
        # The loop differs after a fork, and the parent's sockets must be left alone.
        if self._client is None or self._loop is not asyncio.get_running_loop():
            self._loop = asyncio.get_running_loop()
            self._client = self._open()
            self._finalizer = weakref.finalize(self, _close_soon, self._client, self._loop)
        return self._client

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client and self._loop is asyncio.get_running_loop():
            self._finalizer.detach()
            await client.aclose()

    def _open(self) -> httpx.AsyncClient:
        max_bytes = self._max_bytes

        async def check(response: httpx.Response) -> None:
            _check_redirect(response)
            _limit_body(response, max_bytes)

        # Each call may act for a different user, and a session cookie would not.
        is_shared = self._auth or self.identity.varies
        origins = map(httpx.URL, (self.address.origin, *self.allowed_origins))
        return _Client(
            self.address,
            auth=self._auth,
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])) if is_shared else None,
            # A proxy cannot reach this machine, and must not see the credentials meant for it.
            mounts={origin(url): None for url in origins if is_this_machine(url.host)},
            verify=_tls(),
            follow_redirects=True,
            max_redirects=5,
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            # The pool's cost grows with the square of its idle connections.
            limits=httpx.Limits(max_keepalive_connections=20, keepalive_expiry=_IDLE_SECONDS),
            event_hooks={"request": [_prepare], "response": [check]},
        )


class _Client(httpx.AsyncClient):
    """Completes a2a-sdk's requests, before an `auth` signs them."""

    def __init__(self, address: Address, **options: Any) -> None:
        super().__init__(**options)
        self._address = address

    def build_request(self, method: str, url: httpx.URL | str, **options: Any) -> httpx.Request:
        body = options["json"] = whole_numbers(options.get("json"))
        request = super().build_request(method, url, **options)
        request.url = self._address.with_query(request.url)
        if not request.extensions.get(CARD_REQUEST):
            request.extensions[RPC_METHOD] = body.get("method", "") if body else ""
        return request


def _close_soon(client: httpx.AsyncClient, loop: asyncio.AbstractEventLoop) -> None:
    loop.call_soon_threadsafe(lambda: background.chore(client.aclose()))


@cache
def _tls() -> ssl.SSLContext:
    """Shared, as reading the certificates takes longer than a call."""
    return httpx.create_ssl_context()


async def _prepare(request: httpx.Request) -> None:
    # A small compressed body can unpack to any size.
    request.headers["Accept-Encoding"] = "identity"
    if request.url.query:
        request.url = UnloggedQuery(request.url)
    if _propagator:
        trace: dict[str, str] = {}
        _propagator.inject(trace)
        if "traceparent" in trace:
            request.headers["traceparent"] = trace["traceparent"]


def _check_redirect(response: httpx.Response) -> None:
    if not response.has_redirect_location:
        return
    location = response.headers["location"].partition("?")[0]
    if origin(response.url.join(location)) != origin(response.url):
        raise RemoteAgentError(
            f"{origin(response.url)} redirects to another origin: {one_line(location, 200)}. "
            "If you trust it, call the agent at that address."
        )


def _limit_body(response: httpx.Response, max_bytes: int) -> None:
    sender = origin(response.url)
    if response.headers.get("content-encoding", "identity").lower() != "identity":
        raise RemoteAgentError(
            f"{sender} compressed its response though asked not to, so its size cannot be "
            "checked. Make it respect 'Accept-Encoding: identity'."
        )
    if response.request.extensions.get(CARD_REQUEST):
        limit = MAX_CARD_BYTES
        too_large = f"The card of {sender} is larger than the limit of {limit:,} bytes."
    else:
        limit = max_bytes
        too_large = f"{sender} sent more than {limit:,} bytes. To allow it, raise max_reply_bytes=."
    response.stream = CheckedBody(response, limit=limit, too_large=too_large)
