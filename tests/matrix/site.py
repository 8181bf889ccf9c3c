"""Builds and serves one framework's agents, in whichever process can import it.

All that goes in and out is plain data, so a `Proxy` can stand in for a `Site`.
"""

import asyncio
from contextlib import ExitStack
from importlib import import_module

from any2a import Directory, RemoteAgent, serve
from any2a.testing import AgentSpec
from any2a.testing.contract.identity import forward_token
from any2a.testing.contract.shop import Shop
from any2a.testing.contract.wire import PATIENCE
from tests.matrix.plan import has


class Site:
    def __init__(self, name):
        self._name = name
        self._framework = import_module(f"tests.frameworks.{name}")
        self._shop = Shop()
        self._servers = ExitStack()

    def serve_clerk(self, model_url):
        shop = self._shop
        spec = AgentSpec(
            model_url=model_url,
            tools=[shop.check_stock, shop.balance, shop.book_file],
            gated_tools=[shop.place_order] if has(self._name, "approvals") else [],
            asks=has(self._name, "questions"),
        )
        return self._serve(self._framework.build(spec))

    def serve_desk(self, model_url, remote, *, called="front_desk"):
        """`remote` is an agent's URL, or a list of them for a `Directory`."""
        return self._serve(self._desk(model_url, remote, called))

    def run_desk_natively(self, model_url, remote, conversations, decide=None):
        """One agent's answers in each of several conversations, which are lists of texts."""

        async def run():
            agent = self._desk(model_url, remote, "front_desk")
            return [await self._framework.run_natively(agent, t, decide) for t in conversations]

        return asyncio.run(run())

    def read_shop(self, name):
        return getattr(self._shop, name)

    def sign_in(self):
        self._shop.signed_in = True

    def reset(self):
        self._shop.reset()

    def close(self):
        self._servers.close()

    def _desk(self, model_url, remote, called):
        if isinstance(remote, list):
            remote = Directory(remote, timeout=PATIENCE)
        else:
            remote = RemoteAgent(remote, token=forward_token)
        return self._framework.build(AgentSpec(model_url=model_url, name=called, remotes=[remote]))

    def _serve(self, agent):
        return self._servers.enter_context(serve(agent, usage=True, tool_files=["*/*"])).url
