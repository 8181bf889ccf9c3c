"""What every way of signing in does."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from a2a.types import SecurityScheme


@dataclass(frozen=True)
class Identity:
    caller: str | None
    """A stable id, or `None` for a caller that nothing has signed in."""
    claims: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Of a verified token."""


class MissingScopes(Exception):
    """The credentials are good, but do not grant enough."""

    def __init__(self, required: Sequence[str]) -> None:
        self.required = required


class CannotVerify(Exception):
    """The credentials may be good, but what would prove it is out of reach."""


class Scheme(ABC):
    @abstractmethod
    async def _identify(self, headers: Mapping[str, str]) -> Identity | None:
        """Who is calling, or `None` if these credentials are missing or wrong."""

    @abstractmethod
    def _declare(self) -> tuple[str, SecurityScheme, Sequence[str]]:
        """For the card: a name, the scheme, and the scopes that it requires."""

    def _challenge(self, headers: Mapping[str, str]) -> str:
        """For `WWW-Authenticate`, after `_identify` gave `None`."""
        error = ', error="invalid_token"' if bearer_token(headers) else ""
        return f'Bearer realm="a2a"{error}'


def bearer_token(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
