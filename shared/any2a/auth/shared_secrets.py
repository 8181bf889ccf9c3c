"""Signing in with a secret that the owner has handed out."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from a2a.types import APIKeySecurityScheme, HTTPAuthSecurityScheme, SecurityScheme

from any2a.auth.scheme import Identity, Scheme, bearer_token


def _digest(secret: str) -> bytes:
    # Looking up a digest takes no longer for a near miss, and keeps secrets out of any repr.
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def _by_digest(callers: Mapping[str, str], kind: str) -> dict[bytes, Identity]:
    if not isinstance(callers, Mapping) or not callers:
        raise ValueError(f"{kind} takes a dict of secrets to callers: {{'s3cret': 'alice'}}.")
    for secret, caller in callers.items():
        if not isinstance(caller, str) or not caller:
            raise ValueError(f"Each secret in {kind} needs a caller's id as its value.")
        if not isinstance(secret, str) or not re.fullmatch(r"[!-~]+", secret):
            raise ValueError(
                f"The secret for {caller!r} is empty, or has spaces or characters outside ASCII. "
                "If it comes from a file or a variable, check that it is set and stripped."
            )
    return {_digest(secret): Identity(caller) for secret, caller in callers.items()}


class Tokens(Scheme):
    """Bearer tokens, each with the id of the caller that holds it."""

    def __init__(self, callers: Mapping[str, str]) -> None:
        self._callers = _by_digest(callers, "Tokens")

    async def _identify(self, headers: Mapping[str, str]) -> Identity | None:
        return self._callers.get(_digest(bearer_token(headers)))

    def _declare(self) -> tuple[str, SecurityScheme, Sequence[str]]:
        bearer = HTTPAuthSecurityScheme(scheme="bearer")
        return "bearer", SecurityScheme(http_auth_security_scheme=bearer), ()


class ApiKeys(Scheme):
    """Keys sent in a header, each with the id of the caller that holds it."""

    def __init__(self, callers: Mapping[str, str], *, header: str = "X-API-Key") -> None:
        if not re.fullmatch(r"[\w-]+", header, re.ASCII):
            raise ValueError(f"header= must be the name of an HTTP header, not {header!r}.")
        self._callers = _by_digest(callers, "ApiKeys")
        self._header = header

    async def _identify(self, headers: Mapping[str, str]) -> Identity | None:
        return self._callers.get(_digest(headers.get(self._header.lower(), "")))

    def _declare(self) -> tuple[str, SecurityScheme, Sequence[str]]:
        key = APIKeySecurityScheme(location="header", name=self._header)
        return "apiKey", SecurityScheme(api_key_security_scheme=key), ()

    def _challenge(self, headers: Mapping[str, str]) -> str:
        return f'ApiKey realm="a2a", header="{self._header}"'
