"""A caller's message, written out for a model."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os.path import splitext

from a2a.utils.errors import ContentTypeNotSupportedError

from any2a.adapter import File, Profile
from any2a.adapter.files import for_model, is_text, matches, read_text
from any2a.wire import QUOTED_CARDS
from any2a.wire.parts import Content

_LONGEST_NAME = 255


def with_distinct_names(files: Iterable[File]) -> list[File]:
    """A model picks files by name, and many clients call every one `file`."""
    named: dict[str, File] = {}
    for position, file in enumerate(files, 1):
        name = file.name[-_LONGEST_NAME:]
        while name in named:
            stem, suffix = splitext(name)
            name = f"{stem} ({position}){suffix}"
        named[name] = file if name == file.name else replace(file, name=name)
    return list(named.values())


def write_out(
    content: Content, files: Sequence[File], profile: Profile, tool_files: Sequence[str]
) -> tuple[str, list[File]]:
    """The prompt, and the files that go to the model beside it."""
    sections = [content.text, *(json.dumps(data, ensure_ascii=False) for data in content.data)]
    media = []
    for file in files:
        for_tools = matches(file.media_type, tool_files)
        if file.url is None and is_text(file):
            try:
                sections.append(f"File {file.name!r}:\n{read_text(file)}")
                continue
            except ValueError as error:
                # A model would fail on these bytes. Code that takes any file may not.
                if not (for_tools or "*/*" in profile.media_types):
                    raise ContentTypeNotSupportedError(str(error)) from error
                readable = "*/*" in profile.media_types
        else:
            takes = profile.media_types if file.url is None else _url_types(file.url, profile)
            readable = matches(file.media_type, takes)
        if readable:
            media.append(for_model(file))
            if tool_files or _calls_other_agents(profile):
                sections.append(f"File {file.name!r} is attached.")
        elif file.url is not None:
            sections.append(f"File {file.name!r} is at {file.url}")
        elif for_tools:
            sections.append(
                f"File {file.name!r} ({len(file.content or b'')} bytes) is attached. "
                "You cannot read it, but can pass its name to a tool."
            )
        else:
            kinds = ", ".join(["text", "data", "text files", *profile.media_types, *tool_files])
            raise ContentTypeNotSupportedError(
                f"This agent cannot take {file.name!r} ({file.media_type!r}). It takes: {kinds}. "
                "If the file is one of those, send it with that media type, such as text/plain. "
                "The agent's owner can let other types in for its tools, with tool_files=."
            )
    return "\n\n".join(filter(None, sections)), media


def _calls_other_agents(profile: Profile) -> bool:
    return any(QUOTED_CARDS in (tool.description or "") for tool in profile.tools)


def _url_types(url: str, profile: Profile) -> Sequence[str]:
    """A model class may read a path or a `file:` URL from this machine, so those stay text."""
    return profile.url_types if url.lower().startswith(("https://", "http://")) else ()
