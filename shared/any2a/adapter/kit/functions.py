"""Running the owner's code, where a framework would block the loop or hide what it raises."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from inspect import isasyncgen, isawaitable, iscoroutinefunction, isgenerator
from typing import Any

from any2a.adapter.errors import AuthRequired, Failed, Rejected, contained
from any2a.adapter.kit.endings import causes
from any2a.adapter.threads import in_thread


async def call_function(function: Callable[..., Any], arguments: Mapping[str, Any]) -> object:
    """Call a function of any kind without blocking the loop. A generator gives a list.

    `sys.exit()` in it becomes an ordinary exception.
    """
    with contained():
        if iscoroutinefunction(function):
            return await function(**arguments)
        result = await in_thread(partial(function, **arguments))
        if isasyncgen(result):
            return [item async for item in result]
        if isgenerator(result):
            return await in_thread(list, result)
        return await result if isawaitable(result) else result


@contextmanager
def unwrapped(*wrappers: type[BaseException]) -> Iterator[None]:
    """Let `Rejected`, `AuthRequired` and `Failed` out of a framework's own exceptions.

    `wrappers` are the classes of those. Any other error stays as it is.
    """
    try:
        yield
    except wrappers as error:
        cause = next((each for each in causes(error) if not isinstance(each, wrappers)), None)
        if isinstance(cause, Rejected | AuthRequired | Failed):
            raise cause from cause.__cause__
        raise
