"""Running the app with uvicorn, in the foreground or in a thread."""

import asyncio
import socket
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

import uvicorn

from any2a.server.app import AgentApp
from any2a.wire.hosts import own_authority

_STOP_SECONDS = 1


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


class DrainingServer(uvicorn.Server):
    """Starts the app itself, so that a failure is an exception, and drains it on time."""

    def __init__(self, app: AgentApp, **config: Any) -> None:
        super().__init__(uvicorn.Config(app, lifespan="off", **config))
        self.drain_seconds = app.service.limits.drain_seconds
        self.ready: Future[None] = Future()
        self._app = app
        self._running = app.running()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # Frameworks run sync tools in the loop's own pool, which has only a few threads.
        threads = ThreadPoolExecutor(self._app.service.limits.running_turns)
        asyncio.get_running_loop().set_default_executor(threads)
        await self._running.__aenter__()
        await super().startup(sockets)
        self.ready.set_result(None)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for requests, and they wait for turns: end both together.
        self.config.timeout_graceful_shutdown = round(self.drain_seconds) + 15
        await asyncio.gather(self._app.service.drain(self.drain_seconds), super().shutdown(sockets))
        await self._running.__aexit__(None, None, None)


class Server:
    """An agent served from a background thread, as `serve` returns it."""

    url: str

    def __init__(self, app: AgentApp, host: str, port: int) -> None:
        listener = listen(host, port)
        self.url = f"http://{own_authority(host, listener.getsockname()[1])}"
        server = self._server = DrainingServer(app, log_config=None, access_log=False)
        server.drain_seconds = min(server.drain_seconds, _STOP_SECONDS)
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
        self._server.should_exit = True
        self._stopped.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<any2a.Server at {self.url}>"
