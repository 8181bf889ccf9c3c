"""Arguments and options that need parsing, or that several commands take."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from any2a.cli.exits import BadInput

if TYPE_CHECKING:
    from a2a.types import AgentCard

    from any2a.adapter import File
    from any2a.client import RemoteAgent

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):\s*([ -~]*)", re.ASCII)


@dataclass(frozen=True)
class Connection:
    """How to reach an agent. The token is among the headers."""

    headers: dict[str, str] = field(repr=False)
    timeout: float

    @contextmanager
    def to(self, url: str) -> Iterator["RemoteAgent"]:
        import asyncio

        from any2a.client import RemoteAgent

        try:
            agent = RemoteAgent(url, headers=self.headers, timeout=self.timeout)
        except ValueError as error:
            raise BadInput(str(error)) from error
        try:
            yield agent
        finally:
            asyncio.run(agent.aclose())


def connection_options(*, timeout: float) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add --token, --header and --timeout, which the command gets as `connection`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @click.option("--token", envvar="A2A_CLIENT_TOKEN", show_envvar=True, help="Bearer token.")
        @click.option(
            "-H", "--header", metavar="'NAME: VALUE'", multiple=True, help="Such as an API key."
        )
        @click.option(
            "--timeout",
            type=float,
            default=timeout,
            metavar="SECONDS",
            help="How long to wait for each answer.",
        )
        @wraps(command)
        def connected(token: str | None, header: list[str], timeout: float, **others: Any) -> None:
            if not timeout > 0:
                raise click.BadParameter("it must be above 0.", param_hint="--timeout")
            command(connection=Connection(_headers(token, header), timeout), **others)

        return connected

    return decorate


def _headers(token: str | None, lines: list[str]) -> dict[str, str]:
    # The messages never repeat a value, which is likely a secret.
    headers = {}
    if token and token.strip():
        if not re.fullmatch(r"[!-~]+", token.strip()):
            raise click.BadParameter("it must be ASCII, with no spaces.", param_hint="--token")
        headers["authorization"] = f"Bearer {token.strip()}"
    for line in lines:
        if not (match := _HEADER.fullmatch(line.strip())):
            raise click.BadParameter("write it as 'Name: value', in ASCII.", param_hint="--header")
        headers[match[1].lower()] = match[2]
    return headers


# The parsers raise BadParameter, since for a ValueError earlier versions of click show the value,
# which may hold a secret, in place of the reason.


def url(text: str) -> str:
    shown = text.partition("?")[0]
    if "://" not in shown:
        raise click.BadParameter(f"{shown!r} has no scheme. Start it with http:// or https://.")
    try:
        parts = urlsplit(text)
        port = parts.port
    except ValueError as error:
        raise click.BadParameter("its host or port cannot be read.") from error
    if parts.username or parts.password:
        raise click.BadParameter("it holds a password. Pass credentials with --token or --header.")
    if parts.scheme not in ("http", "https") or not parts.hostname or port == 0:
        raise click.BadParameter(f"{shown!r} is not an address such as http://127.0.0.1:8000.")
    return text


def attachment(text: str) -> "File":
    """Read `PATH`, or `PATH;type=MEDIA_TYPE` as curl writes it."""
    from any2a.adapter import File

    name, _, media_type = text.partition(";type=")
    path = Path(name).expanduser()
    try:
        return File(path.name, path.read_bytes(), media_type=media_type)
    except OSError as error:
        raise click.BadParameter(f"cannot read {name!r} ({error.strerror}).") from error


def public_key(text: str) -> Callable[["AgentCard"], bool]:
    """Read a PEM file. Gives the test of whether its owner signed a card."""
    from any2a.client.transport.signatures import signature_check

    try:
        return signature_check(Path(text).expanduser().read_bytes())
    except OSError as error:
        raise click.BadParameter(f"cannot read the file ({error.strerror}).") from error
    except ValueError as error:
        raise click.BadParameter(
            "the file holds no RSA, EC or Ed25519 public key as PEM."
        ) from error
    except ModuleNotFoundError as error:
        raise click.BadParameter(str(error)) from error


def json_value(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"it is not JSON ({error}).") from error


def json_object(text: str) -> dict[str, Any]:
    value = json_value(text)
    if not isinstance(value, dict):
        raise click.BadParameter('it must be a JSON object, such as {"name": "value"}.')
    return value
