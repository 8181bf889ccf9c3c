"""The parts that are meant for the caller, read into a reply."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from a2a.types import Part

from any2a.adapter import Data, File
from any2a.client.messages.dialects import adk
from any2a.client.reply import Reply
from any2a.wire import TYPE_KEY
from any2a.wire.parts import read_parts, read_struct, read_value

BETWEEN_ARTIFACTS = "\n\n"


@dataclass(frozen=True)
class Content:
    text: str
    data: tuple[Data, ...]
    files: tuple[File, ...]


def is_for_the_caller(part: Part) -> bool:
    """False for the reasoning and tool traffic that ADK and fasta2a send among their answers."""
    marks = part.metadata.fields
    if not marks:
        return True
    is_thinking = "type" in marks and marks["type"].string_value == "thinking"
    return not (is_thinking or adk.is_tool_traffic(part) or adk.mark(part.metadata, "thought"))


def text_of(parts: Iterable[Part]) -> str:
    return "".join(part.text for part in parts if part.text and is_for_the_caller(part))


def read(parts: Iterable[Part], separator: str = "") -> Content:
    meant = list(filter(is_for_the_caller, parts))
    rest = read_parts((part for part in meant if not part.HasField("data")), separator=separator)
    data = tuple(_data(part) for part in meant if part.HasField("data"))
    return Content(rest.text, data, rest.files)


def _data(part: Part) -> Data:
    metadata = read_struct(part.metadata)
    # In 0.3 a data part has no media type, so extensions put theirs in the metadata.
    media_type = str(metadata.get("mimeType") or part.media_type or "application/json")
    return Data(read_value(part.data), media_type=media_type, metadata=metadata)


def fill(reply: Reply, contents: list[Content], otherwise: Iterable[Content] = ()) -> Reply:
    """Put `contents` in the reply. `otherwise` supplies text, data or files that they lack."""
    text = BETWEEN_ARTIFACTS.join(content.text for content in contents if content.text)
    data = tuple(part for content in contents for part in content.data)
    files = tuple(file for content in contents for file in content.files)
    spare = next((each for each in otherwise if each.text or each.data or each.files), None)
    if spare:
        text, data, files = text or spare.text, data or spare.data, files or spare.files
    reply = replace(reply, text=text, data_parts=data, files=files)
    if len(data) != 1:
        return replace(reply, data=[part.value for part in data] or None)
    name = data[0].metadata.get(TYPE_KEY)
    return replace(reply, data=data[0].value, data_type=name if isinstance(name, str) else None)
