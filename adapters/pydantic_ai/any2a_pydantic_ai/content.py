"""A turn as a message for the agent, and the answer and files in its result."""

import mimetypes
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from pydantic_ai import (
    AgentRunResult,
    BinaryContent,
    Conversation,
    ImageUrl,
    ToolReturnPart,
    UserContent,
)

from any2a.adapter import Answer, File, Turn, as_answer


def user_message(turn: Turn) -> str | list[UserContent]:
    media = [_content(file) for file in turn.media]
    if not media:
        return turn.prompt
    return [turn.prompt, *media] if turn.prompt else media


def _content(file: File) -> UserContent:
    media_type = file.media_type.partition(";")[0].strip().lower()
    if file.url is not None:
        return ImageUrl(file.url, media_type=media_type, identifier=file.name)
    return BinaryContent(file.content or b"", media_type=media_type, identifier=file.name)


def answer_of(turn: Turn, result: AgentRunResult[Any]) -> Answer:
    if isinstance(result.output, BinaryContent):
        _attach(turn, [result.output])
        return Answer()
    _attach(turn, result.response.files)
    return as_answer(result.output)


def attach_tool_files(turn: Turn, after: Conversation, before: Conversation) -> None:
    """Send the files that this turn's tools returned, unless they are for the model alone."""
    earlier = _results_with_files(before)
    for result in _results_with_files(after):
        if result not in earlier and result.ui_visibility in (None, "public"):
            _attach(turn, result.files)


def _results_with_files(conversation: Conversation) -> list[ToolReturnPart]:
    parts = (part for message in conversation.messages for part in message.parts)
    return [part for part in parts if isinstance(part, ToolReturnPart) and part.files]


def _attach(turn: Turn, contents: Iterable[object]) -> None:
    for content in contents:
        if isinstance(content, BinaryContent):
            name = content.identifier
            if not PurePath(name).suffix:
                name += mimetypes.guess_extension(content.media_type) or ""
            turn.attach(File(name, content.data, media_type=content.media_type))
