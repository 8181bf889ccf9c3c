"""One agent of the chain, and the script of its model."""

import asyncio
import logging
import os
import random
import re
from importlib import import_module
from pathlib import Path

from any2a import RemoteAgent, to_a2a
from any2a.testing import AgentSpec, Call, ModelRequest

NAMES = ["desk", "buyer", "clerk"]


async def work(job: str, step: str) -> str:
    """Do one step of a job."""
    await asyncio.sleep(random.uniform(0, 0.5))
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        ledger.write(f"{job}/{os.environ['NAME']}/{step}\n")
    await asyncio.sleep(random.uniform(0, 0.5))
    return f"Step {step} is done."


async def place_order(job: str) -> str:
    """Order what a job needs."""
    return await work(job, "order")


def respond(request: ModelRequest) -> str | Call:
    """Each agent works, calls the next or places the order, and works again."""
    [job] = re.findall(r"job-\w+", request.texts("user")[0])
    below = next((name for name in NAMES for tool in request.tools if tool.endswith(name)), None)
    steps = [
        Call("work", job=job, step="first"),
        Call(below, message=job) if below else Call("place_order", job=job),
        Call("work", job=job, step="last"),
    ]
    results = request.texts("tool")
    if len(results) < len(steps):
        return steps[len(results)]
    # The answer shows that each agent got that of the one below it.
    return f"<{''.join(re.findall('<.*>', results[1])) if below else job}>"


def make_app() -> object:
    logging.getLogger("any2a").setLevel(logging.ERROR)  # Lost processes are the point here.
    below = os.environ["BELOW"]
    spec = AgentSpec(
        name=os.environ["NAME"],
        model_url=os.environ["MODEL_URL"],
        tools=[work],
        gated_tools=[] if below else [place_order],
        remotes=[RemoteAgent(below)] if below else [],
    )
    agent = import_module(f"tests.frameworks.{os.environ['FRAMEWORK']}").build(spec)
    return to_a2a(agent, store=os.environ["STORE"], durable=True)
