"""`any2a check`: why a peer can or cannot use an agent, whoever wrote it."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterator

import httpx
from a2a.client.card_resolver import parse_agent_card
from a2a.types import AgentCard
from a2a.utils.errors import InvalidParamsError
from a2a.utils.proto_utils import validate_proto_required_fields
from google.protobuf.json_format import ParseError

from any2a.cli.addresses import check_address
from any2a.cli.arguments import Connection
from any2a.cli.exits import BadInput
from any2a.cli.findings import Finding, error, ok, warning
from any2a.cli.probing import first_line, http_client, origin
from any2a.cli.trial import Trial, run_trial
from any2a.client.transport.addresses import Address
from any2a.client.transport.connections import MAX_CARD_BYTES

_CARD_PATH = "/.well-known/agent-card.json"
_OLD_CARD_PATH = "/.well-known/agent.json"
_MOST_ADDRESSES = 32


class _NoCard(Exception):
    """Its arguments are a finding's text and cure."""


async def examine(
    url: str,
    connection: Connection,
    is_signed: Callable[[AgentCard], bool] | None,
    trial: Trial | None,
) -> AsyncIterator[Finding]:
    try:
        home = Address.parse(url)
    except ValueError as problem:
        raise BadInput(str(problem)) from problem
    try:
        response, card = await _find_card(home, connection)
    except _NoCard as problem:
        yield error(*problem.args)
        return
    yield ok(f"The card of {card.name!r} is at {response.url}.")
    if response.url.path.endswith(_OLD_CARD_PATH):
        yield warning("That is the old place for a card.", f"Serve it at {_CARD_PATH}.")
    for finding in _check_card(card):
        yield finding
    if is_signed or card.signatures:
        yield _check_signature(card, is_signed)

    interfaces = [interface for interface in card.supported_interfaces if interface.url]
    if len(interfaces) > _MOST_ADDRESSES:
        yield warning(f"Only the first {_MOST_ADDRESSES} addresses were tried.", "List fewer.")
    checks = [check_address(each, card, url, connection) for each in interfaces[:_MOST_ADDRESSES]]
    for findings in await asyncio.gather(*checks):
        for finding in findings:
            yield finding
    for finding in await run_trial(url, connection, trial) if trial else ():
        yield finding


async def _find_card(home: Address, connection: Connection) -> tuple[httpx.Response, AgentCard]:
    url = home.url
    places = [url] if url.endswith(".json") else [url + _CARD_PATH, url + _OLD_CARD_PATH]
    if url not in (home.origin, *places):
        places.append(url)  # Platforms serve cards at paths of their own.
    problems: list[_NoCard] = []

    async def sign(request: httpx.Request) -> None:
        # httpx carries custom headers along a redirect, wherever it leads.
        for name in connection.headers:
            request.headers.pop(name, None)
        if origin(str(request.url)) == origin(url):
            request.headers.update(connection.headers)

    hooks = {"request": [sign]}
    async with http_client(url, follow_redirects=True, event_hooks=hooks) as http:
        for place in places:
            try:
                async with (
                    asyncio.timeout(connection.timeout),
                    http.stream("GET", home.with_query(httpx.URL(place))) as response,
                ):
                    if response.status_code != 404:
                        return response, await _read_card(response)
            except _NoCard as problem:
                if response.is_success and place != url:
                    raise
                problems.append(problem)
            except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as cause:
                raise _NoCard(
                    f"Cannot fetch {place} ({first_line(cause)}).",
                    "Check the scheme, host and port, and that the agent runs. For another machine"
                    " or a container, it must listen beyond loopback (any2a serve --host 0.0.0.0).",
                ) from cause
    if problems:
        raise problems[0]
    raise _NoCard(
        f"There is no card at {places[0]} (HTTP 404).",
        "Give the agent's base address, with the path that it is mounted under.",
    )


async def _read_card(response: httpx.Response) -> AgentCard:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_CARD_BYTES:
            raise _NoCard(f"The card is over {MAX_CARD_BYTES:,} bytes.", "Make it smaller.")
    if not response.is_success:
        raise _NoCard(
            f"{response.url} answers HTTP {response.status_code}: "
            + body[:300].decode(errors="replace"),
            "Make the card public, or pass a valid --token or --header."
            if response.status_code in (401, 403)
            else "See the log of the agent, and of any proxy before it.",
        )
    try:
        return parse_agent_card(json.loads(body))
    except (ValueError, RecursionError, ParseError) as cause:
        raise _NoCard(
            f"{response.url} is not an agent card ({first_line(cause)}).",
            "Serve an A2A AgentCard there, as JSON. A proxy or another app may be answering.",
        ) from cause


def _check_card(card: AgentCard) -> Iterator[Finding]:
    try:
        validate_proto_required_fields(card)
    except InvalidParamsError as invalid:
        fields = [problem["field"] for problem in (invalid.data or {})["errors"]]
        # Clients cannot do without an address, and most of them can without the rest.
        vital = any(field == "supported_interfaces" or field.endswith(".url") for field in fields)
        yield (error if vital else warning)(
            f"The card lacks {', '.join(fields)}.", "Fill in each: the specification requires it."
        )
    else:
        yield ok("The card has every required field.")
    required = {name for requirement in card.security_requirements for name in requirement.schemes}
    for name in sorted(required - set(card.security_schemes)):
        yield error(f"The card requires {name!r}, an unknown scheme.", "Add it to securitySchemes.")
    ids = [skill.id for skill in card.skills]
    if len(set(ids)) < len(ids):
        yield warning("Two skills have the same id.", "Give each its own.")


def _check_signature(card: AgentCard, is_signed: Callable[[AgentCard], bool] | None) -> Finding:
    if is_signed is None:
        return ok("The card is signed. Pass --verify-key to check by whom.")
    if is_signed(card):
        return ok("The card is signed with that key.")
    if not card.signatures:
        return error("The card is not signed.", "Sign it (in any2a: signing_key= and url=).")
    return error(
        "The card was not signed with that key, or has changed since.",
        "Check the key with the agent's owner, and that no proxy rewrites the card.",
    )
