import sys
import threading

import pytest

from any2a.adapter import call_function


def plain(function):
    return function


async def coroutine(function):
    return function


def generator(function):
    yield from function


async def async_generator(function):
    for item in function:
        yield item


@pytest.mark.parametrize(
    "tool", [plain, coroutine, generator, async_generator, lambda function: coroutine(function)]
)
async def test_each_kind_of_function_gives_its_result(tool):
    assert await call_function(tool, {"function": [1, 2]}) == [1, 2]


async def test_a_sync_function_runs_off_the_loop():
    assert await call_function(threading.get_ident, {}) != threading.get_ident()


async def test_an_exit_is_an_error():
    async def leave():
        sys.exit(2)

    with pytest.raises(Exception, match=r"sys\.exit"):
        await call_function(leave, {})
