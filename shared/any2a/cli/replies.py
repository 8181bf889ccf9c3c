"""Showing one reply: as it is written, and once it is whole."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import click

from any2a.adapter import Delta, File, Progress
from any2a.cli import downloads
from any2a.cli.terminal import note, show
from any2a.client import Reply, State
from any2a.client.cleaning import one_line


def follow(events: AsyncIterator[Delta | Progress | Reply], *, prints_text: bool) -> Reply:
    """Show progress, and if `prints_text`, the answer. Ctrl+C cancels the remote task.

    Streamed text is provisional, so only a terminal gets it: a pipe gets the answer alone.
    """
    streams = prints_text and sys.stdout.isatty()
    written: list[str] = []

    def end_line() -> str:
        text = "".join(written)
        written.clear()
        if text and not text.endswith("\n"):
            show("")
        return text

    async def read() -> Reply:
        async for event in events:
            if isinstance(event, Progress):
                end_line()
                note(_progress_line(event))
            elif isinstance(event, Delta) and streams:
                written.append(event.text)
                show(event.text, nl=False)
        assert isinstance(event, Reply)
        return event

    try:
        reply = asyncio.run(read())
    finally:
        streamed = end_line()
    if prints_text:
        show_answer(reply, streamed)
    return reply


def _progress_line(progress: Progress) -> str:
    """A remote agent's note stands further in for each hop, under its author's name."""
    author = f"{one_line(progress.agents[-1], 64)}: " if progress.agents else ""
    return f"{'  ' * len(progress.agents)}[{author}{one_line(progress.text, 2000)}]"


def show_answer(reply: Reply, streamed: str = "") -> None:
    if not reply.requests and reply.text.strip() != streamed.strip():
        show(reply.text.removesuffix("\n"))
    if reply.data is not None and not _spells(reply.text, reply.data):
        show(json.dumps(reply.data, indent=2, ensure_ascii=False))
    if reply.truncated:
        note("The answer was cut off: the model ran out of tokens.", fg="yellow")
    # A paused task's count is not yet whole.
    if (usage := reply.usage) and reply.state is State.COMPLETED:
        requests = f"{usage.requests:,} model request{'s' * (usage.requests != 1)}"
        note(f"Tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out ({requests}).")


def _spells(text: str, data: Any) -> bool:
    try:
        return bool(json.loads(text) == data)
    except (ValueError, RecursionError):
        return False


def keep(file: File, folder: Path) -> dict[str, str]:
    """Save a file that came as bytes, and say where it is. A URL is never fetched."""
    fields = {"name": file.name, "media_type": file.media_type}
    if file.content is None:
        note(f"{file.name} is at {file.url}")
        return {**fields, "url": file.url or ""}
    try:
        path = downloads.save(file.name, file.content, folder)
    except OSError as error:
        raise click.ClickException(
            f"Cannot save a file in {folder} ({error.strerror}). Choose another with --save-to."
        ) from error
    note(f"Saved {path}")
    return {**fields, "path": str(path)}
