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
    card: CardEdit | None = None,
    store: str | None = None,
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
        card: Edits the card last, in place or by returning another.
        store: `sqlite:///file` or `postgresql://...`. By default, bounded memory.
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
    limits = limits or Limits()
    service = Service(
        adapter_for(agent),
        store=store_at(store, limits),
        limits=limits,
        release_links=_release_links,
        name=name,
        description=description,
        hidden_tools=_names(hide_tools),
        destinations=Destinations(webhooks) if webhooks else None,
        debug=debug,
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
    limits = Limits()
    service = Service(
        adapter_for(agent),
        store=store_at(None, limits),
        limits=limits,
        release_links=_release_links,
        hidden_tools=_names(hide_tools),
        debug=debug,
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


def _names(names: Sequence[str]) -> frozenset[str]:
    return frozenset([names] if isinstance(names, str) else names)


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
