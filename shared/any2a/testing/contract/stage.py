"""What one test works with: a model, the agents that use it, and callers."""

import ssl
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import httpx

from any2a._serving import Server, serve
from any2a.client import RemoteAgent
from any2a.client.transport import background
from any2a.testing.contract.shop import Shop
from any2a.testing.contract.wire import PATIENCE, Wire
from any2a.testing.model import ScriptedModel
from any2a.testing.request import ModelRequest
from any2a.testing.script import Script
from any2a.testing.spec import AgentSpec


class Caller(Wire):
    """Reaches one served agent, through `RemoteAgent` with `ask`, or on the wire."""

    def __init__(
        self, http: httpx.Client, server: Server, cleanup: ExitStack, token: str | None = None
    ) -> None:
        super().__init__(http, server.url, token)
        self.server = server
        self.remote = RemoteAgent(server.url, token=token, timeout=PATIENCE)
        self.ask = self.remote.ask_sync
        self._cleanup = cleanup
        cleanup.callback(lambda: background.run_sync(self.remote.aclose()))

    def signed_in(self, token: str) -> "Caller":
        return Caller(self._http, self.server, self._cleanup, token)


class Stage:
    def __init__(
        self, build: Callable[[AgentSpec], object], cleanup: ExitStack, *, gaps: Mapping[str, str]
    ) -> None:
        self._build = build
        self._cleanup = cleanup
        # Only plain HTTP on loopback: loading certificates would cost more than most tests.
        no_roots = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        http = httpx.Client(timeout=PATIENCE, verify=no_roots, trust_env=False)
        self._http = cleanup.enter_context(http)
        self.gaps = gaps
        self.model = cleanup.enter_context(ScriptedModel())
        self.shop = Shop()

    @property
    def seen(self) -> ModelRequest:
        """The model's latest request."""
        return self.model.requests[-1]

    def build(self, **spec: Any) -> object:
        return self._build(AgentSpec(model_url=self.model.url, **spec))

    def serve(self, agent: object, **options: Any) -> Caller:
        server = self._cleanup.enter_context(serve(agent, **options))
        return Caller(self._http, server, self._cleanup)

    def start(self, script: Script, **spec: Any) -> Caller:
        """Serve an agent whose model follows `script`."""
        self.model.play(script)
        return self.serve(self.build(**spec))


def repeat_results(request: ModelRequest) -> str:
    """A step that answers with what the tools returned."""
    return " | ".join(request.results)
