"""An agent's card: fetched, checked, cached, and read for where to call."""

import asyncio
import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import httpx
from a2a.client.card_resolver import parse_agent_card
from a2a.types import AgentCard, AgentInterface

from any2a.client.cleaning import one_line
from any2a.client.errors import (
    RemoteAgentError,
    UnauthorizedError,
    UnavailableError,
    http_date,
    translated,
)
from any2a.client.transport.addresses import is_http, origin
from any2a.client.transport.connections import CARD_REQUEST, Connections
from any2a.client.transport.identity import CallHeaders
from any2a.wire import REPEATS_ARE_SAFE

CARD_SECONDS = 10.0
BINDINGS = ["JSONRPC", "HTTP+JSON"]

_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
# What a gateway says of a path that it does not serve.
_NOT_HERE = (400, 401, 403, 404, 405)
# By the letters of the name on the card.
_BINDINGS = {"JSONRPC": "JSONRPC", "HTTPJSON": "HTTP+JSON", "REST": "HTTP+JSON"}
# By the major version on the card. Servers of protocol 0.2 take the requests of 0.3.
_VERSIONS = {"": "1.0", "0": "0.3", "1": "1.0"}
_DEFAULT_LIFETIME = 300.0
_THIS_MACHINE = {"localhost", "127.0.0.1", "::1", "0.0.0.0", "::"}


@dataclass(frozen=True)
class FetchedCard:
    card: AgentCard
    body: bytes
    headers: httpx.Headers
    fresh_until: float


class CardCache:
    """Keeps one agent's card for as long as its headers allow."""

    def __init__(
        self, connections: Connections, is_signed: Callable[[AgentCard], bool] | None
    ) -> None:
        self._url = connections.address.url
        self._connections = connections
        self._is_signed = is_signed
        self._kept: FetchedCard | None = None
        self._fetching: asyncio.Task[FetchedCard] | None = None

    def fresh(self) -> FetchedCard | None:
        return self._kept if self._kept and time.monotonic() < self._kept.fresh_until else None

    def forget(self) -> None:
        self._kept = None

    async def get(self, credentials: CallHeaders, patience: float = CARD_SECONDS) -> FetchedCard:
        if kept := self.fresh():
            return kept
        try:
            async with asyncio.timeout(patience):
                try:
                    return await asyncio.shield(self._shared_fetch())
                except UnauthorizedError:
                    # Only now: a tool needs the card when there is no turn to give the functions.
                    if not self._connections.identity.varies:
                        raise
                    return await self._fetch(await credentials.get())
        except TimeoutError:
            raise UnavailableError(f"{self._url} sent no card in time.", unsent=True) from None
        except UnavailableError as error:
            error.unsent = True
            raise

    def _shared_fetch(self) -> asyncio.Task[FetchedCard]:
        """Callers that come at the same time share one request."""
        fetching = self._fetching
        if not fetching or fetching.done() or fetching.get_loop() is not asyncio.get_running_loop():
            fetch = self._fetch(self._connections.identity.fixed_headers)
            fetching = self._fetching = asyncio.create_task(fetch)
            # Everyone may have stopped waiting by the time that it fails.
            fetching.add_done_callback(lambda task: task.cancelled() or task.exception())
        return fetching

    async def _fetch(self, credentials: dict[str, str]) -> FetchedCard:
        kept = self._kept
        with translated(self._url):
            async with asyncio.timeout(CARD_SECONDS):
                response = await self._request(credentials | _conditions(kept))
            if kept and response.status_code == 304:
                card, body, headers = kept.card, kept.body, kept.headers.copy()
                headers.pop("age", None)
                headers.update(response.headers)
            else:
                body, headers = response.raise_for_status().content, response.headers
                card = self._checked(parse_agent_card(_versions_as_text(response.json())))
        fetched = FetchedCard(card, body, headers, time.monotonic() + _lifetime(headers))
        self._kept = None if "no-store" in headers.get("cache-control", "").lower() else fetched
        return fetched

    async def _request(self, headers: dict[str, str]) -> httpx.Response:
        async def get(path: str) -> httpx.Response:
            return await self._connections.client.get(
                self._url + path, headers=headers, extensions={CARD_REQUEST: True}
            )

        if self._url.endswith(".json"):
            return await get("")
        for path in _PATHS:
            if (response := await get(path)).status_code != 404:
                break
        # Platforms serve cards at paths of their own, so the address may be the card's.
        if response.status_code in _NOT_HERE and self._url != self._connections.address.origin:
            itself = await get("")
            is_card = itself.is_success and itself.content.lstrip().startswith(b"{")
            if is_card or itself.status_code in (304, 401, 403):
                return itself
        return response

    def _checked(self, card: AgentCard) -> AgentCard:
        if not card.name and not card.supported_interfaces:
            raise ValueError("its card has no name and no address")
        if self._is_signed and not self._is_signed(card):
            fault = "was not signed with verify_key=" if card.signatures else "is not signed"
            raise RemoteAgentError(
                f"The card of {self._url} {fault}. Check the key with the agent's owner."
            )
        return card


