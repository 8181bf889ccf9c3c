"""What the commands print. Answers go to stdout, all else to stderr, and all of it cleaned."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from any2a.cli.exits import FAILED, NO_ANSWER
from any2a.client import RemoteAgentError
from any2a.client.cleaning import for_terminal


def show(text: str, *, nl: bool = True, err: bool = False, **style: Any) -> None:
    clean = for_terminal(text)
    click.echo(click.style(clean, **style) if style else clean, nl=nl, err=err)


def note(text: str, **style: Any) -> None:
    show(text, err=True, **(style or {"dim": True}))


def without_queries(text: str) -> str:
    """The query of a URL or a path may hold a key."""
    return re.sub(r"(/[^\s?/]*)\?[^\s'\"]*[^\s'\".,)]", r"\1", text)


def show_json(value: Any) -> None:
    """In ASCII, so that the text stays exact and still cannot drive a terminal."""
    click.echo(json.dumps(value, indent=2))


@contextmanager
def exit_on_remote_error() -> Iterator[None]:
    try:
        yield
    except RemoteAgentError as error:
        note(f"Error: {error}", fg="red")
        raise SystemExit(FAILED if error.state else NO_ANSWER) from error
