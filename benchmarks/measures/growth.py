"""Whether any2a stays flat as it runs on, its store fills, and its files grow."""

import asyncio
import base64
import random
import zlib
from dataclasses import replace
from functools import partial
from statistics import median

from benchmarks import fill
from benchmarks.agents import reply_to
from benchmarks.client import check_task
from benchmarks.process import Server, running
from benchmarks.results import Cost, Figure, Finding, Note, Ratio, Target
from benchmarks.rounds import BLOCKING, alternate, costs
from benchmarks.sizes import Sizes
from benchmarks.stores import Stores

_CALLERS = 2  # Enough to keep the server busy.
_CHECKPOINTS = 3


async def memory(sizes: Sizes, stores: Stores) -> list[Finding]:
    async def resident_after(calls: int) -> float:
        await asyncio.gather(*(BLOCKING(server.client, calls // _CALLERS) for _ in range(_CALLERS)))
        return server.resident_mb()

    async with running(Server("any2a", "ours:bounded", tasks=sizes.full_store)) as (server,):
        full = await resident_after(sizes.full_store)
        step = sizes.more_calls // _CHECKPOINTS
        later = [await resident_after(step) for _ in range(_CHECKPOINTS)]
    path = ", ".join(f"{resident:.1f}" for resident in [full, *later])
    return [
        Ratio(
            f"Resident memory after {sizes.more_calls:,} more calls",
            Figure("after", later[-1:], "MB"),
            Figure("store full", [full], "MB"),
            Target("below", 1.05),
        ),
        Note(
            f"For resident memory, the store is limited to {sizes.full_store:,} tasks and filled "
            f"by real calls. From then on, every {step:,} calls: {path} MB."
        ),
    ]


async def stored(sizes: Sizes, stores: Stores) -> list[Finding]:
    findings: list[Finding] = []
    calls, target = sizes.calls // 2, Target("at most", 1.3)
    for kind in stores.kinds:
        servers = [await _holding(count, stores.new(kind)) for count in sizes.stored]
        async with running(*servers):
            for server, count in zip(servers, sizes.stored, strict=True):
                for number in (0, count - 1):
                    task = await server.client.call("GetTask", {"id": fill.task_id(number)})
                    check_task(task, reply_to(fill.QUESTION))
            sides = [(server, BLOCKING) for server in servers]
            few, many = await costs(
                f"Function, {kind}", sides, rounds=sizes.rounds, calls=calls, warm_up=sizes.warm_up
            )
        title = f"per call with more tasks stored, {kind}"
        findings += [
            Ratio(f"CPU {title}", many.cpu, few.cpu, target, "growth"),
            # A slow query shows only here, as it spends the database's CPU.
            Ratio(f"Latency {title}", _latency(many, calls), _latency(few, calls), target),
        ]
    added = sizes.warm_up + sizes.rounds * calls
    note = Note(f"Stored tasks are counted at the start. The measure's own calls add {added:,}.")
    return [*findings, note, *stores.notes()]


async def _holding(count: int, store: str | None) -> Server:
    label = f"{count:,} tasks"
    if store is None:
        return Server(label, "ours:filled", tasks=count)
    await fill.fill_database(store, count)
    return Server(label, "ours:echo", store=store)


def _latency(cost: Cost, calls: int) -> Figure:
    starts = range(0, len(cost.latencies), calls)
    return replace(cost.cpu, rounds=[median(cost.latencies[at : at + calls]) for at in starts])


async def file(sizes: Sizes, stores: Stores) -> list[Finding]:
    async def send(server: Server, size: int) -> None:
        content = random.Random(size).randbytes(size)
        part = {"raw": base64.b64encode(content).decode(), "filename": "scan.pdf"}
        await server.client.send(part, str(zlib.crc32(content)))

    async def cost(size: int) -> tuple[float, float]:
        # A new process each time: one that has held a large file reuses that memory unseen.
        async with running(Server("any2a", "ours:checksum")) as (server,):
            for _ in range(sizes.warm_up):
                await send(server, 1000)
            cpu, resident = await server.cpu_ms(), server.resident_mb()
            server.reset_peak()
            await send(server, size)
            return await server.cpu_ms() - cpu, server.peak_mb() - resident

    found = await alternate(sizes.long_rounds, *(partial(cost, size) for size in sizes.file_bytes))
    cpu, added = [], []
    for size, rounds in zip(sizes.file_bytes, found, strict=True):
        label = f"{size / 1e6:g} MB file"
        cpu.append(Figure(label, [ms for ms, _ in rounds], "ms"))
        added.append(Figure(label, [mb for _, mb in rounds], "MB"))
    target = Target("at most", 12)
    return [
        Ratio("CPU for 10 times the file", cpu[1], cpu[0], target, "growth"),
        Ratio("Added peak memory for 10 times the file", added[1], added[0], target, "growth"),
    ]
