"""Other people's clients and servers, used as their own manuals say.

Each module runs in the environment that it names. A client is `talk(url, texts, stream)`, which
holds one conversation and gives a `Heard` for each text. A server is `app(port, model_url)`, around
an agent with the shop's two tools.
"""

import asyncio
import inspect
import pkgutil
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from socket import create_server
from typing import NamedTuple

import uvicorn


class Heard(NamedTuple):
    text: str
    """What the client hands to its user, or the words of its error."""
    failed: bool = False
    pieces: tuple[str, ...] = ()
    """What it handed over on the way."""


def check_stock(sku: str) -> str:
    """Look on the shelf."""
    return "shelf-7 holds 3"


def place_order(sku: str) -> str:
    """Order from the supplier."""
    return "order-1"


class Host:
    """Runs these modules' functions, which are named as `module:function`."""

    def __init__(self):
        self._servers = ExitStack()

    def call(self, name, *arguments, **options):
        result = pkgutil.resolve_name(f"{__name__}.{name}")(*arguments, **options)
        return asyncio.run(result) if inspect.iscoroutine(result) else result

    def serve(self, name, *arguments):
        make_app = partial(self.call, name)
        return self._servers.enter_context(hosting(lambda port: make_app(port, *arguments)))

    def close(self):
        self._servers.close()


@contextmanager
def hosting(make_app):
    """Serve `make_app(port)` from a thread, and give its URL."""
    with create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        server = uvicorn.Server(uvicorn.Config(make_app(port), log_config=None))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        while not server.started:
            assert thread.is_alive(), "the server did not start"
            time.sleep(0.01)
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.should_exit = True
            thread.join()
