"""What a conversation holds for its agent: the state, the files and the links."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from any2a.adapter import File
from any2a.store import StoredFile, Transaction

MOST_FILES = 1000


class Contents(NamedTuple):
    """A conversation as a turn finds it."""

    state: bytes | None
    state_format: str | None
    links: Mapping[str, str]
    files: Sequence[StoredFile]


class Changes(NamedTuple):
    """What a turn has made of its conversation."""

    state: bytes | None
    """`None` if it stays as it is."""
    state_format: str
    links: Mapping[str, str]
    new_files: Sequence[File]


def load(change: Transaction, reserve: Callable[[int], None]) -> Contents:
    """`reserve` is told the state's size first, and may refuse it."""
    conversation = change.conversation
    reserve(conversation.state_bytes)
    return Contents(
        state=None if conversation.state_format is None else change.read_state(),
        state_format=conversation.state_format,
        links=dict(conversation.links),
        files=conversation.files,
    )


def keep(change: Transaction, changes: Changes) -> None:
    conversation = change.conversation
    conversation.links = dict(changes.links)
    if changes.state is not None:
        change.new_state, conversation.state_bytes = changes.state, len(changes.state)
        conversation.state_format = changes.state_format
    if changes.new_files or conversation.files:
        names = {file.name for file in changes.new_files}
        files = [file for file in conversation.files if file.name not in names]
        files += [put_file(change, file) for file in changes.new_files]
        conversation.files = _newest(files, change.most_bytes - conversation.state_bytes)


def _newest(files: Sequence[StoredFile], room: int) -> list[StoredFile]:
    kept = []
    for file in reversed(files[-MOST_FILES:]):
        if file.size <= room:
            kept.append(file)
            room -= file.size
    return kept[::-1]


def put_file(change: Transaction, file: File) -> StoredFile:
    data = (file.content or b"") if file.url is None else file.url.encode(errors="replace")
    is_url = file.url is not None
    return StoredFile(file.name, file.media_type, is_url, change.put_blob(data), len(data))


def as_file(file: StoredFile, data: bytes) -> File:
    if file.is_url:
        return File(file.name, url=data.decode(), media_type=file.media_type)
    return File(file.name, data, media_type=file.media_type)


def replace_links(change: Transaction, old: dict[str, str], new: dict[str, str]) -> None:
    if change.conversation.links == old:
        change.conversation.links = new
