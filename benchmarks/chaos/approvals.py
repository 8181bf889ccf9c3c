"""Conversations with approvals on two replicas that are killed at random.

Each conversation stores a word, asks for an order, approves it, and asks what was said. A caller
sends again, with the same message id, whatever got no reply.
"""

import asyncio
import json
import logging
import os
import random
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

import click
import httpx

from any2a import Approval, Turn, to_a2a
from tests.support import Process, RpcError, Wire, answer, state

Task = dict[str, Any]

CALLERS = 100
DEADLINE_SECONDS = 900


async def buyer(turn: Turn) -> str | Approval:
    heard = turn.load(json.loads) or []
    await asyncio.sleep(random.uniform(0, 0.2))
    if turn.resumes:
        if all(turn.answers.values()):
            with Path(os.environ["LEDGER"]).open("a") as ledger:
                ledger.write(f"{turn.context_id}\n")
            await asyncio.sleep(random.uniform(0, 0.2))
        heard.append("decided")
    else:
        heard.append(turn.text)
    turn.save(json.dumps(heard).encode())
    return Approval("place_order") if turn.text == "order" else " ".join(heard)


def make_app() -> object:
    logging.getLogger("any2a").setLevel(logging.ERROR)  # Lost processes are the point here.
    return to_a2a(buyer, store=os.environ["STORE"])


@dataclass
class Story:
    """What one caller was told."""

    context_id: str = field(default_factory=lambda: uuid4().hex)
    approves: bool = field(default_factory=lambda: random.random() < 0.8)
    acknowledged: list[str] = field(default_factory=list)
    tasks: dict[str, Task] = field(default_factory=dict)
    recalled: list[str] = field(default_factory=list)


class Chaos:
    def __init__(self, replicas: list[Process]) -> None:
        self.replicas = replicas
        self.kills = self.resent = 0
        self._callers = asyncio.Semaphore(CALLERS)

    async def kill_at_random(self) -> None:
        while True:
            await asyncio.sleep(random.uniform(1, 4))
            victim = random.choice(self.replicas)
            victim.kill()
            self.kills += 1
            await victim.start()

    async def send(self, story: Story, text: str, word: str, **fields: str) -> Task:
        """Send to any replica until one replies, sometimes to both at once."""
        fields |= {"messageId": uuid4().hex, "contextId": story.context_id}
        while True:
            targets = random.sample(self.replicas, random.choice([1, 1, 2]))
            sends = (Wire(target).send(text, **fields) for target in targets)
            for reply in await asyncio.gather(*sends, return_exceptions=True):
                if isinstance(reply, dict):
                    story.tasks[reply["id"]] = reply
                    if state(reply) != "failed":
                        story.acknowledged.append(word)
                    return reply
                if not isinstance(reply, httpx.TransportError):
                    raise reply
            self.resent += 1
            await asyncio.sleep(0.1)

    async def converse(self) -> Story:
        async with self._callers:
            story = Story()
            await self.send(story, "word", "word")
            order = await self.send(story, "order", "order")
            if state(order) == "input-required":
                decision = "yes" if story.approves else "no"
                await self.send(story, decision, "decided", taskId=order["id"])
            while not story.recalled:
                story.recalled = answer(await self.send(story, "recall", "recall")).split()
            return story


async def run(store: str, ledger: Path, conversations: int) -> dict[str, int]:
    ledger.touch()
    target = ("benchmarks.chaos.approvals:make_app", "--factory")
    async with (
        Process(*target, STORE=store, LEDGER=ledger) as one,
        Process(*target, STORE=store, LEDGER=ledger) as two,
        asyncio.timeout(DEADLINE_SECONDS),
    ):
        chaos, began = Chaos([one, two]), time.monotonic()
        killer = asyncio.create_task(chaos.kill_at_random())
        try:
            stories = await asyncio.gather(*(chaos.converse() for _ in range(conversations)))
        finally:
            killer.cancel()
            with suppress(asyncio.CancelledError):
                await killer
        seconds = time.monotonic() - began

        # A fresh process, so that only the database can answer.
        one.kill()
        wire = Wire(await one.start())
        stored = {}
        for story in stories:
            with suppress(RpcError):
                page = await wire.call(
                    "ListTasks", contextId=story.context_id, includeArtifacts=True
                )
                stored |= {task["id"]: task for task in page["tasks"]}

    ran, states = Counter(ledger.read_text().split()), Counter(map(state, stored.values()))
    told = [task for story in stories for task in story.tasks.values()]
    faults = {
        "acknowledged turns lost": sum(s.recalled != s.acknowledged for s in stories),
        "tasks not stored as acknowledged": sum(
            stored.get(task["id"], {}).get("status") != task["status"] for task in told
        ),
        "tools run twice": sum(count > 1 for count in ran.values()),
        "tools run though denied": sum(s.context_id in ran for s in stories if not s.approves),
        "approved tools that completed without running": sum(
            s.approves and "decided" in s.acknowledged and s.context_id not in ran for s in stories
        ),
        "tasks left working": states["working"] + states["submitted"],
    }
    click.echo(
        f"{conversations} conversations in {seconds:.0f} s; {chaos.kills} kills; "
        f"{chaos.resent} messages sent again; {len(ran)} tools run; tasks: {dict(states)}"
    )
    return faults | {"runs too short for a kill": int(not chaos.kills)}
