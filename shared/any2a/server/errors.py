"""Refusals, and failures whose cause only the log may show."""

import logging
from collections.abc import Mapping
from uuid import uuid4

log = logging.getLogger("any2a")


class Refusal(Exception):
    """A request turned away before any work, with the HTTP status that says why."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}

    @classmethod
    def for_now(cls, message: str) -> "Refusal":
        return cls(503, f"{message} Try again shortly.", {"Retry-After": "1"})

    @property
    def status_name(self) -> str:
        """The same status in gRPC's words, which A2A's REST errors use too."""
        return {
            401: "UNAUTHENTICATED",
            403: "PERMISSION_DENIED",
            413: "RESOURCE_EXHAUSTED",
            429: "RESOURCE_EXHAUSTED",
            503: "UNAVAILABLE",
        }.get(self.status, "INVALID_ARGUMENT")


class NotJson(Refusal):
    def __init__(self, why: str) -> None:
        super().__init__(400, f"The request is not JSON in UTF-8: {why}.")


def log_task(
    level: int, task_id: str, context_id: str, what: str, error: BaseException | None = None
) -> None:
    ids = {"task_id": task_id, "context_id": context_id}
    # The caller chose the context id, so it is quoted.
    log.log(level, "Task %s in context %r %s", task_id, context_id, what, exc_info=error, extra=ids)


def new_reference() -> str:
    """An id that a caller can quote, and the owner can find in the log."""
    return uuid4().hex[:12]
