"""A turn as a message for the agent, and the text and files in its events."""

from collections.abc import Iterator

from google.adk.events import Event
from google.genai import types

from any2a.adapter import File, Turn, file_name


def user_message(turn: Turn) -> types.Content:
    parts = [types.Part(text=turn.prompt)] if turn.prompt or not turn.media else []
    for file in turn.media:
        blob = types.Blob(data=file.content, mime_type=file.media_type, display_name=file.name)
        parts.append(types.Part(inline_data=blob))
    return types.Content(role="user", parts=parts)


def text_of(content: types.Content | None) -> str:
    return "".join(part.text or "" for part in _shown(content))


def _shown(content: types.Content | None) -> Iterator[types.Part]:
    return (part for part in (content and content.parts) or () if not part.thought)


def inline_files(event: Event) -> list[File]:
    """The files in a message, such as an image that the model drew."""
    return [
        file
        for part in _shown(event.content)
        if (blob := part.inline_data) and (file := file_of(part, _name_of(blob)))
    ]


def _name_of(blob: types.Blob) -> str:
    return blob.display_name or file_name("file", blob.mime_type or "")


def file_of(part: types.Part | None, name: str) -> File | None:
    match part:
        case types.Part(inline_data=types.Blob(data=bytes(content), mime_type=media_type)):
            return File(name, content, media_type=media_type or "")
        case types.Part(file_data=types.FileData(file_uri=str(url), mime_type=media_type)):
            return File(name, url=url, media_type=media_type or "")
        case types.Part(text=str(text)):
            return File(name, text.encode(), media_type="text/plain")
    return None
