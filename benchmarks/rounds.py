"""Running the sides of a comparison in alternation."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from benchmarks.client import Client
from benchmarks.process import Server
from benchmarks.results import Cost, Figure

T = TypeVar("T")

Batch = Callable[[Client, int], Awaitable[Sequence[float] | None]]
"""Makes that many calls, and gives their latencies if they mean anything."""


async def alternate(rounds: int, *sides: Callable[[], Awaitable[T]]) -> list[list[T]]:
    """Each side's results by round. Sides take turns to go first, so drift favours none."""
    results: list[list[T]] = [[] for _ in sides]
    for first in range(rounds):
        for step in range(len(sides)):
            index = (first + step) % len(sides)
            results[index].append(await sides[index]())
    return results


def one_by_one(call: Callable[[Client], Awaitable[float]]) -> Batch:
    async def batch(client: Client, calls: int) -> list[float]:
        return [await call(client) for _ in range(calls)]

    return batch


BLOCKING = one_by_one(Client.ask)


async def costs(
    work: str, sides: Sequence[tuple[Server, Batch]], *, rounds: int, calls: int, warm_up: int
) -> list[Cost]:
    """What a call costs each side. The latencies are in order, round after round."""

    async def metered(server: Server, batch: Batch) -> tuple[float, Sequence[float]]:
        before = await server.cpu_ms()
        latencies = await batch(server.client, calls)
        return (await server.cpu_ms() - before) / calls, latencies or ()

    for server, batch in sides:
        await batch(server.client, warm_up)
    results = await alternate(rounds, *(partial(metered, *side) for side in sides))
    return [
        Cost(
            work,
            Figure(server.label, [cpu for cpu, _ in result], "ms"),
            [latency for _, latencies in result for latency in latencies],
            server.resident_mb(),
        )
        for (server, _), result in zip(sides, results, strict=True)
    ]
