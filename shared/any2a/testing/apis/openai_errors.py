"""The errors that chat completions and Responses have in common."""

from any2a.testing.apis.base import HttpError
from any2a.testing.script import Fail, StopReason

_FILTERED = (
    "The response was filtered due to the prompt triggering Azure OpenAI's content management "
    "policy. Please modify your prompt and retry."
)
_OVERFLOW = (
    "This model's maximum context length is 128000 tokens. However, your messages resulted in "
    "130000 tokens. Please reduce the length of the messages."
)


def error(failure: Fail, code: str | None = None, **details: object) -> HttpError:
    kind = "server_error" if failure.status >= 500 else "invalid_request_error"
    fields = {"message": failure.message, "type": kind, "param": None, "code": code}
    return HttpError(failure.status, {"error": fields | details})


def error_for(reason: StopReason) -> HttpError | None:
    if reason == "blocked":
        result = {"violence": {"filtered": True, "severity": "high"}}
        inner = {"code": "ResponsibleAIPolicyViolation", "content_filter_result": result}
        return error(Fail(400, _FILTERED), "content_filter", param="prompt", innererror=inner)
    if reason == "overflow":
        return error(Fail(400, _OVERFLOW), "context_length_exceeded")
    return None
