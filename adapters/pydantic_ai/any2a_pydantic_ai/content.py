"""A turn as a message for the agent, and the answer and files in its result."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pydantic_ai import (
    AgentRunResult,
    BinaryContent,
    ImageUrl,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
    UserContent,
)

from any2a.adapter import Answer, File, Turn, as_answer, file_name


def user_message(turn: Turn) -> str | list[UserContent]:
    media = [_content(file) for file in turn.media]
    if not media:
        return turn.prompt
    return [turn.prompt, *media] if turn.prompt else media


def _content(file: File) -> UserContent:
    if file.url is not None:
        return ImageUrl(file.url, media_type=file.media_type, identifier=file.name)
    return BinaryContent(file.content or b"", media_type=file.media_type, identifier=file.name)


def answer_of(turn: Turn, result: AgentRunResult[Any]) -> Answer:
    if isinstance(result.output, BinaryContent):
        _attach(turn, [result.output])
        return Answer()
    _attach(turn, result.response.files)
    answer = as_answer(result.output)
    return replace(answer, truncated=True) if result.response.finish_reason == "length" else answer


def attach_returned_files(turn: Turn, call: ToolCallPart, result: ToolReturn[Any]) -> None:
    """Send the files that a tool returned, unless they are for the model alone."""
    if getattr(call, "ui_visibility", None) in (None, "public"):  # New in 2.77.
        _attach(turn, ToolReturnPart(call.tool_name, result.return_value).files)


def _attach(turn: Turn, contents: Iterable[object]) -> None:
    for content in contents:
        if isinstance(content, BinaryContent):
            name = file_name(content.identifier, content.media_type)
            turn.attach(File(name, content.data, media_type=content.media_type))
