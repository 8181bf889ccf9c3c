"""A turn as a message for the agent, and its text and content as an answer and files."""

from pathlib import PurePath
from typing import Any

from pydantic import AnyUrl, BaseModel
from semantic_kernel.connectors.ai import PromptExecutionSettings
from semantic_kernel.contents import AuthorRole, ChatMessageContent, ImageContent
from semantic_kernel.contents.binary_content import BinaryContent

from any2a.adapter import Answer, File, Turn, file_name, json_answer


def user_message(turn: Turn) -> ChatMessageContent:
    images: list[Any] = [_image(file) for file in turn.media]
    return ChatMessageContent(role=AuthorRole.USER, content=turn.prompt, items=images)


def _image(file: File) -> ImageContent:
    if file.url is None:
        return ImageContent(data=file.content, data_format="base64", mime_type=file.media_type)
    # ImageContent would look for anything else on this machine's disk.
    return ImageContent(uri=str(AnyUrl(file.url)))


def without_files(result: object, tool: str, turn: Turn) -> object:
    """A function's result for the model. Its files go to the caller."""
    if isinstance(result, list | tuple) and any(isinstance(i, BinaryContent) for i in result):
        return [without_files(item, tool, turn) for item in result]
    if not isinstance(result, BinaryContent):
        return result
    name = PurePath(str(result.uri or "")).name or file_name(tool, result.mime_type)
    if result.can_read:
        turn.attach(File(name, bytes(result.data), media_type=result.mime_type))
    else:
        turn.attach(File(name, url=str(result.uri)))
    return f"The file {name} goes to the user with your answer."


def json_format(settings: PromptExecutionSettings) -> object:
    """What the settings ask JSON to look like: a class, or anything true. `None` for text."""
    match getattr(settings, "response_format", None) or getattr(settings, "response_schema", None):
        case None | {"type": "text"}:
            return getattr(settings, "response_mime_type", None) == "application/json" or None
        case wanted:
            return wanted


def answer_of(text: str, wanted: object) -> Answer:
    is_model = isinstance(wanted, type) and issubclass(wanted, BaseModel)
    return json_answer(text, wanted if is_model else None) if wanted else Answer(text)
