"""Why a model stopped or would not start, in every provider's words."""

import re
from collections.abc import Iterator
from typing import Literal

from any2a.adapter.errors import Failed, Outgrown, Refused

UNKEPT_RESULT = (
    "This call finished, but the model could not take its result, so that is left out. "
    "Do not repeat the call as it was."
)
"""What to tell a model in place of a tool result that its provider refused."""

_REFUSALS: dict[str, Literal["refusal", "safety", "filter"]] = {
    "refusal": "refusal",
    "safety": "safety",
    "image_safety": "safety",
    "jailbreak": "safety",
    "model_armor": "safety",
    "prohibited_content": "safety",
    "image_prohibited_content": "safety",
    "blocklist": "filter",
    "content_filter": "filter",
    "content_filtered": "filter",
    "guardrail_intervened": "filter",
    "image_recitation": "filter",
    "recitation": "filter",
    "spii": "filter",
}
_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
_BROKEN_CALL = {"malformed_function_call", "unexpected_tool_call"}

_OVERFLOW = re.compile(
    r"context[_ ]?(length|window)|prompt is too long|input is too long|request_too_large"
    r"|exceeds the maximum number of tokens|string_above_max_length",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"content_filter|content_policy_violation|content management policy")
_REFUSING_STATUSES = (400, 413, 415, 422)


def check_ending(reason: object, *, usable: bool) -> bool:
    """Read a provider's reason for stopping, and tell whether the text is cut off.

    `reason` is a string, an enum or `None`. `usable` says that the response is plain text that
    can stand as an answer though it is cut off: not empty, not structured output, and no tool
    call. Raises `Refused` or `Failed` if the response must be neither used nor stored.
    """
    word = str(getattr(reason, "name", reason)).lower()
    if word in _REFUSALS:
        raise Refused(_REFUSALS[word])
    if word in _BROKEN_CALL:
        raise Failed("The model wrote a tool call that cannot be read. Try again.")
    if word in _CUT_OFF and not usable:
        raise Failed("The model ran out of tokens before it had an answer. Ask for less.")
    return word in _CUT_OFF


def was_refused(error: BaseException) -> bool:
    """Whether the provider refused what it was sent, and so would refuse it in each later turn."""
    return isinstance(error, Refused) or any(
        getattr(cause, name, None) in _REFUSING_STATUSES
        for cause in causes(error)
        for name in ("status_code", "code")
    )


def explain_model_error(error: BaseException, *, dropped: int, kept: int) -> BaseException:
    """The exception to raise for a model request's error: one that says why, or else `error`.

    `dropped` is the size of the input and the tool results that were taken out of the history
    because of it, and `kept` that of the rest, in any one unit.
    """
    if isinstance(error, Refused) or not was_refused(error):
        return error
    said = " ".join(map(str, causes(error)))
    if _FILTERED.search(said):
        return Refused("filter")
    if not _OVERFLOW.search(said):
        return error
    if dropped * 10 < kept:
        return Outgrown()
    return Failed(
        "A message or a tool's result was too large for the model. The conversation goes on "
        "without it."
    )


def causes(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()  # CrewAI raises an error from itself.
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        if isinstance(error, BaseExceptionGroup):  # As from a model with fallbacks.
            for member in error.exceptions:
                yield from causes(member)
        error = error.__cause__
