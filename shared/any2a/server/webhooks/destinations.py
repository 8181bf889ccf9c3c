"""Where webhooks may go."""

import asyncio
import ipaddress
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Literal

import httpx

_LOOK_UP_SECONDS = 5
_DEFAULT_PORTS = {"http": 80, "https": 443}


class ForbiddenDestination(ValueError):
    pass


class Destinations:
    """Either the hosts that the owner lists, or any public address."""

    def __init__(self, allowed: Sequence[str] | Literal["public"]) -> None:
        if allowed != "public" and (isinstance(allowed, str) or not isinstance(allowed, Iterable)):
            example = allowed if isinstance(allowed, str) else "hooks.example.com"
            raise ValueError(f"webhooks= takes 'public' or a list of hosts, as in [{example!r}].")
        self._listed = None if allowed == "public" else {_host_and_port(h) for h in allowed}

    async def locate(self, url: str) -> list[str]:
        """The hosts to connect to for this URL, in order.

        For "public" they are the very addresses that were checked, so that a name cannot
        resolve elsewhere in between. Raises `ForbiddenDestination`, or `OSError` if the name does
        not resolve.
        """
        try:
            target = httpx.URL(url)
            host, port = target.raw_host.decode(), target.port
        except (httpx.InvalidURL, ValueError):
            raise ForbiddenDestination("The webhook's url is not a valid URL.") from None
        port = _DEFAULT_PORTS.get(target.scheme, 0) if port is None else port
        if target.scheme not in _DEFAULT_PORTS or not host or not 0 < port < 2**16:
            raise ForbiddenDestination("The webhook's url must be a whole http or https URL.")
        if target.userinfo:
            raise ForbiddenDestination("Put the webhook's credentials in its authentication field.")
        if self._listed is not None:
            if not self._listed & {(host, None), (host, port)}:
                raise ForbiddenDestination(
                    f"This agent sends no webhooks to {host!r}. Its owner can add it to webhooks=."
                )
            return [host]
        addresses = await resolve(host)
        if not all(map(_is_public, addresses)):
            raise ForbiddenDestination(f"Webhooks go to public addresses, and {host!r} is not one.")
        return addresses


async def resolve(host: str) -> list[str]:
    try:
        async with asyncio.timeout(_LOOK_UP_SECONDS):
            loop = asyncio.get_running_loop()
            found = await loop.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except UnicodeError as error:
        raise OSError("not a host name") from error
    return [str(address[0]) for *_, address in found]


def _host_and_port(entry: str) -> tuple[str, int | None]:
    if isinstance(entry, str) and not any(mark in entry for mark in "/*@?# "):
        with suppress(httpx.InvalidURL):
            if (url := httpx.URL(f"//{entry}")).raw_host:
                return url.raw_host.decode().lower(), url.port
    raise ValueError(
        f"webhooks= lists hosts such as 'hooks.example.com' or '[::1]:8080', not {entry!r}."
    )


def _is_public(text: str) -> bool:
    address = ipaddress.ip_address(text.partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address):
        if address.is_site_local:
            return False
        address = address.ipv4_mapped or address.sixtofour or address
    return address.is_global and not (address.is_multicast or address.is_reserved)
