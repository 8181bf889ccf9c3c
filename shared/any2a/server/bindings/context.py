"""What the handler knows of a request, whichever binding it came by."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from a2a.extensions.common import get_requested_extensions
from a2a.server.context import ServerCallContext
from a2a.utils.constants import PROTOCOL_VERSION_0_3
from a2a.utils.errors import VersionNotSupportedError
from starlette.datastructures import Headers

from any2a.adapter.workspace import Credentials
from any2a.auth.scheme import Identity, bearer_token
from any2a.server.bindings.outbox import Outlet

EXTENSION_HEADERS = ("a2a-extensions", "x-a2a-extensions")
"""In 1.0, and in 0.3."""

_KEY = "any2a"


class RequestHeaders(Headers):
    """With an index. A request is asked for a dozen headers, and most of them are not there."""

    def __init__(self, raw: list[tuple[bytes, bytes]]) -> None:
        super().__init__(raw=raw)
        self._first = dict(reversed(raw))

    def get(self, key: str, default: Any = None) -> Any:
        value = self._first.get(key.lower().encode("latin-1"))
        return default if value is None else value.decode("latin-1")

    def __contains__(self, key: Any) -> bool:
        return key.lower().encode("latin-1") in self._first

    @property
    def extensions(self) -> set[str]:
        """The URIs of those that the caller asks for."""
        sent = filter(self.__contains__, EXTENSION_HEADERS)
        return get_requested_extensions([value for name in sent for value in self.getlist(name)])


@dataclass(kw_only=True, slots=True)
class RequestInfo:
    """A request that has been let in."""

    identity: Identity = field(repr=False)
    headers: RequestHeaders = field(repr=False)
    address: Callable[[], str]
    """Gives the agent's base URL, as this caller knows it."""
    protocol: str
    """The version of A2A that it speaks."""
    outlet: Outlet
    reply_headers: dict[str, str] = field(default_factory=dict)
    """Of an HTTP reply that has not begun."""
    understood: bool = False
    """Whether it has reached the handler. A fault in a translation before that is the caller's."""

    @property
    def caller(self) -> str | None:
        return self.identity.caller

    @property
    def credentials(self) -> Credentials:
        """For the turn, or the cancel, that this request brings about."""
        token = bearer_token(self.headers) or None
        return Credentials(token, self.identity.claims, self.headers)

    def need_protocol(self, spoken: str) -> None:
        if self.protocol != spoken:
            raise VersionNotSupportedError(
                f"This call belongs to A2A {spoken}, but the request is in {self.protocol[:20]!r}. "
                f"Send the header 'A2A-Version: {spoken}'."
            )

    def confirm_extensions(self, uris: list[str]) -> None:
        """Tell the caller which of the extensions that it asked for are on the card."""
        for name in EXTENSION_HEADERS:
            if uris and name in self.headers:
                self.reply_headers[name] = ", ".join(uris)

    def as_context(self) -> ServerCallContext:
        """For a2a-sdk's translators, which pass it on to the handler."""
        return ServerCallContext(
            state={_KEY: self, "headers": {"a2a-version": self.protocol}},
            requested_extensions=self.headers.extensions,
        )


def protocol_of(version: str | None) -> str:
    """Without the patch number. A request that names no version is in 0.3."""
    return ".".join((version or PROTOCOL_VERSION_0_3).split(".")[:2])


def info_of(context: RequestInfo | ServerCallContext) -> RequestInfo:
    info: RequestInfo = context if isinstance(context, RequestInfo) else context.state[_KEY]
    return info
