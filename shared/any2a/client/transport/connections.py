"""HTTP to one agent: where requests may go, what they carry and how much may come back."""

import asyncio
import re
import ssl
import weakref
from collections.abc import Mapping
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

from any2a.client.cleaning import one_line
from any2a.client.errors import RemoteAgentError
from any2a.client.transport import background
from any2a.client.transport.bodies import CheckedBody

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


def parse_address(url: str) -> httpx.URL:
    """Check an address that the user gave."""
    if not isinstance(url, str):
        raise TypeError(f"An agent's address must be a string, not {type(url).__name__}.")
    try:
        parsed = httpx.URL(url.strip())
    except httpx.InvalidURL as error:
        raise ValueError(f"The agent's address is not a valid URL: {error}") from error
    if parsed.userinfo or parsed.query:
        raise ValueError(
            "An agent's address cannot hold a password or a query, as it is logged and stored. "
            "Pass credentials as token=, headers= or auth=."
        )
    if not is_http(parsed):
        raise ValueError(f"{url!r} is not an agent's address. Give one like http://localhost:8000.")
    return parsed.copy_with(fragment=None)


def is_http(url: httpx.URL) -> bool:
    return url.scheme in ("http", "https") and bool(url.host) and 0 < (url.port or 80) < 2**16


def origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def credential_headers(token: str | None, headers: Mapping[str, str] | None) -> httpx.Headers:
    """Checked here, as httpx would repeat a bad value, and so the secret, in its error."""
    given = dict(headers or {})
    if token is not None:
        if not isinstance(token, str) or not token.strip():
            raise ValueError("token= must be a string that is not empty. Leave it out for none.")
        if "authorization" in map(str.lower, given):
            raise ValueError("Give token= or an Authorization header, not both.")
        given["Authorization"] = f"Bearer {token.strip()}"
    for name, value in given.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ValueError("A header's name must be one word, such as X-Api-Key.")
        if not (isinstance(value, str) and value.isascii() and value.isprintable()):
            raise ValueError(f"The {name} header must be one line of ASCII text.")
    return httpx.Headers({name: value.strip() for name, value in given.items()})


class Connections:
    """A pool that opens on first use, and closes on `aclose` or when nothing refers to it."""

    def __init__(self, headers: httpx.Headers, auth: httpx.Auth | None, max_bytes: int) -> None:
        self._headers = headers
        self._auth = auth
        self._max_bytes = max_bytes
        self._client: httpx.AsyncClient | None = None
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def client(self) -> httpx.AsyncClient:
        # The loop differs after a fork, and the parent's sockets must be left alone.
        if self._client is None or self._loop is not asyncio.get_running_loop():
            self._loop = asyncio.get_running_loop()
            self._client = _open(self._headers, self._auth, self._max_bytes)
            self._finalizer = weakref.finalize(self, _close_soon, self._client, self._loop)
        return self._client

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client and self._loop is asyncio.get_running_loop():
            self._finalizer.detach()
            await client.aclose()


def _close_soon(client: httpx.AsyncClient, loop: asyncio.AbstractEventLoop) -> None:
    loop.call_soon_threadsafe(lambda: background.chore(client.aclose()))


def _open(headers: httpx.Headers, auth: httpx.Auth | None, max_bytes: int) -> httpx.AsyncClient:
    async def check(response: httpx.Response) -> None:
        _check_redirect(response)
        _limit_body(response, max_bytes)

    return httpx.AsyncClient(
        headers=headers,
        auth=auth,
        # An `auth` may act for a different user in each call, and a session cookie would not.
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])) if auth else None,
        verify=_tls(),
        follow_redirects=True,
        max_redirects=5,
        timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
        # The pool's cost grows with the square of its idle connections.
        limits=httpx.Limits(max_keepalive_connections=20, keepalive_expiry=_IDLE_SECONDS),
        event_hooks={"request": [_prepare], "response": [check]},
    )


@cache
def _tls() -> ssl.SSLContext:
    """Shared, as reading the certificates takes longer than a call."""
    return httpx.create_ssl_context()


async def _prepare(request: httpx.Request) -> None:
    # A small compressed body can unpack to any size.
    request.headers["Accept-Encoding"] = "identity"
    if _propagator:
        trace: dict[str, str] = {}
        _propagator.inject(trace)
        if "traceparent" in trace:
            request.headers["traceparent"] = trace["traceparent"]


def _check_redirect(response: httpx.Response) -> None:
    if not response.has_redirect_location:
        return
    location = response.headers["location"]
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
