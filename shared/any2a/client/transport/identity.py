"""What a call says about its sender: fixed values, or functions of the running turn."""

import asyncio
import inspect
import logging
import re
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

from any2a.adapter import AuthRequired, Rejected, Turn
from any2a.adapter.turn import running_turn, running_workspace
from any2a.client.errors import RemoteAgentError
from any2a.client.transport import background
from any2a.wire.parts import to_json

T = TypeVar("T")

logger = logging.getLogger("any2a.client")

RENEW_SECONDS = 60.0
"""A call that lasts longer asks the functions again, as a token may expire meanwhile."""

PerTurn: TypeAlias = T | Callable[[Any], T | Awaitable[T | None] | None] | None
"""A value, or a function that gets the running `Turn`, or `None` outside a server."""


class Identity:
    def __init__(
        self,
        token: PerTurn[str] = None,
        headers: PerTurn[Mapping[str, str]] = None,
        metadata: PerTurn[Mapping[str, Any]] = None,
    ) -> None:
        self._token, self._headers, self._metadata = token, headers, metadata
        self.fixed_headers = _checked_headers(
            None if callable(token) else token, None if callable(headers) else headers
        )
        self.varies = callable(token) or callable(headers)
        """Whether two calls may be made as different users."""
        if not callable(metadata):
            _checked_metadata(metadata)

    def without_credentials(self) -> "Identity":
        return Identity(metadata=self._metadata)

    async def headers(self) -> dict[str, str]:
        if not self.varies:
            return self.fixed_headers
        token, headers = (
            await _value(self._token, "token="),
            await _value(self._headers, "headers="),
        )
        with _sending_nothing():
            return _checked_headers(token, headers)

    async def metadata(self) -> dict[str, Any]:
        metadata = await _value(self._metadata, "metadata=")
        with _sending_nothing():
            return _checked_metadata(metadata)


class CallHeaders:
    """The headers of one call's requests. They are never shared with another call."""

    def __init__(self, identity: Identity) -> None:
        self._identity = identity
        self._headers: dict[str, str] = {}
        self._renew_at = 0.0
        self._made_for: object = None

    async def get(self) -> dict[str, str]:
        # A cancel puts its own request's credentials in the turn that it stops.
        credentials = workspace.credentials if (workspace := running_workspace()) else None
        if time.monotonic() >= self._renew_at or credentials is not self._made_for:
            self._headers, self._made_for = await self._identity.headers(), credentials
            self._renew_at = time.monotonic() + RENEW_SECONDS
        return dict(self._headers)


@contextmanager
def _sending_nothing() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise RemoteAgentError(f"Nothing was sent. {error}") from error


async def _value(given: Any, option: str) -> Any:
    if not callable(given):
        return given
    turn: Turn | None = running_turn.get()
    try:
        # In a thread, as a function that waits for its issuer must not hold up other calls.
        is_async = inspect.iscoroutinefunction(given)
        value = given(turn) if is_async else await asyncio.to_thread(given, turn)
        return await background.on_callers_loop(value) if inspect.isawaitable(value) else value
    except (AuthRequired, Rejected):
        raise
    except Exception as error:
        # Its text may hold a secret, and a model or a caller may see ours.
        logger.warning("The function given as %s failed.", option, exc_info=True)
        where = "" if turn else " Outside a server it gets None in place of a turn."
        raise RemoteAgentError(
            f"The function given as {option} raised {type(error).__name__}.{where}"
        ) from error


def _checked_metadata(metadata: Any) -> dict[str, Any]:
    if not isinstance(metadata, Mapping | None):
        raise TypeError(f"metadata= must be a mapping, not {type(metadata).__name__}.")
    fields: dict[str, Any] = to_json(dict(metadata)) if metadata else {}
    return fields


def _checked_headers(token: str | None, headers: Mapping[str, str] | None) -> dict[str, str]:
    """Checked here, as httpx would repeat a bad value, and so the secret, in its error."""
    given = dict(headers or {})
    if token is not None:
        if not isinstance(token, str) or not token.strip():
            raise ValueError("token= must be a string that is not empty. Leave it out for none.")
        if "authorization" in map(str.lower, given):
            raise ValueError("Give token= or an Authorization header, not both.")
        given["Authorization"] = f"Bearer {token.strip()}"
    for name, value in given.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ValueError("A header's name must be one word, such as X-Api-Key.")
        if not (isinstance(value, str) and value.isascii() and value.isprintable()):
            raise ValueError(f"The {name} header must be one line of ASCII text.")
    return {name: value.strip() for name, value in given.items()}
