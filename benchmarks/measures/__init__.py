"""Every measure, by the name that `--only` takes."""

from collections.abc import Awaitable, Callable

from benchmarks.measures import calls, frameworks, growth, startup, streams, writes
from benchmarks.results import Finding
from benchmarks.sizes import Sizes
from benchmarks.stores import Stores

MEASURES: dict[str, Callable[[Sizes, Stores], Awaitable[list[Finding]]]] = {
    "adk": calls.adk,
    "pydantic-ai": calls.pydantic_ai,
    "frameworks": frameworks.calls,
    "durable": frameworks.durable,
    "long": frameworks.long_conversations,
    "images": frameworks.images,
    "writes": writes.writes,
    "function": calls.function,
    "sqlite": calls.sqlite,
    "postgres": calls.postgres,
    "tokens": streams.tokens,
    "sdk-tokens": streams.sdk_tokens,
    "first-token": streams.first_token,
    "streams": streams.at_once,
    "memory": growth.memory,
    "stored": growth.stored,
    "file": growth.file,
    "startup": startup.startup,
}
