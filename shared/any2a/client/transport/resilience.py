"""When to try again, and when to stop trying."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    stop_before_delay,
    stop_never,
    wait_random_exponential,
)

from any2a.client.errors import RemoteAgentError, RemoteTimeoutError, UnavailableError

FAILURES_TO_OPEN = 5
OPEN_SECONDS = 10.0

_backoff = wait_random_exponential(multiplier=0.25, min=0.05, max=4)


def retrying(
    *, seconds: float, retries: int | None, safe: Callable[[UnavailableError], bool]
) -> AsyncRetrying:
    """Retry passing faults that are `safe` to retry, but begin no wait that outlasts `seconds`."""
    return AsyncRetrying(
        retry=retry_if_exception(
            lambda error: isinstance(error, UnavailableError) and error.transient and safe(error)
        ),
        wait=_pause,
        stop=stop_before_delay(seconds)
        | (stop_never if retries is None else stop_after_attempt(retries + 1)),
        reraise=True,
    )


def _pause(attempt: RetryCallState) -> float:
    error = attempt.outcome.exception() if attempt.outcome else None
    asked = error.retry_after if isinstance(error, UnavailableError) else None
    return (asked or 0) + _backoff(attempt)


class Breaker:
    """Fails calls at once while an agent is down, and now and then lets one through to look.

    An agent that refuses a request, fails a task or asks for a wait is up.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        self._failures = 0
        self._last_failure = ""
        self._open_until = 0.0

    @contextmanager
    def guard(self) -> Iterator[None]:
        if self._failures >= FAILURES_TO_OPEN:
            left = self._open_until - time.monotonic()
            if left > 0:
                raise UnavailableError(
                    f"{self._url} failed {self._failures} calls in a row, so it is left alone for "
                    f"{math.ceil(left)} s more. The last failure: {self._last_failure}",
                    unsent=True,
                    transient=False,
                )
            self._open_until = time.monotonic() + OPEN_SECONDS
        try:
            yield
        except RemoteAgentError as error:
            if _is_outage(error):
                self._failures += 1
                self._last_failure = str(error)
                self._open_until = time.monotonic() + OPEN_SECONDS
            else:
                self._failures = 0
            raise
        self._failures = 0


def _is_outage(error: RemoteAgentError) -> bool:
    if isinstance(error, UnavailableError):
        return error.retry_after is None
    return isinstance(error, RemoteTimeoutError)
