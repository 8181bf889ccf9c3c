"""Why the model stopped."""

from dataclasses import replace

from pydantic_ai import ModelResponse
from pydantic_ai.models import ModelRequestParameters

from any2a.adapter import Failed, check_ending
from any2a_pydantic_ai.history import speaks


def checked(response: ModelResponse, asked: ModelRequestParameters) -> ModelResponse:
    """The response as it may be stored. Raises if it must be neither used nor stored.

    Pydantic AI alone would take the text before a refusal or an error for the answer.
    """
    details = response.provider_details or {}
    providers_word = details.get("finish_reason") or details.get("block_reason")
    match response.finish_reason:
        case "content_filter":
            check_ending("refusal" if details.get("refusal") else providers_word, usable=False)
            check_ending("content_filter", usable=False)
        case "length":
            is_text = asked.allow_text_output and asked.output_object is None
            check_ending(
                "length", usable=is_text and bool(response.text) and not response.tool_calls
            )
        case "error" if speaks(response):  # Pydantic AI asks again after an empty one.
            check_ending(providers_word, usable=False)
            raise Failed("The model stopped with an error before it had finished. Try again.")
    if speaks(response) or response.state == "suspended":
        return response
    # Providers refuse to be sent reasoning that led to nothing.
    return replace(response, parts=[])
