"""Adapter options that are worked out for each request."""

from collections.abc import Awaitable, Callable
from inspect import isawaitable
from typing import TypeAlias, TypeVar

from any2a.adapter.turn import Turn

A = TypeVar("A")
T = TypeVar("T")

PerTurn: TypeAlias = Callable[[Turn], Awaitable[T] | T]
"""A function of the turn, sync or async."""


def per_turn(
    name: str, option: Callable[[A], Awaitable[T] | T] | None
) -> Callable[[A], Awaitable[T | None]]:
    """Check that the option `name` is a function, sync or async, and make it one to await.

    If the option was not given, that function gives `None`.
    """
    if option is not None and not callable(option):
        raise TypeError(
            f"{name}= takes a function, but got {type(option).__name__}. "
            f"For a fixed value, pass {name}=lambda _: value."
        )

    async def value_for(argument: A) -> T | None:
        if option is None:
            return None
        value = option(argument)
        return await value if isawaitable(value) else value

    return value_for
