"""Long streams, the first token, and many streams at once."""

import asyncio
from dataclasses import replace
from functools import partial
from statistics import median

import aiohttp

from benchmarks.agents import order_tokens
from benchmarks.client import Client, WrongReply
from benchmarks.process import Server, running
from benchmarks.results import Cost, Figure, Finding, Note, Ratio, Target
from benchmarks.rounds import Batch, alternate, costs, one_by_one
from benchmarks.sizes import Sizes
from benchmarks.stores import MEMORY, Stores

_TOKEN_SECONDS = 0.01


async def tokens(sizes: Sizes, stores: Stores) -> list[Finding]:
    findings: list[Finding] = []
    for kind in stores.kinds:
        server = Server("any2a", "ours:write", store=stores.new(kind))
        short, long = await _stream_cpu(server, sizes.tokens, sizes.rounds)
        title = f"CPU for 10 times the tokens, {kind}"
        findings.append(Ratio(title, long, short, Target("at most", 15), "growth"))
    return [*findings, *stores.notes()]


async def sdk_tokens(sizes: Sizes, stores: Stores) -> list[Finding]:
    """One round only: a2a-sdk copies the whole task for each token."""
    short, long = await _stream_cpu(Server("a2a-sdk", "sdk:write"), sizes.tokens, rounds=1)
    return [Ratio(f"a2a-sdk's CPU for 10 times the tokens, {MEMORY}", long, short)]


async def _stream_cpu(server: Server, counts: tuple[int, int], rounds: int) -> list[Figure]:
    def streams_of(count: int) -> Batch:
        async def stream(client: Client) -> float:
            return (await client.stream(*order_tokens(count))).whole

        return one_by_one(stream)

    async with running(server):
        await streams_of(10)(server.client, 5)
        sides = [(server, streams_of(count)) for count in counts]
        found = await costs("Stream", sides, rounds=rounds, calls=1, warm_up=0)
    return [
        replace(cost.cpu, label=f"{count:,} tokens")
        for count, cost in zip(counts, found, strict=True)
    ]


async def first_token(sizes: Sizes, stores: Stores) -> list[Finding]:
    async def wait(server: Server) -> float:
        # The agent pauses after its first token, so a server that holds tokens back pays for it.
        orders = [order_tokens(2, pause=2 * _TOKEN_SECONDS) for _ in range(sizes.first_tokens)]
        return median([(await server.client.stream(*order)).first_token for order in orders])

    async with running(
        Server("any2a", "ours:write"),
        Server("a2a-sdk", "sdk:write"),
        Server("bare Starlette", "floor:write"),
    ) as servers:
        sides = [partial(wait, server) for server in servers]
        await alternate(1, *sides)
        waits = await alternate(sizes.rounds, *sides)
    ours, theirs, floor = (
        Figure(server.label, rounds, "ms") for server, rounds in zip(servers, waits, strict=True)
    )
    added = ours.less(floor), theirs.less(floor)
    return [
        Ratio("Delay added to the first token", *added, Target("at most", 1), "peers"),
        Note(f"The first token's delay is on top of bare Starlette's {floor.value:.2f} ms."),
    ]


async def at_once(sizes: Sizes, stores: Stores) -> list[Finding]:
    count, length = sizes.streams, sizes.tokens_per_stream
    faults: list[str] = []
    right, cpu, latencies = [], [], []

    async def stream(client: Client) -> float | None:
        order = order_tokens(length, pause=_TOKEN_SECONDS, together=count)
        try:
            return (await client.stream(*order)).whole
        except (WrongReply, aiohttp.ClientError, TimeoutError) as error:
            faults.append(repr(error))
            return None

    async with running(Server("any2a", "ours:write")) as (server,):
        await server.client.stream(*order_tokens(length))
        for _ in range(sizes.long_rounds):
            before = await server.cpu_ms()
            ended = await asyncio.gather(*(stream(server.client) for _ in range(count)))
            cpu.append((await server.cpu_ms() - before) / count)
            whole = [latency for latency in ended if latency is not None]
            right.append(len(whole))
            latencies += whole
        resident = server.resident_mb()
    opened = Figure("opened", [count] * len(right), "")
    return [
        Ratio(f"{count} streams at once", Figure("right", right, ""), opened, Target("exactly", 1)),
        Cost(
            f"{count} streams of {length} tokens", Figure("any2a", cpu, "ms"), latencies, resident
        ),
        *(Note(f"The first stream that went wrong: {fault}") for fault in faults[:1]),
    ]
