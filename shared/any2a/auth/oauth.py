"""Signing in with an access token from an OAuth 2 or OpenID Connect issuer."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from a2a.types import HTTPAuthSecurityScheme, OpenIdConnectSecurityScheme, SecurityScheme

from any2a.adapter import needs_extra
from any2a.auth.scheme import Identity, InvalidToken, MissingScopes, Scheme, bearer_token, quoted


def subject(claims: Mapping[str, Any]) -> str | None:
    return claims.get("sub") or claims.get("client_id")


class Jwt(Scheme):
    """Signed, unexpired tokens that `issuer` made for `audience`, with all of `scopes`.

    The issuer's keys are found through its discovery document, or at `jwks_url`. `caller` picks
    the caller's stable id from the claims; by default it is `sub`. Of several audiences, any one
    will do. Why a token was refused is logged, and not told to its sender.

    Two issuers' machine tokens use other claims. Entra's have their permissions in
    `scope_claim="roles"`. Cognito's have no `aud`: list the app clients that may call as
    `audience`, with `audience_claim="client_id"`.
    """

    def __init__(
        self,
        issuer: str,
        *,
        audience: str | Sequence[str],
        scopes: Sequence[str] = (),
        jwks_url: str | None = None,
        caller: Callable[[Mapping[str, Any]], str | None] = subject,
        audience_claim: str = "aud",
        scope_claim: str | None = None,
    ) -> None:
        with needs_extra("jwt"):
            from any2a.auth.issuer import Issuer

        self._audiences = {audience} if isinstance(audience, str) else set(audience or ())
        if not self._audiences or not all(self._audiences):
            raise ValueError("Jwt needs audience=, the name that the issuer gives this agent.")
        self._scopes = scopes.split() if isinstance(scopes, str) else list(scopes)
        if not all(re.fullmatch(r"[!#-\[\]-~]+", scope) for scope in self._scopes):
            raise ValueError(f"scopes= must list OAuth scopes, with no spaces: {scopes!r}.")
        self._issuer = Issuer(issuer, jwks_url)
        self._discovers = jwks_url is None
        self._audience_claim = audience_claim
        self._scope_claim = scope_claim
        self._caller = caller

    async def _identify(self, headers: Mapping[str, str]) -> Identity | None:
        if not (token := bearer_token(headers)):
            return None
        claims = await self._issuer.verify(token)
        self._check_audience(claims)
        self._check_scopes(claims)
        return Identity(self._caller_in(claims), claims)

    def _check_audience(self, claims: Mapping[str, Any]) -> None:
        if self._audience_claim not in claims:
            hint = ' For Cognito, pass audience_claim="client_id".' if "client_id" in claims else ""
            raise InvalidToken(f"It has no {self._audience_claim!r}.{hint}")
        # A token that has `aud` is meant for that one, whichever client it was given to.
        for name in sorted({self._audience_claim, "aud"} & claims.keys()):
            found = claims[name]
            named = [found] if isinstance(found, str) else _names(claims, name)
            if self._audiences.isdisjoint(named):
                raise InvalidToken(
                    f"Its {name!r} is {quoted(found)}, and audience= has {sorted(self._audiences)}."
                )

    def _check_scopes(self, claims: Mapping[str, Any]) -> None:
        name = self._scope_claim or ("scope" if claims.get("scope") else "scp")
        granted = _names(claims, name)
        if missing := [scope for scope in self._scopes if scope not in granted]:
            why = f"It lacks {missing}: its {name!r} has {quoted(granted)}."
            if "roles" in claims and not (granted or self._scope_claim):
                why += ' For Entra\'s application roles, pass scope_claim="roles".'
            raise MissingScopes(why, self._scopes)

    def _caller_in(self, claims: Mapping[str, Any]) -> str:
        try:
            caller: object = self._caller(claims)
        except (LookupError, TypeError, AttributeError) as error:
            # The claim is missing or of another type, unless the function itself is at fault.
            raise InvalidToken(f"caller= found no id in it: {error!r}.") from None
        if not isinstance(caller, str | int) or isinstance(caller, bool) or caller == "":
            raise InvalidToken("It names no caller. Say which claim does with caller=.")
        return str(caller)

    def _declare(self) -> tuple[str, SecurityScheme, Sequence[str]]:
        if self._discovers:
            openid = OpenIdConnectSecurityScheme(open_id_connect_url=self._issuer.discovery_url)
            return "openId", SecurityScheme(open_id_connect_security_scheme=openid), self._scopes
        bearer = HTTPAuthSecurityScheme(scheme="bearer", bearer_format="JWT")
        return "jwt", SecurityScheme(http_auth_security_scheme=bearer), self._scopes


def _names(claims: Mapping[str, Any], claim: str) -> list[str]:
    found = claims.get(claim) or []
    names = found.split() if isinstance(found, str) else found
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InvalidToken(f"Its {claim!r} is neither text nor a list of texts.")
    return names


def check_callers_differ(schemes: Sequence[Scheme]) -> None:
    """`sub` is unique only within one issuer."""
    issuers = {s._issuer.url for s in schemes if isinstance(s, Jwt) and s._caller is subject}
    if len(issuers) > 1:
        raise ValueError(
            "Two issuers can give two people the same 'sub'. Tell them apart with "
            "Jwt(..., caller=lambda claims: 'partner:' + claims['sub'])."
        )
