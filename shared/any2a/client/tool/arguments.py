"""What a model may pass to a remote tool, and the message that it makes."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from a2a.types import AgentCard

from any2a.adapter import Data, File
from any2a.adapter.files import is_text, matches
from any2a.adapter.turn import running_workspace
from any2a.client.cleaning import one_line
from any2a.client.errors import RemoteAgentError


@dataclass(frozen=True)
class Outgoing:
    """A message to send."""

    text: str
    files: Sequence[File] = ()
    data: Sequence[Data] = ()


def schema(*, for_directory: bool) -> dict[str, Any]:
    """No union, null or open object: each is refused by Gemini or by a provider's strict mode."""
    about = {"message": "What to ask or tell the agent. It sees nothing else of this chat."}
    if for_directory:
        about = {"agent": "The agent's name, or a few words for the skill needed.", **about}
    required = {key: {"type": "string", "description": text} for key, text in about.items()}
    optional = {
        "files": {
            "type": "array",
            "items": {"type": "string"},
            "description": "The names of files in this chat to send along, if any.",
        },
        "data": {
            "type": "string",
            "description": "Structured data to send along, if any, as JSON.",
        },
    }
    return {"type": "object", "properties": required | optional, "required": list(required)}


async def read_arguments(message: Any, files: Any, data: Any) -> Outgoing:
    """A model may pass anything. Raises `RemoteAgentError`, worded for it."""
    if not isinstance(message, str) or not message.strip():
        raise RemoteAgentError("The message must be text, and not empty.")
    names = [files] if files and isinstance(files, str) else files or []
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise RemoteAgentError("files must be a list of file names.")
    return Outgoing(message, [await _file(name) for name in dict.fromkeys(names)], _data(data))


async def _file(name: str) -> File:
    workspace = running_workspace()
    if workspace is None:
        raise RemoteAgentError("Nothing was sent. No files can be sent from here: leave files out.")
    try:
        return await asyncio.wrap_future(workspace.shelf.get(name))
    except LookupError as error:
        raise RemoteAgentError(f"Nothing was sent. {one_line(str(error), 8000)}") from error


def _data(data: Any) -> list[Data]:
    if isinstance(data, str):
        try:
            data = json.loads(data.strip() or "null")
        except (ValueError, RecursionError) as error:
            raise RemoteAgentError(f"Nothing was sent, as data is not JSON: {error}.") from error
    # A model that must fill every argument writes one of these for none.
    return [] if data in (None, {}, []) else [Data(data)]


def check_types(files: Sequence[File], card: AgentCard) -> None:
    """Many agents drop a file that they cannot read, and answer as if it had not been sent."""
    modes = [*card.default_input_modes, *(m for skill in card.skills for m in skill.input_modes)]
    # Cards also name modes by a word, such as "text" or "file".
    patterns = [m if "/" in m else "*/*" if m == "file" else f"{m}/*" for m in modes]
    for file in files:
        is_taken = matches(file.media_type, patterns) or (
            is_text(file) and matches("text/plain", patterns)
        )
        if modes and file.url is None and not is_taken:
            raise FileRefusedError(
                f"Nothing was sent. The agent does not take {one_line(file.name, 200)!r} "
                f"({one_line(file.media_type, 100)}). It takes: {one_line(', '.join(modes), 500)}."
            )


class FileRefusedError(RemoteAgentError):
    """The agent's card does not list a file's type."""
