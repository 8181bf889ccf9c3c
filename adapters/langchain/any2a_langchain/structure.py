"""What a runnable is made of."""

import dis
import inspect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from types import FunctionType
from typing import Any, TypeAlias

from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.language_models import BaseLanguageModel
from langchain_core.prompts import BasePromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableBinding, RunnableParallel, RunnableSequence
from langchain_core.runnables.fallbacks import RunnableWithFallbacks
from langchain_core.runnables.retry import RunnableRetry
from langchain_core.tools import BaseTool

AnyRunnable: TypeAlias = Runnable[Any, Any]


def is_classic(part: object, name: str) -> bool:
    """Whether it is of that class of `langchain_classic`, which is slow to import."""
    return any(
        base.__name__ == name and base.__module__.startswith("langchain")
        for base in type(part).__mro__
    )


def is_memory(part: object) -> bool:
    """Whether it holds one conversation."""
    return isinstance(part, BaseChatMessageHistory) or is_classic(part, "BaseMemory")


def made_keys(parts: Iterable[object]) -> set[str]:
    """The keys that the dicts and `assign` steps among `parts` write."""
    return {key for part in parts if isinstance(part, RunnableParallel) for key in part.steps__}


def unbound(runnable: AnyRunnable) -> AnyRunnable:
    """What `with_config`, `with_types` and `bind` have wrapped."""
    return unbound(runnable.bound) if isinstance(runnable, RunnableBinding) else runnable


def steps_of(runnable: AnyRunnable) -> list[AnyRunnable]:
    """Those that run one after another, without their wrappers."""
    if isinstance(runnable, RunnableBinding | RunnableRetry):
        return steps_of(runnable.bound)
    if isinstance(runnable, RunnableWithFallbacks):
        return steps_of(runnable.runnable)
    if isinstance(runnable, RunnableSequence):
        return [inner for step in runnable.steps for inner in steps_of(step)]
    return [runnable]


def reachable(root: object, *, into_tools: bool = True) -> Iterator[object]:
    """`root`, the runnables and memories inside it, and those that its functions name."""
    seen, waiting = {}, [root]
    while waiting:
        part = waiting.pop()
        if id(part) not in seen:
            seen[id(part)] = part
            yield part
            if into_tools or not isinstance(part, BaseTool | BaseRetriever):
                waiting += reversed(list(_parts(part)))


def _parts(part: object) -> Iterator[object]:
    held: list[Any] = []
    if inspect.isfunction(part):
        with suppress(ValueError):  # It names a variable that is not yet set.
            names = inspect.getclosurevars(part)
            # `globals` also has those that only share their name with an attribute.
            read = {op.argval for op in dis.get_instructions(part) if op.opname == "LOAD_GLOBAL"}
            named = [value for name, value in names.globals.items() if name in read]
            held = [*names.nonlocals.values(), *named]
        yield from _memories_named(part, held)
    # The prompts inside a prompt word its examples, and are filled from those.
    elif not (isinstance(part, BaseLanguageModel | BasePromptTemplate) or is_memory(part)):
        held = list(vars(part).values())
    while held:
        value = held.pop(0)
        if isinstance(value, dict | list | tuple):
            items = value.values() if isinstance(value, dict) else value
            # A RunnableBranch holds pairs. Deeper than that is data.
            held += [each for each in items if isinstance(each, Runnable | tuple)]
        elif isinstance(value, Runnable) or inspect.isfunction(value) or _is_agent(value):
            yield value
        elif is_memory(owner := value.__self__ if inspect.ismethod(value) else value):
            yield owner
        elif inspect.ismethod(value) and inspect.isfunction(value.__func__):
            yield from _memories_named(value.__func__, [owner])


def _memories_named(function: FunctionType, owners: Iterable[object]) -> Iterator[object]:
    """Those that it reads as an attribute, as in `self.history`."""
    for owner, name in product(owners, function.__code__.co_names):
        if is_memory(held := inspect.getattr_static(owner, name, None)):
            yield held


def _is_agent(value: object) -> bool:
    return is_classic(value, "BaseSingleActionAgent") or is_classic(value, "BaseMultiActionAgent")
