"""Where webhooks may go."""

import asyncio
import ipaddress
import socket
from collections.abc import Sequence
from typing import Literal

import httpx

_LOOK_UP_SECONDS = 5


class ForbiddenDestination(ValueError):
    pass


class Destinations:
    """Either the hosts that the owner lists, or any public address."""

    def __init__(self, allowed: Sequence[str] | Literal["public"]) -> None:
        if isinstance(allowed, str) and allowed != "public":
            raise ValueError(f"webhooks= takes 'public' or a list of hosts, as in [{allowed!r}].")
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
        if target.scheme not in ("http", "https") or not host or not 0 < (port or 1) < 2**16:
            raise ForbiddenDestination("The webhook's url must be a whole http or https URL.")
        if target.userinfo:
            raise ForbiddenDestination("Put the webhook's credentials in its authentication field.")
        if self._listed is not None:
            port = port or (443 if target.scheme == "https" else 80)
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
    if not entry or any(mark in entry for mark in "/*@ "):
        raise ValueError(f"webhooks= lists hosts such as 'hooks.example.com', not {entry!r}.")
    url = httpx.URL(f"//{entry}")
    return url.raw_host.decode().lower(), url.port


def _is_public(text: str) -> bool:
    address = ipaddress.ip_address(text.partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address):
        if address.is_site_local:
            return False
        address = address.ipv4_mapped or address.sixtofour or address
    return address.is_global and not (address.is_multicast or address.is_reserved)
