"""A turn as a message for the agent, and the answer and files in its result."""

import mimetypes
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from pydantic_ai import AgentRunResult, BinaryContent, ImageUrl, UserContent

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
        attach(turn, [result.output])
        return Answer()
    attach(turn, result.response.files)
    return as_answer(result.output)


def attach(turn: Turn, contents: Iterable[object]) -> None:
    for content in contents:
        if isinstance(content, BinaryContent):
            name = content.identifier
            if not PurePath(name).suffix:
                name += mimetypes.guess_extension(content.media_type) or ""
            turn.attach(File(name, content.data, media_type=content.media_type))
