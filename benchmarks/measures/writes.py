"""How many bytes reach SQLite's files, against the size of what the conversation holds."""

import asyncio
from uuid import uuid4

from any2a.testing import ScriptedModel
from benchmarks.agents import order_tokens, reply_to
from benchmarks.client import new_question
from benchmarks.measures import frameworks
from benchmarks.process import Server, running
from benchmarks.results import Figure, Finding, Ratio, Target
from benchmarks.sizes import Sizes
from benchmarks.stores import SQLITE, Stores

_IMAGE_BYTES = 2_000_000
_MESSAGE_BYTES = 5_000_000
_TOKEN_SECONDS = 0.1


async def writes(sizes: Sizes, stores: Stores) -> list[Finding]:
    names = frameworks.able(sizes, "images")
    return [
        *[await _after_an_image(name, sizes, stores) for name in names],
        await _streamed(sizes, stores),
    ]


async def _after_an_image(name: str, sizes: Sizes, stores: Stores) -> Ratio:
    image = frameworks.image_part(_IMAGE_BYTES)
    context_id, text, written = uuid4().hex, new_question(), []
    with ScriptedModel(frameworks.answer) as model:
        ours = frameworks.server("any2a", "ours", name, model, store=stores.new(SQLITE))
        async with running(ours):
            await ours.client.send({"text": text}, reply_to(text), image, context_id=context_id)
            for _ in range(sizes.rounds):
                before = ours.written_kb()
                await ours.client.ask(context_id)
                written.append(ours.written_kb() - before)
    return Ratio(
        f"Written by a short turn after an image, {name}",
        Figure("any2a", written, "kB"),
        Figure("the image", [_IMAGE_BYTES / 1000] * len(written), "kB"),
        Target("below", 0.15),
    )


async def _streamed(sizes: Sizes, stores: Stores) -> Ratio:
    order, expected = order_tokens(sizes.tokens_per_stream, pause=_TOKEN_SECONDS)
    async with running(Server("any2a", "ours:write", store=stores.new(SQLITE))) as (ours,):
        before = ours.written_kb()
        await ours.client.stream(order.ljust(_MESSAGE_BYTES), expected)
        await asyncio.sleep(1)  # SQLite copies its log to the database after the commit.
        written = ours.written_kb() - before
    seconds = sizes.tokens_per_stream * _TOKEN_SECONDS
    return Ratio(
        f"Written by a {seconds:g} s stream with a large message",
        Figure("any2a", [written], "kB"),
        Figure("the message", [_MESSAGE_BYTES / 1000], "kB"),
        Target("below", 5),
    )
