"""A turn as a message for the agent, and the text and files in its events."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from google.genai import types
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from any2a.adapter import File, Turn, file_name

# How `RemoteA2aAgent` writes a data part.
_DATA_START, _DATA_END = b"<a2a_datapart_json>", b"</a2a_datapart_json>"
# Copied, as that costs a fifth of what validating new ones does.
_TEXT, _FROM_USER = types.Part(text=""), types.Content(role="user")


class Message(NamedTuple):
    """What a remote agent is sent."""

    text: str = ""
    files: Sequence[File] = ()
    data: Sequence[Any] = ()

    @classmethod
    def of(cls, value: object) -> "Message":
        """From ADK's content, or from any output of a node."""
        if value is None or isinstance(value, str):
            return cls(value or "")
        if isinstance(value, types.Content):
            return cls(text_of(value), inline_files(value))
        return cls(data=[to_jsonable_python(value)])


class ReceivedMessage(BaseModel):
    """The caller's message in its parts. The session has it only as it was written for a model."""

    text: str
    data: list[Any]
    file_names: list[str]
    digest: str

    @classmethod
    def of(cls, turn: Turn) -> Self:
        names, digest = [file.name for file in turn.files], _digest(user_message(turn))
        return cls(text=turn.text, data=list(turn.data), file_names=names, digest=digest)

    def became(self, content: types.Content | None) -> bool:
        return _digest(content) == self.digest

    async def message(self, turn: Turn) -> Message:
        if turn.resumes or turn.recovers:
            return Message(self.text, [await turn.file(n) for n in self.file_names], self.data)
        return Message(self.text, turn.files, self.data)


def _digest(content: types.Content | None) -> str:
    digest = hashlib.sha256(text_of(content).encode(errors="replace"))
    for file in inline_files(content):
        digest.update(file.content or b"")
    return digest.hexdigest()


def user_message(turn: Turn) -> types.Content:
    text = [_TEXT.model_copy(update={"text": turn.prompt})] if turn.prompt or not turn.media else []
    return _FROM_USER.model_copy(update={"parts": [*text, *map(part_of, turn.media)]})


def part_of(file: File) -> types.Part:
    if file.url:
        return types.Part.from_uri(file_uri=file.url, mime_type=file.media_type)
    blob = types.Blob(data=file.content, mime_type=file.media_type, display_name=file.name)
    return types.Part(inline_data=blob)


def text_of(content: types.Content | None) -> str:
    return "".join([part.text for part in _shown(content) if part.text])


def _shown(content: types.Content | None) -> list[types.Part]:
    return [part for part in (content and content.parts) or () if not part.thought]


def inline_files(content: types.Content | None) -> list[File]:
    """The files in a message, such as an image that the model drew."""
    return [
        file
        for part in _shown(content)
        if (blob := part.inline_data)
        and not _is_data(blob)
        and (file := file_of(part, _name_of(blob)))
    ]


def inline_data(content: types.Content | None) -> list[Any]:
    """The values of the data parts that a `RemoteA2aAgent` was sent."""
    return [
        json.loads(blob.data.removeprefix(_DATA_START).removesuffix(_DATA_END))
        for part in _shown(content)
        if (blob := part.inline_data) and blob.data and _is_data(blob)
    ]


def _is_data(blob: types.Blob) -> bool:
    return not blob.display_name and (blob.data or b"").startswith(_DATA_START)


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
