"""A plain function as an agent."""

import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing
from functools import partial
from typing import Any

from any2a.adapter.contract import Adapter, Profile
from any2a.adapter.events import Answer, Approval, Delta, Event, Paused, Progress, Question
from any2a.adapter.files import File
from any2a.adapter.registry import is_agent
from any2a.adapter.signatures import factory_cure, makes_an_agent
from any2a.adapter.threads import in_thread
from any2a.adapter.turn import Turn


class FunctionAdapter(Adapter):
    """Calls a function with the text, or with the `Turn` if its parameter says so."""

    state_format = "function/1"

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._source = function.func if isinstance(function, partial) else function
        signature = inspect.signature(function)
        name = self._source.__name__
        self._if_factory = factory_cure(name, signature)
        try:
            first = next(iter(signature.bind("").arguments))
        except TypeError:
            raise TypeError(
                f"A function served as an agent takes one argument, the text or the Turn, but "
                f"{name} takes {signature}. If it builds the agent, {self._if_factory}."
            ) from None
        if makes_an_agent(name, function):
            raise TypeError(
                f"{name} looks like a function that builds an agent. If so, {self._if_factory}. "
                "If it answers messages itself, name its parameter `text`."
            )
        annotation = signature.parameters[first].annotation
        type_name = getattr(annotation, "__name__", str(annotation)).rpartition(".")[2]
        unannotated = annotation is inspect.Parameter.empty
        self._takes_turn = first == "turn" if unannotated else type_name == "Turn"
        self._may_block = not (
            inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
        )

    async def describe(self) -> Profile:
        name = self._source.__name__
        return Profile(
            name=name if name.isidentifier() else None,
            description=inspect.getdoc(self._source),
            media_types=["*/*"] if self._takes_turn else [],
        )

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        argument = turn if self._takes_turn else turn.prompt or turn.text or _answer_text(turn)
        if self._may_block:
            result = await in_thread(self._function, argument)
        else:
            result = self._function(argument)
        if inspect.isawaitable(result):
            result = await result
        if is_agent(result):
            # Some agents can be written as JSON, which would give the caller their instructions.
            raise TypeError(f"The function gave an agent, not an answer: {self._if_factory}.")
        if inspect.isgenerator(result):
            result = _off_the_loop(result)
        if not inspect.isasyncgen(result):
            yield _outcome(result)
            return

        written: list[str] = []
        files: list[File] = []
        async with aclosing(result) as items:
            async for item in items:
                event = Delta(item) if isinstance(item, str) else item
                if isinstance(event, Delta):
                    written.append(event.text)
                    yield event
                elif isinstance(event, Progress):
                    yield event
                elif isinstance(event, File):
                    files.append(event)
                else:
                    for file in files:
                        turn.attach(file)
                    yield _outcome(event, "".join(written))
                    return
        yield Answer("".join(written), files=files)


def _answer_text(turn: Turn) -> str:
    """Answers that came as data, for a function that takes only text."""
    words = {True: "yes", False: "no"}
    return "\n".join(words[a] if isinstance(a, bool) else str(a) for a in turn.answers.values())


def _outcome(result: Any, written: str = "") -> Answer | Paused:
    match result:
        case Answer() | Paused():
            return result
        case Approval() | Question():
            return Paused([result])
        case str():
            return Answer(result)
        case File():
            return Answer(files=[result])
    return Answer(written, data=result)


async def _off_the_loop(items: Generator[Any, Any, Any]) -> AsyncGenerator[Any, None]:
    def step() -> tuple[Any, bool]:
        try:
            return next(items), True
        except StopIteration as end:
            return end.value, False

    more = True
    while more:
        item, more = await in_thread(step)
        if item is not None:
            yield item
