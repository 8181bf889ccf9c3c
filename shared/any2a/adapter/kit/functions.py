"""Running a tool's function, for frameworks that would run a sync one on the event loop."""

from collections.abc import Callable, Mapping
from functools import partial
from inspect import isasyncgen, isawaitable, iscoroutinefunction, isgenerator
from typing import Any

from any2a.adapter.errors import contained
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
