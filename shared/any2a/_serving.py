"""The entry points for serving, where the server meets the client."""

from collections.abc import Sequence
from typing import Any, Literal
from urllib.parse import urlsplit

from starlette.applications import Starlette

from any2a._limits import Limits
from any2a.adapter import needs_extra
from any2a.adapter.lookup import adapter_for
from any2a.auth.scheme import Scheme
from any2a.server.app import AgentApp
from any2a.server.bindings.access import Access
from any2a.server.card import CardEdit, Cards
from any2a.server.executor import Executor
from any2a.server.hosting import Server
from any2a.server.options import Options
from any2a.server.service import Service
from any2a.server.webhooks.destinations import Destinations
from any2a.store import store_at

__all__ = ["Server", "serve", "to_a2a", "to_executor"]


def to_a2a(
    agent: object,
    *,
    name: str | None = None,
    description: str | None = None,
    version: str = "1.0.0",
    url: str | None = None,
    hide_tools: Sequence[str] = (),
    tool_files: Sequence[str] = (),
    stream: bool = True,
    usage: bool = False,
    card: CardEdit | None = None,
    store: str | None = None,
    durable: bool = False,
    auth: Scheme | Sequence[Scheme] | None = None,
    limits: Limits | None = None,
    webhooks: Sequence[str] | Literal["public"] | None = None,
    signing_key: str | bytes | None = None,
    extended_card: CardEdit | None = None,
    grpc_port: int | None = None,
    grpc_host: str = "127.0.0.1",
    playground: bool = True,
    debug: bool = False,
) -> Starlette:
    """An ASGI app that serves `agent` over A2A. Run it with uvicorn, or mount it at any path.

    Args:
        agent: A framework's agent, an `Adapter`, or a function of the text or the `Turn`.
        name: Replaces the agent's own. It is also the agent's key in the store.
        description: Replaces the agent's own.
        version: The agent's version, for the card.
        url: The public address. By default, the address that each request came to.
        hide_tools: Tools to keep off the card and out of progress. The agent can still use them.
        tool_files: Media types to take for tools and remote agents, though the model cannot read
            them, as in `["*/*"]`. The model is told the files' names.
        stream: Send the answer's text as it is written. Progress is sent either way.
        usage: Tell callers how many tokens a task has cost.
        card: Edits the card last, in place or by returning another.
        store: `sqlite:///file` or `postgresql://...`. By default, bounded memory.
        durable: Let another process go on with a turn whose own stops or dies. Needs `store`.
        auth: From `any2a.auth`. By default, `A2A_TOKEN` is required if it is set.
        limits: Sizes, times and counts.
        webhooks: The hosts that push notifications may go to, or `"public"`.
        signing_key: A private key, as PEM, to sign the card with. Needs `url`.
        extended_card: Edits the card further, for callers who have signed in.
        grpc_port: Serve gRPC too, on this port, while the app's lifespan runs.
        grpc_host: The interface for gRPC.
        playground: Show a chat page to browsers.
        debug: Show callers the text of exceptions.
    """
    if limits is not None and not isinstance(limits, Limits):
        raise TypeError("limits= takes any2a.Limits(...).")
    if durable and store is None:
        raise ValueError(
            "durable=True needs a database for the next process to read. "
            "Pass store='sqlite:///agents.db' or a PostgreSQL URL."
        )
    limits = limits or Limits()
    options = Options(
        name=name,
        description=description,
        hidden_tools=frozenset(_several(hide_tools)),
        limits=limits,
        stream=stream,
        tool_files=_media_types(tool_files),
        usage=usage,
        durable=durable,
        debug=debug,
    )
    service = Service(
        adapter_for(agent),
        store=store_at(store, limits),
        options=options,
        release_links=_release_links,
        destinations=Destinations(webhooks) if webhooks else None,
    )
    access = Access(auth, limits.requests_per_minute)
    sign = None
    if signing_key is not None:
        if url is None:
            raise ValueError("A signed card needs a fixed address. Pass url= with signing_key=.")
        with needs_extra("jwt"):
            from any2a.server.signing import card_signer
        sign = card_signer(signing_key)
    if grpc_port is not None and not 0 < grpc_port < 2**16:
        raise ValueError("grpc_port= must be from 1 to 65535, as the card has to name it.")
    if grpc_port and extended_card and url is None:
        raise ValueError("A gRPC request does not tell the extended card its address. Pass url=.")
    cards = Cards(
        options=options,
        remembers_messages=service.shares_store,
        url=None if url is None else _base_url(url),
        version=version,
        schemes=access.schemes,
        webhooks=bool(webhooks),
        grpc_port=grpc_port,
        edit=card,
        extend=extended_card,
        sign=sign,
    )
    return AgentApp(service, access, cards, grpc_host=grpc_host, playground=playground)


def to_executor(agent: object, *, hide_tools: Sequence[str] = (), debug: bool = False) -> Executor:
    """An a2a-sdk `AgentExecutor` that runs `agent`, for a server built by hand.

    It gives memory (in this process), ordering, answers, approvals and hidden failures.
    Deduplication, task ownership, limits and recovery need `to_a2a`.
    """
    options = Options(hidden_tools=frozenset(_several(hide_tools)), debug=debug)
    service = Service(
        adapter_for(agent),
        store=store_at(None, options.limits),
        options=options,
        release_links=_release_links,
    )
    return Executor(service)


def serve(agent: object, *, host: str = "127.0.0.1", port: int = 0, **options: Any) -> Server:
    """Serve `agent` from a background thread, by default on a free port.

    Returns once it answers. Use the result in a `with` block, or call its `stop`. `options` are
    those of `to_a2a`; `agent` may also be an app that `to_a2a` made.
    """
    if isinstance(agent, AgentApp) and options:
        raise TypeError(f"This app is already made. Pass {', '.join(options)} to to_a2a() instead.")
    app = agent if isinstance(agent, AgentApp) else to_a2a(agent, **options)
    assert isinstance(app, AgentApp)
    return Server(app, host, port)


def _several(given: Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _media_types(tool_files: Sequence[str]) -> list[str]:
    types = _several(tool_files)
    if wrong := [each for each in types if not isinstance(each, str) or "/" not in each]:
        raise ValueError(
            f"tool_files= takes media types, such as 'application/pdf' or '*/*', not {wrong[0]!r}."
        )
    return types


def _base_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("url= must be a whole address, as in 'https://agents.example.com/stock'.")
    if parts.query or parts.fragment or parts.username:
        raise ValueError("url= goes on the public card, and takes no password, query or fragment.")
    return url.rstrip("/")


async def _release_links(links: dict[str, str], *, approvals_only: bool) -> None:
    # An agent that calls no other never loads the client.
    from any2a.client import release_links

    await release_links(links, approvals_only=approvals_only)
