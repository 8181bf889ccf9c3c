"""Who a call comes from, and whether it may come in. The same for every binding."""

import math
import os
import time
from collections import OrderedDict
from collections.abc import Hashable, Mapping, Sequence

from any2a.auth import Tokens
from any2a.auth.oauth import check_callers_differ
from any2a.auth.scheme import CannotVerify, Identity, InvalidToken, MissingScopes, Scheme
from any2a.server.errors import Refusal, log

_TOKEN_VARIABLE = "A2A_TOKEN"
_MOST_BUCKETS = 100_000
_LOGGED_PER_MINUTE = 60
_ANONYMOUS = Identity(None)


class Access:
    """One agent's sign-in schemes and rate limit."""

    def __init__(self, auth: Scheme | Sequence[Scheme] | None, per_minute: int | None) -> None:
        self.schemes = _schemes(auth)
        self._rate = _Rate(per_minute) if per_minute else None
        self._log_rate = _Rate(_LOGGED_PER_MINUTE)  # Anybody can send a bad token.

    async def admit(
        self, headers: Mapping[str, str], client: str, host_user: str | None = None
    ) -> Identity:
        """Who is calling from the address `client`. Raises a `Refusal` if they may not.

        The host app's user names the caller, but never stands in for this agent's own auth.
        """
        try:
            identity = await self._sign_in(headers) if self.schemes else _ANONYMOUS
        except Refusal:
            self._count(("address", client))
            raise
        if host_user:
            identity = Identity(host_user, identity.claims)
        self._count(("caller", identity.caller) if identity.caller else ("address", client))
        return identity

    def _count(self, who: tuple[str, str]) -> None:
        if self._rate and (wait := self._rate.take(who)):
            raise Refusal(
                429,
                f"More than {self._rate.per_minute} requests a minute "
                f"(Limits.requests_per_minute). Wait {wait} s.",
                {"Retry-After": str(wait)},
            )

    async def _sign_in(self, headers: Mapping[str, str]) -> Identity:
        refusal, causes = None, []
        for scheme in self.schemes:
            try:
                if identity := await scheme._identify(headers):
                    return identity
            except InvalidToken as error:
                causes.append(str(error))
                if isinstance(error, MissingScopes):
                    refusal = _needs_scopes(" ".join(error.required))
            except CannotVerify:
                refusal = Refusal.for_now("The token's issuer cannot be reached.", close=False)
        if causes and not self._log_rate.take(None):
            log.warning("Refused a token. %s", " Also: ".join(dict.fromkeys(causes)))
        challenges = dict.fromkeys(scheme._challenge(headers) for scheme in self.schemes)
        raise refusal or Refusal(
            401,
            "Credentials are missing, wrong or expired. The agent's card says which to send.",
            {"WWW-Authenticate": ", ".join(challenges)},
        )


def _needs_scopes(scopes: str) -> Refusal:
    challenge = f'Bearer realm="a2a", error="insufficient_scope", scope="{scopes}"'
    return Refusal(403, f"The token needs these scopes: {scopes}.", {"WWW-Authenticate": challenge})


def _schemes(auth: Scheme | Sequence[Scheme] | None) -> list[Scheme]:
    if auth is None:
        token = os.environ.get(_TOKEN_VARIABLE)
        if token is not None and not token.strip():
            raise ValueError(f"{_TOKEN_VARIABLE} is set but empty. Give it a secret, or unset it.")
        return [Tokens({token.strip(): _TOKEN_VARIABLE})] if token else []
    schemes = list(auth) if isinstance(auth, list | tuple) else [auth]
    valid = [scheme for scheme in schemes if isinstance(scheme, Scheme)]
    if not valid or valid != schemes:
        raise TypeError("auth= takes Tokens, ApiKeys or Jwt from any2a.auth, or a list of them.")
    check_callers_differ(valid)
    return valid


class _Rate:
    """A bucket for each caller that holds a minute's requests, and refills evenly."""

    def __init__(self, per_minute: int) -> None:
        self.per_minute = per_minute
        self._buckets: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def take(self, who: Hashable) -> int:
        """Gives 0 or, if the bucket is empty, the seconds to wait."""
        size, now = self.per_minute, time.monotonic()
        left, since = self._buckets.pop(who, (size, now))
        left = min(size, left + (now - since) * size / 60)
        self._buckets[who] = (left - 1 if left >= 1 else left, now)
        if len(self._buckets) > _MOST_BUCKETS:
            self._buckets.popitem(last=False)
        return math.ceil((1 - left) * 60 / size) if left < 1 else 0
