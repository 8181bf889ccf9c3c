"""What heavy or careless callers cost a server whose memory is capped.

Each load gets a fresh server on SQLite. Run: python -m benchmarks.bounds
"""

import asyncio
import base64
import json
import resource
import sys
import tempfile
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from functools import partial
from types import ModuleType
from typing import NamedTuple

import click
from a2a.compat.v0_3 import a2a_v0_3_pb2 as old
from a2a.types import a2a_pb2 as new

from benchmarks.process import Server, running
from benchmarks.servers.bounded import PENDING_BYTES, TOKEN
from tests.protocol.bindings import channel_to
from tests.server.bindings.sockets import posting, status_of
from tests.support import Wire, answer, free_port, message

CAP_BYTES = 2**30
MOST_SECONDS = 180
MOST_TIMES_PENDING = 6
_SIGNED_IN = {"authorization": f"Bearer {TOKEN}"}


class Target(NamedTuple):
    wire: Wire
    grpc: str
    begin: Callable[[], Awaitable[None]]
    """Starts the meters again, after a load's preparations."""


async def grpc_message(target: Target, *, version: str, token: bool) -> str:
    if version == "0.3":
        parts = [old.Part(text="x")] * 800_000
        service, raw = old, old.SendMessageRequest(request={"content": parts}).SerializeToString()
    else:
        request = new.SendMessageRequest()
        request.message.parts.add().data.list_value.extend([None] * 1_000_000)
        service, raw = new, request.SerializeToString()
    return await _send_grpc(target, service, raw, token=token)


async def _send_grpc(target: Target, service: ModuleType, raw: bytes, *, token: bool) -> str:
    method = f"/{service.DESCRIPTOR.services_by_name['A2AService'].full_name}/SendMessage"
    async with channel_to(target.grpc) as channel:
        call = channel.unary_unary(method)(raw, metadata=[*_SIGNED_IN.items()] if token else [])
        return str((await call.code()).name)


async def uploads(target: Target) -> str:
    file = {"raw": base64.b64encode(bytes(15_000_000)).decode(), "mediaType": "image/png"}
    sent = {
        "message": message("keep", file, messageId="<id>"),
        "configuration": {"historyLength": 0},
    }
    start, rest = json.dumps(sent).encode().split(b"<id>")

    async def upload(number: int) -> int:
        body = start, b"%d" % number, rest
        async with posting(target.wire.url, "/message:send", *body, headers=_SIGNED_IN) as reader:
            return int(await status_of(reader))

    return _tally(await asyncio.gather(*map(upload, range(40))))


async def grpc_uploads(target: Target) -> str:
    parts = [new.Part(text="keep"), new.Part(raw=bytes(20_000_000), media_type="image/png")]
    request = new.SendMessageRequest(
        message={"role": new.ROLE_USER, "parts": parts}, configuration={"history_length": 0}
    )

    async def upload(number: int) -> str:
        request.message.message_id = str(number)
        return await _send_grpc(target, new, request.SerializeToString(), token=True)

    return _tally(await asyncio.gather(*map(upload, range(40))))


def _tally(statuses: Iterable[object]) -> str:
    return ", ".join(f"{count} get {status}" for status, count in Counter(statuses).most_common())


async def unread_streams(target: Target) -> str:
    async with AsyncExitStack() as idle:
        for _ in range(30):
            body = json.dumps({"message": message("text 12000000")}).encode()
            stream = posting(target.wire.url, "/message:stream", body, headers=_SIGNED_IN)
            await status_of(await idle.enter_async_context(stream))
        # This one queues behind them, so it is answered only once they have been dealt with.
        size = len(answer(await target.wire.send("text 12000000")))
    return f"a caller that reads gets its {size / 1e6:.0f} MB"


async def listing(target: Target) -> str:
    for _ in range(50):
        await target.wire.send("file 8000000")
    await target.begin()
    return f"{len((await target.wire.call('ListTasks'))['tasks'])} tasks"


LOADS: dict[str, Callable[[Target], Awaitable[str]]] = {
    "gRPC 0.3, 4 MB of parts, no token": partial(grpc_message, version="0.3", token=False),
    "gRPC 0.3, 4 MB of parts": partial(grpc_message, version="0.3", token=True),
    "gRPC 1.0, 4 MB of values": partial(grpc_message, version="1.0", token=True),
    "40 uploads of 20 MB at once": uploads,
    "The same over gRPC": grpc_uploads,
    "30 unread streams of 12 MB": unread_streams,
    "ListTasks over 50 tasks of 8 MB": listing,
}


async def measure(name: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        server = Server(name, "bounded:app", store=f"sqlite:///{folder}/a.db", grpc_port=port)
        async with running(server), asyncio.timeout(MOST_SECONDS):
            resource.prlimit(server.pid, resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
            wire, idle_mb, idle_ms = Wire(server.url, TOKEN), 0.0, 0.0

            async def begin() -> None:
                nonlocal idle_mb, idle_ms
                idle_ms, idle_mb = await server.cpu_ms(), server.resident_mb()
                server.reset_peak()

            await wire.send("text 1")
            await begin()
            outcome = await LOADS[name](Target(wire, f"127.0.0.1:{port}", begin))
            seconds, added = (await server.cpu_ms() - idle_ms) / 1000, server.peak_mb() - idle_mb
            serves = answer(await wire.send("text 1")) == "x"
    share = added * 1e6 / PENDING_BYTES
    click.echo(f"| {name} | {outcome} | {added:.0f} MB | {share:.1f} | {seconds:.1f} s |")
    return serves and share <= MOST_TIMES_PENDING


@click.command(help=__doc__)
@click.option("--only", default="", help="Run the loads whose names hold this text.")
def main(only: str) -> None:
    click.echo("| Load | Outcome | Added peak memory | Times `pending_bytes` | CPU |")
    click.echo("|---|---|---|---|---|")
    held = [asyncio.run(measure(name)) for name in LOADS if only in name]
    sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main()
