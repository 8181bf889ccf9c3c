"""What one test works with: a model, the agents that use it, and callers."""

import json
import ssl
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import certifi
import httpx

from any2a._serving import Server, serve
from any2a.client import RemoteAgent
from any2a.client.transport import background
from any2a.testing.contract.shop import Shop
from any2a.testing.contract.wire import PATIENCE, Wire, answer_of, state_of
from any2a.testing.model import ScriptedModel
from any2a.testing.request import ModelRequest
from any2a.testing.script import Call, Script, offered_name
from any2a.testing.spec import AgentSpec


class Caller(Wire):
    """Reaches one served agent, through `RemoteAgent` with `ask`, or on the wire."""

    def __init__(
        self, http: httpx.Client, url: str, cleanup: ExitStack, token: str | None = None
    ) -> None:
        super().__init__(http, url, token)
        self.url = url
        self.remote = RemoteAgent(url, token=token, timeout=PATIENCE)
        self.ask = self.remote.ask_sync
        self._cleanup = cleanup
        cleanup.callback(lambda: background.run_sync(self.remote.aclose()))

    def signed_in(self, token: str) -> "Caller":
        return Caller(self._http, self.url, self._cleanup, token)


class Owner(Caller):
    """A caller who can also stop the server."""

    def __init__(self, http: httpx.Client, server: Server, cleanup: ExitStack) -> None:
        super().__init__(http, server.url, cleanup)
        self.stop = server.stop


class Stage:
    def __init__(
        self,
        build: Callable[[AgentSpec], object],
        cleanup: ExitStack,
        *,
        gaps: Mapping[str, str],
        tool_errors: str,
    ) -> None:
        self._build = build
        self._cleanup = cleanup
        # Only plain HTTP on loopback: loading certificates would cost more than most tests.
        no_roots = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        http = httpx.Client(timeout=PATIENCE, verify=no_roots, trust_env=False)
        self._http = cleanup.enter_context(http)
        self.gaps = gaps
        self.tool_errors = tool_errors
        self.model = cleanup.enter_context(ScriptedModel())
        self.shop = Shop()

    @property
    def seen(self) -> ModelRequest:
        """The model's latest request."""
        return self.model.requests[-1]

    @property
    def state_after_tool_error(self) -> str:
        return "failed" if self.tool_errors == "fail" else "completed"

    def spec(self, **fields: Any) -> AgentSpec:
        return AgentSpec(model_url=self.model.url, **fields)

    def build(self, **spec: Any) -> object:
        return self._build(self.spec(**spec))

    def serve(self, agent: object, **options: Any) -> Owner:
        server = self._cleanup.enter_context(serve(agent, **options))
        return Owner(self._http, server, self._cleanup)

    def start(self, script: Script, **spec: Any) -> Owner:
        """Serve an agent whose model follows `script`."""
        self.model.play(script)
        return self.serve(self.build(**spec))

    def goes_on(self, agent: Caller, context: str, *, without: str | None = None) -> None:
        """Check that two more turns get their answers, since some faults show only in the second.

        `without` is text that the model must not be sent again.
        """
        for number in (1, 2):
            self.model.play([f"Answer {number}."])
            task = agent.send(f"Follow-up {number}.", contextId=context)
            assert not self.model.errors, "The model refused the stored history."
            assert (state_of(task), answer_of(task)) == ("completed", f"Answer {number}."), task
            assert self.seen.prompt.endswith(f"Follow-up {number}.")
            assert not without or without not in json.dumps(self.seen.body)


def write_one_root(folder: Path) -> Path:
    """A value for `SSL_CERT_FILE` that is quick to load.

    Each model client loads every root certificate, which costs more than most tests.
    """
    end = "-----END CERTIFICATE-----\n"
    path = folder / "root.pem"
    path.write_text(certifi.contents().partition(end)[0] + end)
    return path


def call_with_text(request: ModelRequest, tool: str, text: str) -> Call:
    """Call a tool that has one required argument, whatever its framework names that."""
    schema = request.tools[offered_name(tool, request)]
    [argument] = schema.get("required") or schema["properties"]
    return Call(tool, **{argument: text})


def calls_with_results(request: ModelRequest) -> list[tuple[str, str]]:
    """The arguments, as JSON, of the call that each tool result answers, and the result."""
    calls = [call for message in request.messages for call in message.get("tool_calls") or ()]
    arguments = {call["id"]: call["function"]["arguments"] for call in calls}
    ids = [message["tool_call_id"] for message in request.messages if message["role"] == "tool"]
    return [(arguments[id], text) for id, text in zip(ids, request.texts("tool"), strict=True)]


def repeat_results(request: ModelRequest) -> str:
    """A step that answers with what the tools returned."""
    return " | ".join(request.results)
