"""From TARGET (`module:name` or `file.py[:name]`) to the object that it names."""

import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Iterable
from functools import reduce
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from any2a._serving import to_a2a
from any2a.adapter import Adapter
from any2a.cli.exits import BadInput
from any2a.client import RemoteAgentError
from any2a.server.app import AgentApp

_USUAL_NAMES = ("app", "root_agent", "agent", "graph")


def load_app(target: str, **options: Any) -> AgentApp:
    """The app that serves TARGET. Options that are not `None` go to `to_a2a`."""
    found = _find(target)
    given = {name: value for name, value in options.items() if value is not None}
    if not isinstance(found, AgentApp):
        try:
            return cast(AgentApp, to_a2a(found, **given))
        except (TypeError, ValueError, ModuleNotFoundError) as error:
            raise BadInput(f"Cannot serve {target}: {error}") from error
    if given:
        name = next(iter(given))
        raise BadInput(
            f"{target} is already an app, so --{name.replace('_', '-')} cannot change it. "
            f"Pass {name}= to its to_a2a() call, or name the agent: {split(target)[0]}:NAME."
        )
    return found


def split(target: str) -> tuple[str, str]:
    """TARGET's file or module, and the name in it, which may be empty."""
    source, _, name = target.rpartition(":")
    # A Windows path has a colon of its own.
    return (source, name) if source and not target.endswith(".py") else (target, "")


def _find(target: str) -> object:
    source, name = split(target)
    if name[:1].isdigit():
        raise BadInput(f"{target} looks like an address. A URL starts with http:// or https://.")
    try:
        module = _import_file(Path(source)) if source.endswith(".py") else _import_module(source)
    except BadInput:
        raise
    except RemoteAgentError as error:
        raise BadInput(f"Cannot load {source}: {error}") from error
    except Exception as error:
        raise BadInput(f"Cannot load {source}.\n{_own_traceback(error)}") from error
    if not name:
        return _obvious(module, source)
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError as error:
        names = _candidates(module)
        cure = (
            f"Try {_choices(source, names)}." if names else "Name a variable that holds an agent."
        )
        raise BadInput(f"{source} has no {name!r}. {cure}") from error


def _own_traceback(error: Exception) -> str:
    """The traceback from the user's code on, without the frames that imported it."""
    step = error.__traceback__
    while step and step.tb_frame.f_code.co_name != "<module>":
        step = step.tb_next
    # A syntax error has no such frame, and names its own line.
    shown = step if step or isinstance(error, SyntaxError) else error.__traceback__
    return "".join(traceback.format_exception(type(error), error, shown)).rstrip()


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise BadInput(f"There is no file {path} in {Path.cwd()}. Check TARGET.")
    # Inside a package, the file is imported as part of it, so that relative imports work.
    file = path.resolve()
    root, names = file.parent, [] if file.stem == "__init__" else [file.stem]
    while (root / "__init__.py").is_file():
        root, names = root.parent, [root.name, *names]
    sys.path.insert(0, str(root))
    name = ".".join(names)
    importable = names[0] != "__main__" and "." not in "".join(names)
    top = importlib.util.find_spec(names[0]) if importable else None
    if not top or not Path(top.origin or "").is_relative_to(root):
        raise BadInput(
            f"Python cannot import {path} as {name!r}: that name is taken, or holds a dot. "
            "Rename it."
        )
    return importlib.import_module(name)


def _import_module(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise BadInput(f"{name!r} is no module or .py file. Give module:name or file.py[:name].")
    sys.path.insert(0, str(Path.cwd()))
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        # A module that the user's own code lacks is best shown by its traceback.
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise BadInput(
            f"There is no module {name!r} in {Path.cwd()} or installed. "
            "Run this from its folder, or give the path of its file."
        ) from error


def _obvious(module: ModuleType, source: str) -> object:
    names = _candidates(module)
    usual = [name for name in _USUAL_NAMES if name in names]
    if usual or len(names) == 1:
        return getattr(module, (usual or names)[0])
    if names:
        raise BadInput(
            f"{source} holds several things to serve. Name one: {_choices(source, names)}."
        )
    raise BadInput(
        f"Found no agent in {source}. Give it a top-level one, and name it {source}:NAME."
    )


def _candidates(module: ModuleType) -> list[str]:
    """The names of the most agent-like things. Beside an agent, a function is just its tool."""
    frameworks = tuple(f"{point.name}." for point in entry_points(group="any2a.adapters"))

    def rank(name: str, value: object) -> int:
        if isinstance(value, AgentApp):
            return 4
        if isinstance(value, Adapter):
            return 3
        if any(f"{kind.__module__}.".startswith(frameworks) for kind in type(value).__mro__):
            return 0 if isinstance(value, type) else 2
        own_function = inspect.isfunction(value) and value.__module__ == module.__name__
        return 0 if not own_function else 2 if name in _USUAL_NAMES else 1

    ranks = {name: rank(name, value) for name, value in vars(module).items() if name[0] != "_"}
    best = max([1, *ranks.values()])
    return [name for name in ranks if ranks[name] == best]


def _choices(source: str, names: Iterable[str]) -> str:
    return " or ".join(f"{source}:{name}" for name in names)
