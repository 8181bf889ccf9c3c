"""How much work each measure does."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Sizes:
    rounds: int = 15
    long_rounds: int = 3
    """For measures whose rounds take seconds."""
    warm_up: int = 50
    calls: int = 100
    """In each round. Calls that go to a database get half as many."""
    model_calls: int = 20
    """In each round, for an agent whose model is a server."""
    turns: int = 500
    images: tuple[int, int] = (30, 90)
    frameworks: tuple[str, ...] = ()
    """By default, all."""
    first_tokens: int = 15
    tokens: tuple[int, int] = (2_000, 20_000)
    streams: int = 500
    tokens_per_stream: int = 100
    full_store: int = 10_000
    more_calls: int = 30_000
    stored: tuple[int, int] = (1_000, 100_000)
    file_bytes: tuple[int, int] = (2_000_000, 20_000_000)


FULL = Sizes()
QUICK = Sizes(
    rounds=2,
    long_rounds=1,
    warm_up=1,
    calls=4,
    model_calls=2,
    turns=4,
    images=(1, 2),
    frameworks=("pydantic_ai",),
    first_tokens=2,
    tokens=(20, 200),
    streams=5,
    tokens_per_stream=5,
    full_store=10,
    more_calls=30,
    stored=(10, 100),
    file_bytes=(200_000, 2_000_000),
)
