"""The CPU of one call, against each peer."""

from benchmarks.agents import reply_to
from benchmarks.client import Client, WrongReply, new_question
from benchmarks.process import Server, running
from benchmarks.results import Finding, Note, Ratio, Target
from benchmarks.rounds import BLOCKING, costs, one_by_one
from benchmarks.sizes import Sizes
from benchmarks.stores import POSTGRES, SQLITE, Stores


async def adk(sizes: Sizes, stores: Stores) -> list[Finding]:
    async with running(
        Server("any2a", "adk:ours"),
        Server("ADK's to_a2a", "adk:theirs"),
        Server("bare Starlette", "adk:bare"),
    ) as servers:
        sides = [(server, BLOCKING) for server in servers]
        ours, theirs, floor = await costs(
            "ADK agent", sides, rounds=sizes.rounds, calls=sizes.calls, warm_up=sizes.warm_up
        )
    return [
        Ratio("CPU per call, ADK agent", ours.cpu, floor.cpu, Target("at most", 1.25), "peers"),
        Ratio("That ADK call, against ADK's own server", ours.cpu, theirs.cpu),
        ours,
        theirs,
        floor,
    ]


async def pydantic_ai(sizes: Sizes, stores: Stores) -> list[Finding]:
    async def run_directly(client: Client, calls: int) -> None:
        texts = [new_question() for _ in range(calls)]
        if (await client.call("Run", {"texts": texts}))["answers"] != list(map(reply_to, texts)):
            raise WrongReply("The agent, run directly, gave a wrong answer.")

    findings: list[Finding] = []
    streamed = one_by_one(Client.ask_streaming)
    async with running(
        Server("any2a", "pydantic_ai:ours"),
        Server("fasta2a", "pydantic_ai:theirs"),
        Server("no server", "pydantic_ai:direct"),
    ) as servers:
        for manner, batches in {
            "blocking": [BLOCKING, Client.ask_then_fetch, run_directly],
            "streamed": [streamed, streamed, run_directly],
        }.items():
            ours, theirs, agent = await costs(
                f"Pydantic AI, {manner}",
                list(zip(servers, batches, strict=True)),
                rounds=sizes.rounds,
                calls=sizes.calls // 2,
                warm_up=sizes.warm_up,
            )
            title = f"Overhead per call, Pydantic AI, {manner}"
            overheads = ours.cpu.less(agent.cpu), theirs.cpu.less(agent.cpu)
            findings += [Ratio(title, *overheads, Target("below", 1), "peers"), ours, theirs, agent]
    return [
        *findings,
        Note(
            "Overhead is a server's CPU less that of `agent.run`. fasta2a never blocks, so its "
            "blocking call is `SendMessage` and, once the task is done, one `GetTask`."
        ),
    ]


async def function(sizes: Sizes, stores: Stores) -> list[Finding]:
    async with running(
        Server("any2a", "ours:echo"),
        Server("a2a-sdk", "sdk:echo"),
        Server("bare Starlette", "floor:echo"),
    ) as servers:
        sides = [(server, BLOCKING) for server in servers]
        ours, theirs, floor = await costs(
            "Function, memory", sides, rounds=sizes.rounds, calls=sizes.calls, warm_up=sizes.warm_up
        )
    return [
        Ratio(
            "CPU per call, function, memory", ours.cpu, theirs.cpu, Target("at most", 0.6), "peers"
        ),
        Ratio("The floor under that call", floor.cpu, theirs.cpu),
        ours,
        theirs,
        floor,
    ]


async def sqlite(sizes: Sizes, stores: Stores) -> list[Finding]:
    return await _on_database(SQLITE, sizes, stores)


async def postgres(sizes: Sizes, stores: Stores) -> list[Finding]:
    findings = await _on_database(POSTGRES, sizes, stores) if POSTGRES in stores.kinds else []
    return [*findings, *stores.notes()]


async def _on_database(kind: str, sizes: Sizes, stores: Stores) -> list[Finding]:
    async with running(
        Server("any2a", "ours:echo", store=stores.new(kind)),
        Server("a2a-sdk", "sdk:echo", store=stores.new(kind)),
    ) as both:
        ours, theirs = await costs(
            f"Function, {kind}",
            [(server, BLOCKING) for server in both],
            rounds=sizes.rounds,
            calls=sizes.calls // 2,
            warm_up=sizes.warm_up,
        )
    title = f"CPU per call, function, {kind}"
    return [Ratio(title, ours.cpu, theirs.cpu, Target("at most", 0.4), "peers"), ours, theirs]
