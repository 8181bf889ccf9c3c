"""What every way of signing in does."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from a2a.types import SecurityScheme

_SHORT = reprlib.Repr()
_SHORT.maxstring, _SHORT.maxlevel = 200, 1


@dataclass(frozen=True)
class Identity:
    caller: str | None
    """A stable id, or `None` for a caller that nothing has signed in."""
    claims: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Of a verified token."""


class InvalidToken(Exception):
    """Says why, for the log alone. It never holds the token."""


class MissingScopes(InvalidToken):
    """The credentials are good, but do not grant enough."""

    def __init__(self, why: str, required: Sequence[str]) -> None:
        super().__init__(why)
        self.required = required


class CannotVerify(Exception):
    """The credentials may be good, but what would prove it is out of reach."""


class Scheme(ABC):
    @abstractmethod
    async def _identify(self, headers: Mapping[str, str]) -> Identity | None:
        """Who is calling, or `None`. It may raise `InvalidToken` to say why not."""

    @abstractmethod
    def _declare(self) -> tuple[str, SecurityScheme, Sequence[str]]:
        """For the card: a name, the scheme, and the scopes that it requires."""

    def _challenge(self, headers: Mapping[str, str]) -> str:
        """For `WWW-Authenticate`, after `_identify` has named nobody."""
        error = ', error="invalid_token"' if bearer_token(headers) else ""
        return f'Bearer realm="a2a"{error}'


def quoted(claim: object) -> str:
    """Short and on one line, as whoever sent the token chose it."""
    return _SHORT.repr(claim)


def bearer_token(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
