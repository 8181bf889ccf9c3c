"""The agents that need no framework, and the answers that they owe."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from uuid import uuid4


def reply_to(text: str) -> str:
    return f"You asked: {text}"


async def echo(text: str) -> str:
    """Repeats the question."""
    return reply_to(text)


def order_tokens(count: int, *, pause: float = 0, together: int = 1) -> tuple[str, str]:
    """A message for `write`, and its answer, which shares no token with any other."""
    tag = uuid4().hex[:6]
    return json.dumps([tag, count, pause, together]), "".join(_tokens(tag, count))


_barriers: dict[int, asyncio.Barrier] = {}


async def write(text: str) -> AsyncIterator[str]:
    """Writes numbered tokens, and yields to the loop between them."""
    tag, count, pause, together = json.loads(text)
    tokens = _tokens(tag, count)
    yield next(tokens)
    if together > 1:
        # No stream goes on until all have begun, so they truly are open at once.
        await _barriers.setdefault(together, asyncio.Barrier(together)).wait()
    for token in tokens:
        await asyncio.sleep(pause)
        yield token


def _tokens(tag: str, count: int) -> Iterator[str]:
    return (f"{tag}{number:05} " for number in range(count))
