"""Durable turns through a chain of three frameworks, under kills and rolling restarts.

Each agent has two replicas behind a load balancer. Each turn has three steps, and the last agent's
middle step needs an approval. Callers use `RemoteAgent`, and send nothing twice themselves.
"""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import click

from any2a import RemoteAgent, RemoteAgentError
from any2a.adapter import INTERRUPTED
from any2a.testing import ScriptedModel
from benchmarks.chaos.balancer import balancer
from benchmarks.chaos.chain_agent import NAMES, respond
from tests.support import Process

ROUNDS = 2
"""Each kills one replica of each agent. A third kill could fail a turn, as it is meant to."""
JOB_SECONDS = 0.7
DEADLINE_SECONDS = 900


@dataclass
class Job:
    id: str = field(default_factory=lambda: f"job-{uuid4().hex[:12]}")
    approves: bool = field(default_factory=lambda: random.random() < 0.8)
    pauses: int = 0
    answer: str = ""

    @property
    def steps(self) -> set[str]:
        steps = {f"{self.id}/{name}/{step}" for name in NAMES for step in ("first", "last")}
        return steps | {f"{self.id}/clerk/order"} if self.approves else steps

    async def run(self, desk: RemoteAgent) -> None:
        try:
            reply = await desk.ask(self.id)
            while reply.requests:
                self.pauses += 1
                reply = await desk.ask("yes" if self.approves else "no", after=reply)
            self.answer = reply.text
        except RemoteAgentError as error:
            self.answer = f"error: {error}"


async def run(store: str, ledger: Path, frameworks: Sequence[str]) -> dict[str, int]:
    ledger.touch()
    async with AsyncExitStack() as stack, asyncio.timeout(DEADLINE_SECONDS):
        model = stack.enter_context(ScriptedModel(respond))
        url, agents = "", []
        for name, framework in zip(NAMES[::-1], frameworks[::-1], strict=True):
            settings = {"NAME": name, "FRAMEWORK": framework, "BELOW": url}
            settings |= {"MODEL_URL": model.url, "STORE": store, "LEDGER": str(ledger)}
            target = ("benchmarks.chaos.chain_agent:make_app", "--factory")
            replicas = [Process(*target, **settings) for _ in range(2)]
            await asyncio.gather(*map(stack.enter_async_context, replicas))
            url = await stack.enter_async_context(balancer([each.port for each in replicas]))
            agents.append(replicas)

        desk, jobs, began = RemoteAgent(url, timeout=DEADLINE_SECONDS), [], time.monotonic()
        async with asyncio.TaskGroup() as running:
            disturbing = running.create_task(_disturb(agents))
            while not disturbing.done():
                jobs.append(job := Job())
                running.create_task(job.run(desk))
                await asyncio.sleep(JOB_SECONDS)
        seconds = time.monotonic() - began

    ran = Counter(ledger.read_text().split())
    # A step that a kill cut short is not repeated, so it is owed only if its model heard of none.
    told = [each.transcript for each in model.requests if INTERRUPTED in each.transcript]
    cut = {job.id for job in jobs if any(job.id in transcript for transcript in told)}
    wrong = [job for job in jobs if job.answer != f"<<<{job.id}>>>"]
    click.echo(
        f"{len(jobs)} tasks through {', '.join(frameworks)} in {seconds:.0f} s; "
        f"{ROUNDS * len(agents)} kills, which cut a tool short in {len(cut)} tasks; "
        f"{ROUNDS * len(agents) * 2} rolling restarts; {ran.total()} tools run"
    )
    for job in wrong[:5]:
        click.echo(f"{job.id}: {job.answer}")
    return {
        "tasks that did not complete with the right answer": len(wrong),
        "tasks that did not ask for approval exactly once": sum(job.pauses != 1 for job in jobs),
        "tools run twice": sum(count > 1 for count in ran.values()),
        "tools run though denied": len(ran.keys() - {step for job in jobs for step in job.steps}),
        "tools left out unknown to the model": sum(
            len(job.steps - ran.keys()) for job in jobs if job.id not in cut
        ),
        "requests that the model refused": len(model.errors),
        "runs in which no kill met a tool": int(not cut),
    }


async def _disturb(agents: list[list[Process]]) -> None:
    await asyncio.sleep(5)
    for _ in range(ROUNDS):
        for replicas in random.sample(agents, len(agents)):
            victim = random.choice(replicas)
            victim.kill()
            await victim.start()
            for replica in replicas:
                await asyncio.sleep(random.uniform(1, 3))
                replica.process.terminate()
                await asyncio.to_thread(replica.process.wait)
                await replica.start()
