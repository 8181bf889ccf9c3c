"""Every way in which a call fails, and the one place where lower layers' errors are translated."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz

import httpx
from a2a.client.errors import A2AClientError
from a2a.utils.errors import A2AError, InternalError, TaskNotFoundError
from google.protobuf.json_format import ParseError
from google.protobuf.message import DecodeError

from any2a.client.cleaning import one_line
from any2a.client.reply import Reply, State

MAX_REASON_CHARS = 2000

_NOT_CONNECTED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
# What httpx, protobuf and a2a-sdk raise on a response of the wrong shape.
_UNREADABLE = (
    ParseError,
    DecodeError,
    httpx.InvalidURL,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    RecursionError,
)


class RemoteAgentError(Exception):
    """A call gave no answer: its task ended badly, or the agent refused or could not be reached.

    If the task failed, was rejected or was canceled, `state` says which, and `reply` can be
    passed as `after=` to go on with the conversation. Otherwise both are `None`.
    """

    def __init__(self, message: str, *, reply: Reply | None = None) -> None:
        super().__init__(message)
        self.reply = reply

    @property
    def state(self) -> State | None:
        return self.reply.state if self.reply else None


class RemoteTimeoutError(RemoteAgentError, TimeoutError):
    """The call ran out of time."""


class UnknownTaskError(RemoteAgentError):
    """The agent does not have the task, or not for this caller."""


class UnauthorizedError(RemoteAgentError):
    """The agent wants other credentials."""


class UnavailableError(RemoteAgentError):
    """The agent is down, busy or broken, as opposed to refusing this one request."""

    def __init__(
        self,
        message: str,
        *,
        unsent: bool = False,
        transient: bool = True,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.unsent = unsent
        """Whether it is certain that no work began."""
        self.transient = transient
        self.retry_after = retry_after


@contextmanager
def translated(url: str) -> Iterator[None]:
    try:
        yield
    except (A2AError, httpx.HTTPError, *_UNREADABLE) as error:
        raise _translate(url, error) from error


def _translate(url: str, error: Exception) -> RemoteAgentError:
    cause = error.__cause__ if isinstance(error, A2AError) and error.__cause__ else error
    if isinstance(error, TaskNotFoundError):
        return UnknownTaskError(f"{url} does not know this task: {_reason(error)}")
    if isinstance(cause, httpx.HTTPStatusError):
        return _from_status(url, cause.response)
    if isinstance(cause, _NOT_CONNECTED):
        return UnavailableError(
            f"Cannot connect to {url} ({_reason(cause)}). "
            "Check the address, and that the agent is running.",
            unsent=True,
        )
    if isinstance(cause, httpx.HTTPError):
        return UnavailableError(f"The connection to {url} broke ({_reason(cause)}).")
    if isinstance(error, InternalError):
        return UnavailableError(f"{url} had an internal error: {_reason(error)}")
    if isinstance(error, A2AError) and not isinstance(error, A2AClientError):
        return RemoteAgentError(f"{url} refused the request: {_reason(error)}")
    return UnavailableError(
        f"{url} gave no valid A2A response ({one_line(str(error), 200)}).", transient=False
    )


def _from_status(url: str, response: httpx.Response) -> RemoteAgentError:
    status = response.status_code
    said = f"{url} answered HTTP {status} ({_explanation(response)})."
    wait = _retry_after(response)
    if status in (401, 403):
        return UnauthorizedError(f"{said} Check the token or other credentials that you call with.")
    # A proxy also says 503 when the agent dies at work, but then it names no time to come back.
    if status == 429 or (status == 503 and wait is not None):
        when = f"in {wait:.0f} s" if wait else "later"
        return UnavailableError(f"{said} Try again {when}.", unsent=True, retry_after=wait)
    if status in (404, 405):
        cure = "Check that this is the address of an A2A agent."
        return UnavailableError(f"{said} {cure}", unsent=True, transient=False)
    return UnavailableError(said) if status >= 500 else RemoteAgentError(said)


def _explanation(response: httpx.Response) -> str:
    text = ""
    with suppress(ValueError, RecursionError, httpx.ResponseNotRead):
        if "text/plain" in response.headers.get("content-type", ""):
            text = response.text
        match json.loads(response.content):
            case {"error": {"message": str(said)} | str(said)} | {"message": str(said)}:
                text = said
    return one_line(text or response.reason_phrase, MAX_REASON_CHARS).rstrip(".")


def _retry_after(response: httpx.Response) -> float | None:
    value = response.headers.get("retry-after", "")
    if value.isdecimal():
        return float(value)
    moment = http_date(value)
    return None if moment is None else max(0.0, moment - time.time())


def http_date(value: str) -> float | None:
    with suppress(ValueError, OverflowError):
        if parsed := parsedate_tz(value):
            return mktime_tz(parsed)
    return None


def _reason(error: BaseException) -> str:
    return one_line(str(error), MAX_REASON_CHARS) or type(error).__name__
