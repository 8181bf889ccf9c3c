"""Running the app with uvicorn, in the foreground or in a thread."""

import asyncio
import math
import socket
import threading
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from typing import Any, Self

import uvicorn
from starlette.types import ASGIApp
from uvicorn.lifespan.on import LifespanOn

from any2a.server.app import AgentApp
from any2a.server.hosting.mounts import SideBySide, agents_in
from any2a.server.shutdown import hang_up_on_stragglers
from any2a.wire.hosts import own_authority

IDLE_SECONDS = 620
"""Longer than load balancers keep an idle connection: most for 60 s, and some for 600. If the
server closed it first, they could send a request down it at that moment, and answer 502."""
_STOP_SECONDS = 1
_SETTLE_SECONDS = 0.002
_THREADS = 1000


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise OSError(
            f"Cannot listen on {host}:{port}: {reason}. Choose another port or host, or stop "
            "what is using it."
        ) from error
    # asyncio sets this only on sockets that it made; without it each reply can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Lifespan(LifespanOn):
    """The app's own lifespan, and inside it those of its agents, which Starlette does not run.

    An agent that cannot start raises its error, where uvicorn would log a traceback and exit.
    """

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.agents: list[AgentApp] = []
        self._entered = AsyncExitStack()

    async def startup(self) -> None:
        app = self.config.app
        async with AsyncExitStack() as entered:
            if not isinstance(app, AgentApp):
                await super().startup()
                if self.should_exit:
                    return
                entered.push_async_callback(super().shutdown)
            self.agents = list(app.agents if isinstance(app, SideBySide) else agents_in(app))
            for agent in self.agents:
                await entered.enter_async_context(agent.running())
            if isinstance(app, SideBySide):
                await app.mount_by_name()
            self._entered = entered.pop_all()

    async def shutdown(self) -> None:
        await self._entered.aclose()


class DrainingServer(uvicorn.Server):
    """Serves any ASGI app on a loop of its own, and starts and drains the agents in it."""

    lifespan: _Lifespan

    def __init__(self, app: ASGIApp, *, drain_seconds: float = math.inf, **config: Any) -> None:
        """`drain_seconds` cuts each agent's own short. `config` is uvicorn's."""
        super().__init__(uvicorn.Config(app, **{"timeout_keep_alive": IDLE_SECONDS, **config}))
        self.ready: Future[None] = Future()
        self._drain_seconds = drain_seconds

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # Frameworks run sync tools in the loop's pool, which by default has only a few threads.
        # This loop is the server's own, so the pool ends with it.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        self.lifespan = _Lifespan(self.config)
        await super().startup(sockets)
        if self.started:
            self.ready.set_result(None)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for requests, and they wait for turns: end both together.
        services = [agent.service for agent in self.lifespan.agents]
        seconds = {each: min(each.limits.drain_seconds, self._drain_seconds) for each in services}
        longest = max(seconds.values(), default=0)
        self.config.timeout_graceful_shutdown = round(longest) + 15
        hanging_up = asyncio.create_task(hang_up_on_stragglers(self, after=longest))
        drains = [service.drain(time) for service, time in seconds.items()]
        await asyncio.gather(*drains, self._close(sockets))
        hanging_up.cancel()

    async def _close(self, sockets: list[socket.socket] | None) -> None:
        await super().shutdown(sockets)


class _ThreadServer(DrainingServer):
    """Stops at once if it is idle. uvicorn's two fixed waits add up in a suite of tests."""

    def __init__(self, app: AgentApp) -> None:
        super().__init__(app, drain_seconds=_STOP_SECONDS, log_config=None, access_log=False)
        self.stopping: Future[None] = Future()

    async def main_loop(self) -> None:
        ticking = asyncio.create_task(super().main_loop())
        await asyncio.wrap_future(self.stopping)
        ticking.cancel()

    async def _close(self, sockets: list[socket.socket] | None) -> None:
        for server in self.servers:
            server.close()
        await asyncio.sleep(_SETTLE_SECONDS)
        state = self.server_state
        if not state.tasks:
            for connection in list(state.connections):
                connection.shutdown()
            await asyncio.sleep(_SETTLE_SECONDS)
        await (
            super()._close(sockets)
            if state.connections or state.tasks
            else self.lifespan.shutdown()
        )


class Server:
    """An agent served from a background thread, as `serve` returns it."""

    url: str

    def __init__(self, app: AgentApp, host: str, port: int) -> None:
        listener = listen(host, port)
        self.url = f"http://{own_authority(host, listener.getsockname()[1])}"
        server = self._server = _ThreadServer(app)
        self._stopped: Future[None] = Future()

        def run() -> None:
            with listener, asyncio.Runner() as runner:
                try:
                    runner.run(server.serve([listener]))
                except BaseException as error:
                    (self._stopped if server.ready.done() else server.ready).set_exception(error)
                else:
                    self._stopped.set_result(None)

        threading.Thread(target=run, name="any2a-server", daemon=True).start()
        server.ready.result()

    def stop(self) -> None:
        """Stop serving. Turns that are still running a second later fail."""
        with suppress(InvalidStateError):
            self._server.stopping.set_result(None)
        self._stopped.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<any2a.Server at {self.url}>"
