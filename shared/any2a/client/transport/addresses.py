"""Agents' addresses. A query may hold a key, so it is sent and never shown."""

import hashlib
from dataclasses import dataclass, field
from typing import Self

import httpx


@dataclass(frozen=True)
class Address:
    url: str
    """Without the query."""
    origin: str
    query: bytes = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        """Check an address that the user gave."""
        if not isinstance(url, str):
            raise TypeError(f"An agent's address must be a string, not {type(url).__name__}.")
        try:
            parsed = httpx.URL(url.strip())
        except httpx.InvalidURL as error:
            raise ValueError(f"The agent's address is not a valid URL: {error}") from error
        if parsed.userinfo:
            raise ValueError(
                "An agent's address cannot hold a password, as it is logged and stored. "
                "Pass credentials as token=, headers= or auth=."
            )
        if not is_http(parsed):
            raise ValueError(
                f"{url.partition('?')[0]!r} is not an agent's address. "
                "Give one like http://localhost:8000."
            )
        bare = parsed.copy_with(query=None, fragment=None)
        return cls(str(bare).rstrip("/"), origin(parsed), parsed.query)

    @property
    def key(self) -> str:
        """What replies and links store. It tells apart agents that differ only in their query."""
        if not self.query:
            return self.url
        return f"{self.url}#{hashlib.sha256(self.query).hexdigest()[:8]}"

    def with_query(self, url: httpx.URL) -> httpx.URL:
        """A request's URL, with what it lacks of this query if it goes to this origin."""
        if not self.query or origin(url) != self.origin:
            return url
        own = url.query.split(b"&") if url.query else []
        names = {pair.partition(b"=")[0] for pair in own}
        added = [pair for pair in self.query.split(b"&") if pair.partition(b"=")[0] not in names]
        return url.copy_with(query=b"&".join([*own, *added]))


class UnloggedQuery(httpx.URL):
    """httpx sends a URL's `raw_path`, and writes its `str` in logs and errors."""

    def __str__(self) -> str:
        return str(self.copy_with(query=None))


def is_http(url: httpx.URL) -> bool:
    return url.scheme in ("http", "https") and bool(url.host) and 0 < (url.port or 80) < 2**16


def origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"
