"""A turn as a message for the agent, and its text and content as an answer and files."""

import json
from mimetypes import guess_extension
from pathlib import PurePath
from typing import Any

from pydantic import AnyUrl, BaseModel
from semantic_kernel.connectors.ai import PromptExecutionSettings
from semantic_kernel.contents import AuthorRole, ChatMessageContent, ImageContent
from semantic_kernel.contents.binary_content import BinaryContent

from any2a.adapter import Answer, File, Turn

# Other files go out as parts of type "binary", which chat models refuse.
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def user_message(turn: Turn) -> ChatMessageContent:
    images: list[Any] = [_image(file) for file in turn.media]
    return ChatMessageContent(role=AuthorRole.USER, content=turn.prompt, items=images)


def _image(file: File) -> ImageContent:
    if file.url is None:
        mime_type = file.media_type.partition(";")[0].strip().lower()
        return ImageContent(data=file.content, data_format="base64", mime_type=mime_type)
    # ImageContent would look for anything else on this machine's disk.
    return ImageContent(uri=str(AnyUrl(file.url)))


def file_of(content: BinaryContent, tool: str) -> File:
    name = PurePath(str(content.uri or "")).name
    name = name or tool + (guess_extension(content.mime_type) or "")
    if content.can_read:
        return File(name, bytes(content.data), media_type=content.mime_type)
    return File(name, url=str(content.uri))


def answer_of(text: str, settings: PromptExecutionSettings) -> Answer:
    match getattr(settings, "response_format", None):
        case type() as model if issubclass(model, BaseModel):
            return Answer(data=model.model_validate_json(text))
        case type() | {"type": "json_object" | "json_schema"}:
            return Answer(data=json.loads(text))
    return Answer(text)
