"""Ending on time under uvicorn, which waits for every connection before it tells the app."""

import asyncio
import signal
import threading
from typing import Any

import uvicorn

_LOOK_SECONDS = 1


def exiting_uvicorn() -> uvicorn.Server | None:
    """The server that runs this thread's loop, once a signal has told it to stop."""
    server = getattr(signal.getsignal(signal.SIGTERM), "__self__", None)
    ours = threading.current_thread() is threading.main_thread()
    return server if ours and isinstance(server, uvicorn.Server) and server.should_exit else None


async def hang_up_on_stragglers(server: uvicorn.Server, *, after: float) -> None:
    """After `after` seconds, close connections that are idle or unread, until it is cancelled.

    ASGI gives an app no way to drop a connection, so this goes through uvicorn's list of them.
    """
    await asyncio.sleep(after)
    unsent: dict[Any, int] = {}
    while True:
        before, unsent = unsent, {}
        for connection in list(server.server_state.connections):
            transport = connection.transport
            size = unsent[connection] = transport.get_write_buffer_size()
            if size and size == before.get(connection):
                transport.abort()
            elif not transport.is_closing():
                # uvicorn misses a connection that it accepted as the signal came.
                connection.shutdown()
        await asyncio.sleep(_LOOK_SECONDS)
