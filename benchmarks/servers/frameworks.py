"""Any framework's agent from `tests/frameworks`, on a scripted model in the harness's process."""

import asyncio
import os
import queue
import threading
import traceback
from importlib import import_module
from typing import Any

from starlette.applications import Starlette

from any2a import to_a2a
from any2a.testing import AgentSpec
from benchmarks.agents import reply_to
from benchmarks.servers import floor


async def look_up(shelf: int) -> str:
    """Count what is on a shelf."""
    return f"Shelf {shelf} has 14."


def _agent(framework: str, model_url: str, *, tools: bool = False) -> Any:
    spec = AgentSpec(model_url=model_url, tools=[look_up] if tools else [])
    return import_module(f"tests.frameworks.{framework}").build(spec)


def ours(framework: str, model_url: str, tools: bool = False, **options: Any) -> Starlette:
    return to_a2a(_agent(framework, model_url, tools=tools), **options)


def bare(framework: str, model_url: str) -> Starlette:
    """The framework's own runner, with a new conversation for each call."""
    agent = _agent(framework, model_url)
    run_natively = import_module(f"tests.frameworks.{framework}").run_natively

    async def run(text: str) -> str:
        [answer] = await run_natively(agent, [text])
        return str(answer)

    return floor.echo(run)


def alone(framework: str, model_url: str) -> Starlette:
    """The framework's own runner, with all calls in one conversation that it keeps in memory.

    The runner gives its answers only at the end, so the harness checks what the model is sent.
    """
    agent = _agent(framework, model_url)
    run_natively = import_module(f"tests.frameworks.{framework}").run_natively
    texts: queue.Queue[str] = queue.Queue()

    def each_text() -> Any:
        while True:
            yield texts.get()
            texts.task_done()

    def converse() -> None:
        try:
            asyncio.run(run_natively(agent, each_text()))
        finally:
            traceback.print_exc()
            os._exit(1)  # Or the harness would wait for an answer.

    threading.Thread(target=converse, daemon=True).start()

    async def run(text: str) -> str:
        texts.put(text)
        await asyncio.to_thread(texts.join)
        return reply_to(text)

    return floor.echo(run)
