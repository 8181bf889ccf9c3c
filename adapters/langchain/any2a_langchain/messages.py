"""Turns and files as LangChain's messages, and back. The LangGraph adapter uses this too."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool
from pydantic_core import to_json

from any2a.adapter import File, Turn, file_name

MEDIA_TYPES = ("image/*", "application/pdf")
"""With no `url_types`, as some of LangChain's model classes download a URL themselves."""

LINK = "any2a_link"
"""The key of a remote conversation's link, wherever it is kept out of a model's sight."""


def human_message(turn: Turn, id: str | None = None) -> HumanMessage:
    return HumanMessage(content_of(turn.prompt, turn.media), id=id)


def content_of(text: str, files: Sequence[File]) -> str | list[Any]:
    blocks = [{"type": "text", "text": text}] if text else []
    return [*blocks, *map(_block_of, files)] if files else text


def _block_of(file: File) -> dict[str, Any]:
    kind = file.media_type.partition("/")[0]
    source = {"url": file.url} if file.url else {"base64": b64encode(file.content or b"").decode()}
    return {
        "type": kind if kind in ("image", "audio", "video") else "file",
        **source,
        "mime_type": file.media_type,
        "extras": {"filename": file.name},
    }


def _files_in(blocks: Iterable[Any]) -> Iterator[File]:
    for block in blocks:
        if isinstance(block, Mapping) and block.get("type") in ("image", "audio", "video", "file"):
            media_type = block.get("mime_type") or ""
            name = block.get("filename") or block.get("extras", {}).get("filename")
            name = name or file_name(block["type"], media_type)
            if "base64" in block:
                yield File(name, b64decode(block["base64"]), media_type=media_type)
            elif "url" in block:
                yield File(name, url=block["url"], media_type=media_type)


def message_files(message: BaseMessage) -> list[File]:
    return [] if isinstance(message.content, str) else list(_files_in(message.content_blocks))


def artifact_files(result: ToolMessage) -> Iterator[File]:
    return _files_in(result.artifact if isinstance(result.artifact, list) else [result.artifact])


def is_blank(message: object) -> bool:
    """Whether this is a response that is empty or only reasoning, which providers refuse later."""
    if not isinstance(message, AIMessage) or message.text.strip():
        return False
    kinds = {block["type"] for block in message.content_blocks}
    return not (message.tool_calls or message.invalid_tool_calls or kinds - {"text", "reasoning"})


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value, fallback=str).decode()


def answers_as_input(turn: Turn) -> Turn:
    """What the caller said to a request of `to_answer`'s, as a message of its own."""
    answers = turn.answers.values()
    words = (("yes" if each else "no") if isinstance(each, bool) else each for each in answers)
    text = "\n".join(map(as_text, words))
    data = [each for each in answers if not isinstance(each, str | bool)]
    return replace(turn, text=text, prompt=text, data=data, resumes=False)


def converted_arguments(tool: BaseTool, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """As the tool will get them: converted, and without those that it does not take."""
    schemas: list[Any] = [tool.args_schema, tool.tool_call_schema]
    for schema in schemas:
        # A JSON schema converts nothing, and a call that does not fit will not run.
        with suppress(Exception):
            converted = schema.model_validate(arguments)
            return dict(converted.model_dump(mode="json", exclude_unset=True, by_alias=True))
    return arguments
