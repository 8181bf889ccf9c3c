"""The graph that a `langgraph.json` names, served as `langgraph dev` would run it."""

import importlib
import importlib.util
import inspect
import json
import logging
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
    suppress,
)
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from pydantic import TypeAdapter

from any2a.adapter import Factory, Project, Rejected, Turn, in_thread
from any2a_langgraph import content
from any2a_langgraph.adapter import LangGraphAdapter

log = logging.getLogger("any2a")


def read(path: Path, name: str | None) -> Project:
    """The graph of that name, or the only one. Nothing is imported until it is loaded."""
    try:
        settings = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}.") from error
    graphs = settings.get("graphs") if isinstance(settings, dict) else None
    if not graphs or not isinstance(graphs, dict):
        raise ValueError(f'{path} names no graph. Add "graphs": {{"agent": "./agent.py:graph"}}.')
    if name not in graphs:
        if name or len(graphs) > 1:
            problem = f"has no graph {name!r}" if name else "holds several graphs"
            choices = " or ".join(f"{path}:{each}" for each in graphs)
            raise ValueError(f"{path} {problem}. Name one: {choices}.")
        [name] = graphs
    entry = graphs[name] if isinstance(graphs[name], dict) else {"path": graphs[name]}
    source, _, variable = str(entry.get("path")).rpartition(":")
    if not source or not variable.isidentifier():
        raise ValueError(f'In {path}, the graph {name!r} needs a path such as "./agent.py:graph".')
    if settings.get("auth"):
        log.warning("any2a does not run the auth handlers of %s. Give it auth of its own.", path)
    if settings.get("store"):
        log.warning(
            "any2a does not build the store of %s, so a search has no semantic index. To have "
            "one, serve LangGraphAdapter(graph, store=...) from a file of your own.",
            path,
        )

    folder = path.resolve().parent
    env = settings.get("env")
    return Project(
        load=partial(_load, folder, settings.get("dependencies") or [], source, variable),
        name=name,
        description=entry.get("description"),
        env=folder / env if isinstance(env, str) else env,
    )


def _load(folder: Path, dependencies: list[str], source: str, variable: str) -> object:
    # LangGraph's server installs the local dependencies, which may have their packages in src/.
    local = [(folder / each).resolve() for each in dependencies if each.startswith(".")]
    for place in (folder, *local):
        for root in (place.parent if _is_package(place) else place, place, place / "src"):
            _add_to_path(root)
    is_file = source.endswith(".py") or "/" in source
    module = _import_file(folder / source) if is_file else importlib.import_module(source)
    if not hasattr(module, variable):
        raise ValueError(f"{source} has no {variable!r}. Correct its path in langgraph.json.")
    found = getattr(module, variable)
    return _factory(found) if inspect.isroutine(found) else _adapted(found)


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file() and folder.name.isidentifier()


def _add_to_path(root: Path) -> None:
    if root.is_dir() and str(root) not in sys.path:
        sys.path.insert(0, str(root))


def _import_file(path: Path) -> ModuleType:
    """Under its own name, so that relative imports work and a checkpoint finds its classes."""
    file = path.resolve()
    if not file.is_file():
        raise ValueError(f"There is no file {file}. Correct its path in langgraph.json.")
    root, names = file.parent, [] if file.stem == "__init__" else [file.stem]
    while _is_package(root) and not (root.name == "src" and str(root) in sys.path):
        root, names = root.parent, [root.name, *names]
    _add_to_path(root)
    name = ".".join(names)
    with suppress(ModuleNotFoundError):
        if (spec := importlib.util.find_spec(name)) and Path(spec.origin or "") == file:
            return importlib.import_module(name)
    # The name is taken, or is no module's name.
    spec = importlib.util.spec_from_file_location(f"any2a_project_{file.stem}", file)
    if spec is None or spec.loader is None:
        raise ValueError(f"{file} is not a Python file. any2a serves only graphs in Python.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _factory(make: Callable[..., Any]) -> Factory:
    parameters = inspect.signature(make).parameters.values()
    wanted = [p for p in parameters if p.default is p.empty or p.name == "config"]
    wanted = [p for p in wanted if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if len(wanted) > 1 or any("Runtime" in str(p.annotation) for p in wanted):
        raise TypeError(
            f"any2a can give {make.__name__} a config, but nothing of LangGraph's server. Serve "
            f"Factory(lambda turn: {make.__name__}(...)) from a file of your own."
        )

    @asynccontextmanager
    async def made(turn: Turn) -> AsyncIterator[object]:
        config = {"configurable": {"thread_id": turn.conversation_key}}
        graph = await in_thread(make, **{parameter.name: config for parameter in wanted})
        async with AsyncExitStack() as cleanup:
            if inspect.isawaitable(graph):
                graph = await graph
            if isinstance(graph, AbstractAsyncContextManager):
                graph = await cleanup.enter_async_context(graph)
            elif isinstance(graph, AbstractContextManager):
                graph = cleanup.enter_context(graph)
            yield _adapted(graph)

    return Factory(made)


def _adapted(graph: object) -> object:
    """With no code to say what goes in and out, callers get what LangGraph's server gives."""
    if isinstance(graph, StateGraph):
        graph = graph.compile()
    if not isinstance(graph, Pregel):
        return graph
    options: dict[str, Any] = {}
    try:
        content.default_to_input(graph)
    except ValueError:
        options["to_input"] = partial(_json_input, _input_schema(graph))
    try:
        content.default_to_answer(graph)
    except ValueError:
        options["to_answer"] = lambda state: state
    return LangGraphAdapter(graph, **options)


def _input_schema(graph: Any) -> Mapping[str, Any]:
    # Pydantic has no schema for some types, such as typing.TypedDict before Python 3.12.
    with suppress(Exception):
        return TypeAdapter(graph.builder.input_schema).json_schema()
    with suppress(AttributeError):
        fields = graph.builder.input_schema.__annotations__
        types = {key: {"type": "string"} if kind is str else {} for key, kind in fields.items()}
        return {"properties": types}
    return {}


def _json_input(schema: Mapping[str, Any], turn: Turn) -> Any:
    """A JSON object as it is, or the text for an input that needs just one string."""
    fields = schema.get("properties", {})
    given = turn.data[0] if turn.data else None
    with suppress(ValueError):
        given = given or json.loads(turn.text)
    # LangGraph drops unknown keys without a word.
    if isinstance(given, dict) and (not fields or given.keys() <= fields.keys()):
        return given
    needed = schema.get("required") or list(fields)
    if len(needed) == 1 and fields[needed[0]].get("type") == "string":
        return {needed[0]: turn.prompt}
    keys = f" Its keys are: {', '.join(fields)}." if fields else ""
    raise Rejected(f"This agent takes a JSON object, as data or as text.{keys}")
