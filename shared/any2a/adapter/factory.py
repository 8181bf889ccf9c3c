"""An agent that is made anew for each turn."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager
from contextvars import ContextVar
from functools import partial

from any2a.adapter.contract import Adapter, Profile
from any2a.adapter.events import Event
from any2a.adapter.lookup import adapter_for
from any2a.adapter.registry import is_agent
from any2a.adapter.threads import in_thread
from any2a.adapter.turn import Turn

_making: ContextVar[bool] = ContextVar("any2a_factory_is_making", default=False)


def in_factory() -> bool:
    """Whether a `Factory` is making its agent, which no other turn will then get.

    For the constructor of an adapter whose agent cannot be shared between callers.
    """
    return _making.get()


class Factory(Adapter):
    """Serves what `make` gives: an agent or an adapter, made for each turn and closed after it.

    `make` takes nothing or the `Turn`, and is sync, async or an async context manager. It is also
    called once for the card, with an empty `Turn`.
    """

    def __init__(self, make: Callable[..., object]) -> None:
        if not (inspect.isroutine(make) or inspect.isclass(make) or isinstance(make, partial)):
            raise TypeError(
                f"Factory takes a function that makes the agent, but got {type(make).__name__}. "
                "Pass the function without calling it."
            )
        signature = inspect.signature(make)
        self._takes_turn = _wants_turn(signature)
        if not _can_call(signature, self._takes_turn):
            raise TypeError(
                f"A Factory's function takes nothing or the Turn, but this one takes {signature}. "
                "Wrap it, as in Factory(lambda turn: make_agent(...))."
            )
        self._make = make

    async def describe(self) -> Profile:
        async with self._made(Turn()) as (adapter, profile):
            # The stored state is that of the adapter inside.
            vars(self).update(
                state_format=adapter.state_format, older_state_formats=adapter.older_state_formats
            )
            return profile

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        async with self._made(turn) as (adapter, _):
            if adapter.state_format != self.state_format:
                raise TypeError("A Factory must make agents of one kind, as they share a state.")
            async with aclosing(adapter.run(turn)) as events:
                async for event in events:
                    yield event

    @asynccontextmanager
    async def _made(self, turn: Turn) -> AsyncIterator[tuple[Adapter, Profile]]:
        async with AsyncExitStack() as cleanup:
            adapter = await self._make_adapter(turn, cleanup)
            cleanup.push_async_callback(adapter.aclose)
            yield adapter, await adapter.describe()

    async def _make_adapter(self, turn: Turn, cleanup: AsyncExitStack) -> Adapter:
        arguments = [turn] if self._takes_turn else []
        making = _making.set(True)
        try:
            if _is_async(self._make):
                made = self._make(*arguments)
            else:
                made = await in_thread(self._make, *arguments)
            if inspect.isawaitable(made):
                made = await made
            # Some agents are context managers too, and their adapters know what to do with that.
            if isinstance(made, AbstractAsyncContextManager) and not is_agent(made):
                made = await cleanup.enter_async_context(made)
            return adapter_for(made)
        finally:
            _making.reset(making)


def _wants_turn(signature: inspect.Signature) -> bool:
    """An optional parameter gets the turn only if it is named for it."""
    first = next(iter(signature.parameters.values()), None)
    if first is None or first.kind not in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD):
        return False
    # A framework's own factories take its `config`, and would fail on a turn in its place.
    return first.name == "turn" or (first.default is first.empty and first.name != "config")


def _can_call(signature: inspect.Signature, with_turn: bool) -> bool:
    try:
        signature.bind(*[None] * with_turn)
    except TypeError:
        return False
    return True


def _is_async(make: Callable[..., object]) -> bool:
    inner = inspect.unwrap(make)
    return inspect.iscoroutinefunction(inner) or inspect.isasyncgenfunction(inner)
