"""Approvals for the tools of frameworks that have none."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from inspect import iscoroutinefunction, isroutine
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")

# An attribute, so that it survives other decorators that use functools.wraps.
_LOCK = "__any2a_lock__"
_unlocked: ContextVar[set[object]] = ContextVar("any2a_unlocked")


def requires_approval(function: Callable[P, T]) -> Callable[P, T]:
    """Put on a tool's function to make the task wait for a person's yes before each call.

    Where nobody can be asked, as outside an any2a server, a call raises `PermissionError`.
    """
    if not isroutine(function):
        raise TypeError(
            f"requires_approval takes a function, not a {type(function).__name__}. Put it directly "
            "over the def of each function that needs approval, below the framework's decorator."
        )
    if needs_approval(function):
        return function
    lock = object()

    # The function guards itself, as no hook sees every way in which it can be called.
    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> Any:
        try:
            _unlocked.get().remove(lock)
        except LookupError:
            raise PermissionError(
                f"{function.__name__} needs a person's approval, so it did not run. A person is "
                "asked only when the model of an agent served by any2a calls it."
            ) from None
        return function(*args, **kwargs)

    @wraps(function)
    async def guarded_async(*args: P.args, **kwargs: P.kwargs) -> Any:
        return await guarded(*args, **kwargs)

    wrapper = guarded_async if iscoroutinefunction(function) else guarded
    setattr(wrapper, _LOCK, lock)
    return cast(Callable[P, T], wrapper)


def needs_approval(function: object) -> bool:
    return hasattr(function, _LOCK)


@contextmanager
def unlocked(function: object) -> Iterator[None]:
    """Let the code in this context call `function` once, and no other marked function."""
    token = _unlocked.set({getattr(function, _LOCK, None)})
    try:
        yield
    finally:
        _unlocked.reset(token)