def _conditions(kept: FetchedCard | None) -> dict[str, str]:
    validators = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
    return {
        condition: kept.headers[name]
        for name, condition in validators.items()
        if kept and name in kept.headers
    }


def _versions_as_text(card: Any) -> Any:
    """A card that was written by hand may give a version as a number."""
    for key in ("version", "protocolVersion"):
        if isinstance(card, dict) and isinstance(card.get(key), int | float):
            card[key] = str(card[key])
    return card


def repeats_are_safe(card: AgentCard) -> bool:
    return any(extension.uri == REPEATS_ARE_SAFE for extension in card.capabilities.extensions)


def _lifetime(headers: httpx.Headers) -> float:
    control = headers.get("cache-control", "").lower()
    if "no-cache" in control:
        return 0
    age = headers.get("age", "")
    if max_age := re.search(r'\bmax-age="?(\d+)', control):
        return float(max_age[1]) - (float(age) if age.isdecimal() else 0)
    if "expires" in headers:
        sent = http_date(headers.get("date", "")) or time.time()
        return (http_date(headers["expires"]) or 0) - sent
    return _DEFAULT_LIFETIME


def callable_card(card: AgentCard, url: str, allowed_origins: Collection[str]) -> AgentCard:
    """A card with only the interfaces that may be called, for a2a-sdk to choose from."""
    home = httpx.URL(url)
    usable, elsewhere = [], []
    for interface in card.supported_interfaces:
        binding = _BINDINGS.get(re.sub("[^A-Z]", "", interface.protocol_binding.upper()))
        address = _address(interface, home)
        major = interface.protocol_version.removeprefix("v").partition(".")[0]
        if binding is None or major not in _VERSIONS or address is None:
            continue
        if origin(address) != origin(home) and origin(address) not in allowed_origins:
            elsewhere.append(one_line(origin(address), 200))
            continue
        usable.append(
            AgentInterface(
                url=str(address),
                protocol_binding=binding,
                protocol_version=_VERSIONS[major],
                tenant=interface.tenant,
            )
        )
    if usable:
        usable.sort(key=lambda interface: interface.protocol_version, reverse=True)
        return AgentCard(
            name=card.name, capabilities=card.capabilities, supported_interfaces=usable
        )
    if elsewhere:
        raise RemoteAgentError(
            f"The card of {url} points to another origin, {elsewhere[0]}. If you trust it with "
            f"your messages and credentials, pass allow_origins=[{elsewhere[0]!r}] to RemoteAgent. "
            "If not, the agent's owner must correct the address on the card."
        )
    raise RemoteAgentError(
        f"The card of {url} offers neither JSON-RPC nor REST in A2A 1.0 or 0.3, "
        "and any2a calls over those only."
    )


def _address(interface: AgentInterface, home: httpx.URL) -> httpx.URL | None:
    try:
        address = home.join(interface.url).copy_with(userinfo=b"")
        # A server on this machine often calls it by another name than its caller does.
        if {address.host, home.host} <= _THIS_MACHINE and address.port == home.port:
            address = address.copy_with(host=home.host)
    except (httpx.InvalidURL, ValueError):
        return None
    return address if is_http(address) else None
