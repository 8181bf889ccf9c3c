"""Turns and files as LangChain's messages, and back. The LangGraph adapter uses this too."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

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


def files_in(blocks: Iterable[Any]) -> Iterator[File]:
    for block in blocks:
        if isinstance(block, Mapping) and block.get("type") in ("image", "audio", "video", "file"):
            media_type = block.get("mime_type") or ""
            name = block.get("filename") or block.get("extras", {}).get("filename")
            name = name or file_name(block["type"], media_type)
            if "base64" in block:
                yield File(name, b64decode(block["base64"]), media_type=media_type)
            elif "url" in block:
                yield File(name, url=block["url"], media_type=media_type)


def artifact_files(result: ToolMessage) -> Iterator[File]:
    return files_in(result.artifact if isinstance(result.artifact, list) else [result.artifact])


def is_blank(message: object) -> bool:
    """Whether this is a response that is empty or only reasoning, which providers refuse later."""
    if not isinstance(message, AIMessage) or message.text.strip():
        return False
    kinds = {block["type"] for block in message.content_blocks}
    return not (message.tool_calls or message.invalid_tool_calls or kinds - {"text", "reasoning"})
