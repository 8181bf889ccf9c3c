"""Signing in with an access token from an OAuth 2 or OpenID Connect issuer."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from a2a.types import HTTPAuthSecurityScheme, OpenIdConnectSecurityScheme, SecurityScheme

from any2a.adapter import needs_extra
from any2a.auth.scheme import Identity, MissingScopes, Scheme, bearer_token

log = logging.getLogger("any2a")


def subject(claims: Mapping[str, Any]) -> str | None:
    return claims.get("sub") or claims.get("client_id")


class Jwt(Scheme):
    """Signed, unexpired tokens that `issuer` made for `audience`, with all of `scopes`.

    The issuer's keys are found through its discovery document, or at `jwks_url`. `caller` picks
    the caller's stable id from the claims; by default it is `sub`.
    """

    def __init__(
        self,
        issuer: str,
        *,
        audience: str,
        scopes: Sequence[str] = (),
        jwks_url: str | None = None,
        caller: Callable[[Mapping[str, Any]], str | None] = subject,
    ) -> None:
        with needs_extra("jwt"):
            from any2a.auth.issuer import Issuer

        if not audience:
            raise ValueError("Jwt needs audience=, the name that the issuer gives this agent.")
        self._scopes = scopes.split() if isinstance(scopes, str) else list(scopes)
        if not all(re.fullmatch(r"[!#-\[\]-~]+", scope) for scope in self._scopes):
            raise ValueError(f"scopes= must list OAuth scopes, with no spaces: {scopes!r}.")
        self._issuer = Issuer(issuer, jwks_url)
        self._discovers = jwks_url is None
        self._audience = audience
        self._caller = caller

    async def _identify(self, headers: Mapping[str, str]) -> Identity | None:
        claims = await self._issuer.verify(bearer_token(headers), self._audience)
        if claims is None:
            return None
        granted = claims.get("scope") or claims.get("scp") or []
        granted = granted.split() if isinstance(granted, str) else granted
        if not isinstance(granted, list) or not all(isinstance(scope, str) for scope in granted):
            return None
        if not set(self._scopes) <= set(granted):
            raise MissingScopes(self._scopes)
        try:
            caller: object = self._caller(claims)
        except (LookupError, TypeError, AttributeError) as error:
            # The claim is missing or of another type, unless the function itself is at fault.
            log.warning("Jwt's caller= found no id in a valid token: %r", error)
            return None
        is_id = isinstance(caller, str | int) and not isinstance(caller, bool)
        return Identity(str(caller), claims) if is_id and str(caller) else None

    def _declare(self) -> tuple[str, SecurityScheme, Sequence[str]]:
        if self._discovers:
            openid = OpenIdConnectSecurityScheme(open_id_connect_url=self._issuer.discovery_url)
            return "openId", SecurityScheme(open_id_connect_security_scheme=openid), self._scopes
        bearer = HTTPAuthSecurityScheme(scheme="bearer", bearer_format="JWT")
        return "jwt", SecurityScheme(http_auth_security_scheme=bearer), self._scopes


def check_callers_differ(schemes: Sequence[Scheme]) -> None:
    """`sub` is unique only within one issuer."""
    issuers = {s._issuer.url for s in schemes if isinstance(s, Jwt) and s._caller is subject}
    if len(issuers) > 1:
        raise ValueError(
            "Two issuers can give two people the same 'sub'. Tell them apart with "
            "Jwt(..., caller=lambda claims: 'partner:' + claims['sub'])."
        )
