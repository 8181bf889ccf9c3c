"""Approvals, which kernel functions do not have on their own."""

from collections.abc import Callable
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
    """Put over `@kernel_function` to make the task wait for a person's yes before each call.

    Where nobody can be asked, as outside an any2a server, a call raises `PermissionError`.
    """
    if not isroutine(function):
        raise TypeError(
            f"requires_approval takes a function, not a {type(function).__name__}. "
            "Put it over the @kernel_function of each function that needs approval."
        )
    if needs_approval(function):
        return function
    lock = object()

    # The function guards itself, as no filter sees every way in which it can be called.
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


def needs_approval(method: object) -> bool:
    return hasattr(method, _LOCK)


def unlock(method: object) -> None:
    """Let the current asyncio task call `method` once."""
    _unlocked.set({getattr(method, _LOCK, None)})
