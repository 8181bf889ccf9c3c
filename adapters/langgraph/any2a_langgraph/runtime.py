"""What LangGraph's own server gives a graph whose owner gives none: a context and a store."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from any2a.adapter import Turn
from any2a_langgraph.structure import Graph

log = logging.getLogger("any2a")


def default_context(graph: Graph) -> Callable[[Turn], Any] | None:
    """Makes a `context_schema` from its defaults, if it has one for each field."""
    schema: Any = graph.context_schema
    if schema is None:
        return None
    if inspect.isclass(schema) and issubclass(schema, dict):
        return lambda turn: _NoSettings()
    try:
        inspect.signature(schema).bind()
    except TypeError as error:
        log.warning(
            "runtime.context will be None, since %s is %s. Pass "
            "LangGraphAdapter(graph, context=lambda turn: %s(...)).",
            *(schema.__name__, error, schema.__name__),
        )
        return None
    return lambda turn: schema()


class _NoSettings(dict[str, Any]):
    def __bool__(self) -> bool:
        return True  # Or LangGraph replaces it with None.


class _CallersStore(InMemoryStore):
    """Unlike its base, it can be held weakly."""


class _Stores:
    def __init__(self) -> None:
        self.in_use: WeakValueDictionary[str, _CallersStore] = WeakValueDictionary()
        self.filled: dict[str, _CallersStore] = {}


# By the server's loop and not on the adapter, which a Factory makes anew for each turn.
_stores: WeakKeyDictionary[asyncio.AbstractEventLoop, _Stores] = WeakKeyDictionary()


@contextmanager
def callers_store(turn: Turn) -> Iterator[BaseStore]:
    """A store in memory for this agent and caller. It is kept only while it holds something."""
    stores = _stores.setdefault(asyncio.get_running_loop(), _Stores())
    store = stores.in_use.setdefault(turn.caller_key, _CallersStore())
    try:
        yield store
    finally:
        if store.list_namespaces(limit=1):
            stores.filled[turn.caller_key] = store
