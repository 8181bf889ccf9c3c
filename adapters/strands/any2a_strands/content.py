"""Files and text, as Strands' content blocks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import Any

from strands import Agent

from any2a.adapter import IMAGE_TYPES, File, Turn

_IMAGES = {kind: kind.removeprefix("image/") for kind in IMAGE_TYPES}
_PDF = {"application/pdf": "pdf"}
_OFFICE = {
    "application/msword": "doc",
    "application/vnd.ms-excel": "xls",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
}


def media_types(agent: Agent) -> Sequence[str]:
    """The files that its model class sends."""
    providers = {cls.__module__.rpartition(".")[2] for cls in type(agent.model).__mro__}
    if "bedrock" in providers:
        return [*_IMAGES, *_PDF, *_OFFICE]
    if providers & {"anthropic", "gemini", "openai", "openai_responses"}:
        return [*_IMAGES, *_PDF]
    return [*_IMAGES]


def blocks_of(turn: Turn) -> list[Any]:
    return [*([{"text": turn.prompt}] if turn.prompt else []), *map(_block, turn.media)]


def _block(file: File) -> dict[str, Any]:
    source = {"bytes": file.content}
    if kind := _IMAGES.get(file.media_type):
        return {"image": {"format": kind, "source": source}}
    # Bedrock takes only letters, digits, hyphens, brackets and single spaces in a name.
    name = re.sub(r"[^A-Za-z0-9()\[\]-]+", " ", PurePath(file.name).stem).strip() or "file"
    return {
        "document": {"format": (_PDF | _OFFICE)[file.media_type], "name": name, "source": source}
    }


def files_in(blocks: Iterable[Any], tool: str) -> Iterator[File]:
    for block in blocks:
        media = block.get("image") or block.get("document")
        if media and isinstance(content := media["source"].get("bytes"), bytes):
            name, suffix = media.get("name", tool), f".{media['format']}"
            yield File(name.removesuffix(suffix) + suffix, content)


def text_of(blocks: Iterable[Any]) -> str:
    return "".join(
        block.get("text") or text_of(block.get("citationsContent", {}).get("content", ()))
        for block in blocks
    )
