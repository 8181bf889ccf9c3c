"""Exceptions whose text is written for the caller or the developer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Rejected(Exception):
    """Raise in a tool to end the task as `rejected`. The caller sees the text."""


class AuthRequired(Exception):
    """Raise in a tool to make the task wait as `auth-required`. The caller sees the text.

    Say where to sign in: credentials arrive out of band, and any message resumes the task.
    """


class UnreadableState(Exception):
    """A conversation's stored state cannot be read, so it must not be replaced."""


def unwrap(error: BaseException, is_wrapper: Callable[[BaseException], bool]) -> BaseException:
    """The exception that a framework has wrapped in its own, however often."""
    while is_wrapper(error) and error.__cause__:
        error = error.__cause__
    return error


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap imports, so that a missing package names the extra of any2a that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is not installed. Install any2a with its {extra!r} extra: "
            f'pip install ".[{extra}]" in its checkout.',
            name=error.name,
        ) from error
