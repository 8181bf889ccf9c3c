"""An issuer's signing keys, kept fresh, and the tokens that they sign."""

import asyncio
import logging
import math
import time
from typing import Any

import httpx
import jwt

from any2a.auth.scheme import CannotVerify, InvalidToken, quoted

KEYS_LAST_SECONDS = 300
REFETCH_PAUSE_SECONDS = 5
_CLOCK_SKEW_SECONDS = 30
# No HMAC: with it, whoever can read the issuer's keys could sign.
_ALGORITHMS = ["EdDSA", *(f"{kind}{n}" for kind in ("RS", "PS", "ES") for n in (256, 384, 512))]

_DIRECT = {"http://": None}
"""Plain HTTP goes only to loopback, and a proxy in between could swap the keys."""

log = logging.getLogger("any2a")


def _safe_to_trust(url: str) -> str:
    parsed = httpx.URL(url)
    local = parsed.scheme == "http" and parsed.host in ("localhost", "127.0.0.1", "::1")
    if parsed.scheme != "https" and not local:
        raise ValueError(f"An issuer and its keys must have https URLs, but got {url!r}.")
    return url


class Issuer:
    def __init__(self, url: str, jwks_url: str | None) -> None:
        self.url = _safe_to_trust(url)
        self.discovery_url = f"{url.rstrip('/')}/.well-known/openid-configuration"
        self._jwks_url = jwks_url and _safe_to_trust(jwks_url)
        self._keys: list[jwt.PyJWK] = []
        self._fetched = self._tried = -math.inf
        self._fetching = asyncio.Lock()

    async def verify(self, token: str) -> dict[str, Any]:
        """The claims of an unexpired token that this issuer signed, for whatever audience."""
        try:
            unverified = jwt.decode_complete(token, options={"verify_signature": False})
        except (jwt.PyJWTError, ValueError, RecursionError):
            raise InvalidToken("It is not a JWT.") from None
        if (named := unverified["payload"].get("iss")) != self.url:
            raise InvalidToken(f"Its issuer is {quoted(named)}, and not exactly {self.url!r}.")
        key_id = unverified["header"].get("kid")
        why = f"The issuer has no key {quoted(key_id)}."
        for key in await self._keys_named(key_id):
            try:
                return jwt.decode(
                    token,
                    key.key,
                    algorithms=_ALGORITHMS,
                    leeway=_CLOCK_SKEW_SECONDS,
                    options={"require": ["exp"], "verify_aud": False},
                )
            except (jwt.PyJWTError, TypeError, ValueError, OverflowError) as error:
                why = f"It is not valid: {quoted(str(error))}."
        raise InvalidToken(why)

    async def _keys_named(self, key_id: str | None) -> list[jwt.PyJWK]:
        def known() -> list[jwt.PyJWK]:
            return [key for key in self._keys if key_id in (None, key.key_id)]

        stale = time.monotonic() - self._fetched > KEYS_LAST_SECONDS
        if not known() or (stale and not self._fetching.locked()):
            async with self._fetching:
                # The pause keeps tokens with made-up key ids from flooding the issuer.
                if time.monotonic() - self._tried > REFETCH_PAUSE_SECONDS:
                    await self._refresh()
        if not known() and self._fetched < self._tried:
            raise CannotVerify
        return known()

    async def _refresh(self) -> None:
        try:
            async with httpx.AsyncClient(timeout=5, mounts=_DIRECT) as http:
                url = self._jwks_url or await self._discover(http)
                found = jwt.PyJWKSet.from_dict((await http.get(url)).raise_for_status().json())
        except Exception as error:  # Documents of the wrong shape fail in every way.
            log.error("Cannot get the keys of issuer %s: %r", self.url, error)
            self._tried = time.monotonic()
        else:
            self._keys = [key for key in found.keys if key.public_key_use != "enc"]
            self._fetched = self._tried = time.monotonic()

    async def _discover(self, http: httpx.AsyncClient) -> str:
        response = await http.get(self.discovery_url)
        if response.status_code == httpx.codes.NOT_FOUND:
            # Plain OAuth 2 puts the issuer's path after the well-known one (RFC 8414).
            issuer = httpx.URL(self.url)
            path = f"/.well-known/oauth-authorization-server{issuer.path.rstrip('/')}"
            response = await http.get(issuer.copy_with(path=path))
        document = response.raise_for_status().json()
        if document["issuer"] != self.url:
            raise ValueError(f"It calls itself {document['issuer']!r}. Give Jwt exactly that.")
        return _safe_to_trust(document["jwks_uri"])
