"""Saving the files that an agent sends, under names that it cannot abuse."""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePath

from any2a.client.cleaning import one_line

_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
# File systems allow 255 bytes, and a number may be added.
_STEM_BYTES, _SUFFIX_BYTES = 200, 20


def save(name: str, content: bytes, folder: Path) -> Path:
    """Write a new file straight inside `folder`. Nothing is replaced, and no link is followed.

    A task's files come again with each reply after a pause, so one that is there is not copied.
    """
    safe = PurePath(_plain_name(name))
    stem, suffix = _cut(safe.stem, _STEM_BYTES), _cut(safe.suffix, _SUFFIX_BYTES)
    folder.mkdir(parents=True, exist_ok=True)
    numbers = count(2)
    path = folder / f"{stem}{suffix}"
    while True:
        try:
            with path.open("xb") as file:
                file.write(content)
        except FileExistsError:
            if _holds(path, content):
                return path
            path = folder / f"{stem}-{next(numbers)}{suffix}"
        else:
            return path


def _holds(path: Path, content: bytes) -> bool:
    with suppress(OSError):
        is_plain = path.is_file() and not path.is_symlink()
        return is_plain and path.stat().st_size == len(content) and path.read_bytes() == content
    return False


def _plain_name(name: str) -> str:
    last = re.split(r"[/\\]", one_line(name, 4096))[-1]
    plain = re.sub(r'[<>:"|?*]', "_", last).lstrip(".- ").rstrip(". ") or "file"
    return f"_{plain}" if _WINDOWS_DEVICE.fullmatch(plain) else plain


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")
