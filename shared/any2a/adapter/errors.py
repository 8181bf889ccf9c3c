"""Exceptions whose text is written for the caller or the developer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal


class Rejected(Exception):
    """Raise in a tool to end the task as `rejected`. The caller sees the text."""


class AuthRequired(Exception):
    """Raise in a tool to make the task wait as `auth-required`. The caller sees the text.

    Say where to sign in: credentials arrive out of band, and any message resumes the task.
    """


class CredentialsLost(AuthRequired):
    """A turn needs its caller's credentials, which went with the process that began it."""


class Failed(Exception):
    """Raise to end the task as `failed`. Unlike any other error's text, the caller sees this."""


class AgentChanged(Failed):
    """Raise when a stored pause no longer fits the agent, before anything has run."""

    def __init__(self) -> None:
        super().__init__(
            "The agent has changed since it asked, and no longer waits for this answer. Nothing "
            "that was not approved has run. Send your request again."
        )


class Outgrown(Failed):
    """The conversation no longer fits its model. A calling agent then starts a new one."""

    def __init__(self) -> None:
        super().__init__("This conversation has outgrown the model. Start a new conversation.")


class Refused(Rejected):
    """The model or its provider would not answer. `kind` is `refusal`, `safety` or `filter`."""

    def __init__(self, kind: Literal["refusal", "safety", "filter"]) -> None:
        self.kind = kind
        super().__init__(
            {
                "refusal": "The model refused to answer.",
                "safety": "The model's provider blocked this for safety.",
                "filter": "A content filter of the model's provider blocked this.",
            }[kind]
        )


class Stopped(BaseException):
    """Raise to leave a framework's run, and catch around it. It gets past `except Exception`."""


class UnreadableState(Exception):
    """A conversation's stored state cannot be read, so it must not be replaced."""


def unwrap(error: BaseException, is_wrapper: Callable[[BaseException], bool]) -> BaseException:
    """The exception that a framework has wrapped in its own, however often."""
    seen: set[int] = set()  # An error can be raised from itself.
    while is_wrapper(error) and error.__cause__ and id(error) not in seen:
        seen.add(id(error))
        error = error.__cause__
    return error


@contextmanager
def contained() -> Iterator[None]:
    """Wrap a tool call, inside the asyncio task that runs it, so that `sys.exit()` is an error.

    asyncio stops the whole event loop when `SystemExit` leaves a task.
    """
    try:
        yield
    except SystemExit as error:
        raise exit_as_error(error) from error


def exit_as_error(error: SystemExit) -> RuntimeError:
    return RuntimeError(f"The agent's code called sys.exit({error.code!r}).")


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
