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
    def for_now(cls, message: str, *, close: bool = True) -> "Refusal":
        """Closing the connection lets the caller's next try reach another process."""
        headers = {"Retry-After": "1"} | ({"Connection": "close"} if close else {})
        return cls(503, f"{message} Try again shortly.", headers)

    def to_json(self) -> dict[str, object]:
        return {"code": self.status, "status": self.status_name, "message": str(self)}

    @property
    def status_name(self) -> str:
        """The same status in gRPC's words, which A2A's REST errors use too."""
        return {
            401: "UNAUTHENTICATED",
            403: "PERMISSION_DENIED",
            408: "DEADLINE_EXCEEDED",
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


def hide(error: BaseException, *, debug: bool, task_id: str = "", context_id: str = "") -> str:
    """Log an error, and give what a caller may see of it: a reference to the log's entry."""
    reference = uuid4().hex[:12]
    if task_id:
        log_task(logging.ERROR, task_id, context_id, f"failed, reference {reference}", error)
    else:
        log.error("A request failed, reference %s", reference, exc_info=error)
    detail = f" {type(error).__name__}: {error}" if debug else ""
    return f"Reference: {reference}.{detail}"
