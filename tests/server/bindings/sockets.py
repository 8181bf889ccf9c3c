"""Callers that an HTTP client cannot play: one that stops sending, and one that does not read."""

import asyncio
import socket
from contextlib import asynccontextmanager, suppress

import httpx


@asynccontextmanager
async def posting(url, path, *pieces, leave_out=0, headers=None):
    """Sends a body that is `leave_out` bytes short. Little of the reply is taken unasked."""
    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
    sock.connect(("127.0.0.1", httpx.URL(url).port))
    reader, writer = await asyncio.open_connection(sock=sock)
    head = [f"POST {path} HTTP/1.1", "Host: localhost", "A2A-Version: 1.0"]
    head += [f"{name}: {value}" for name, value in (headers or {}).items()]
    length = sum(map(len, pieces)) + leave_out
    head += ["Content-Type: application/json", f"Content-Length: {length}", "", ""]
    writer.write("\r\n".join(head).encode())
    try:
        for piece in pieces:
            for start in range(0, len(piece), 2**20):
                writer.write(piece[start : start + 2**20])
                await writer.drain()
        yield reader
    finally:
        writer.transport.abort()


async def status_of(reader):
    return int((await reader.readline()).split()[1])


async def rest_of(reader):
    """What comes until the server closes the connection, however it does."""
    received = bytearray()
    with suppress(ConnectionResetError):
        while piece := await reader.read(2**20):
            received += piece
    return received
