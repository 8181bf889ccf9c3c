"""Files on their way to the model, and from the agent to its caller."""

import mimetypes
from collections.abc import Iterable
from pathlib import PurePath

from pydantic_ai import BinaryContent, ImageUrl, UserContent

from any2a.adapter import File, Turn


def prompt(turn: Turn) -> str | list[UserContent]:
    media = [_content(file) for file in turn.media]
    if not media:
        return turn.prompt
    return [turn.prompt, *media] if turn.prompt else media


def _content(file: File) -> UserContent:
    media_type = file.media_type.partition(";")[0].strip().lower()
    if file.url is not None:
        return ImageUrl(file.url, media_type=media_type, identifier=file.name)
    return BinaryContent(file.content or b"", media_type=media_type, identifier=file.name)


def attach(turn: Turn, contents: Iterable[object]) -> None:
    for content in contents:
        if isinstance(content, BinaryContent):
            name = content.identifier
            if not PurePath(name).suffix:
                name += mimetypes.guess_extension(content.media_type) or ""
            turn.attach(File(name, content.data, media_type=content.media_type))
