"""Adapter options that are worked out for each request."""

from collections.abc import Awaitable, Callable
from inspect import isawaitable
from typing import TypeAlias, TypeVar

from any2a.adapter.turn import Turn

T = TypeVar("T")

PerTurn: TypeAlias = Callable[[Turn], Awaitable[T] | T]
"""A function of the turn, sync or async."""


async def from_turn(option: PerTurn[T] | None, turn: Turn) -> T | None:
    """The option's value for this turn, or `None` if the option was not given."""
    if option is None:
        return None
    value = option(turn)
    return await value if isawaitable(value) else value
