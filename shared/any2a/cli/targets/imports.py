"""Importing the user's code as its own tools would."""

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from any2a.cli.exits import BadInput
from any2a.cli.targets.layouts import Layout, Target
from any2a.client import RemoteAgentError


def import_target(target: Target) -> ModuleType:
    if target.layout is Layout.MODULE:
        return _import_module(target.source)
    if target.layout is Layout.FOLDER:
        return _import_folder(target.folder)
    return _import_file(Path(target.source))


def _import_file(path: Path) -> ModuleType:
    # Inside a package, the file is imported as part of it, so that relative imports work.
    file = path.resolve()
    root, names = file.parent, [] if file.stem == "__init__" else [file.stem]
    while (root / "__init__.py").is_file():
        root, names = root.parent, [root.name, *names]
    hidden = _installed(names[0], root)
    sys.path.insert(0, str(root))
    name = ".".join(names)
    if "." in "".join(names) or not _leads_to(names[0], root):
        raise BadInput(
            f"Python cannot import {path} as {name!r}: that name is taken, or holds a dot. "
            "Rename it."
        )
    return _import(name, root, hidden)


def _import_folder(folder: Path) -> ModuleType:
    """As a package, with or without `__init__.py`, so that relative imports work."""
    is_package = (folder / "__init__.py").is_file()
    hidden = _installed(folder.name, folder.parent)
    sys.path.insert(0 if is_package else len(sys.path), str(folder.parent))
    if _leads_to(folder.name, folder.parent):
        # Last, for a script that imports its neighbours by their bare names.
        sys.path.append(str(folder))
        return _import(folder.name, folder.parent, hidden)
    files = (folder / name for name in ("__init__.py", "agent.py", "agent/__init__.py"))
    return _import_file(next(file for file in files if file.is_file()))


def _import(name: str, root: Path, hidden: Path | None) -> ModuleType:
    # For imports from the project's top, as under `python -m`. Last, so that it hides nothing.
    sys.path.append(str(Path.cwd()))
    try:
        return importlib.import_module(name)
    except (ImportError, AttributeError) as error:
        if hidden:
            error.add_note(
                f"Your {name.partition('.')[0]!r} in {root} hides {hidden}. If the code needs that "
                "one, rename yours, or name it as a module from a folder above: outer.inner.agent."
            )
        raise


def _installed(name: str, root: Path) -> Path | None:
    """What `name` imports now, and no longer will once `root` comes first."""
    place = _place_of(name)
    return place if place and place.parent != root else None


def _leads_to(name: str, root: Path) -> bool:
    """Whether importing `name` would give what `root` holds under it."""
    place = _place_of(name)
    return place is not None and place.parent == root


def _place_of(name: str) -> Path | None:
    usable = name and name != "__main__" and "." not in name
    if not usable or not (spec := importlib.util.find_spec(name)):
        return None
    if folders := spec.submodule_search_locations:
        return Path(next(iter(folders))).resolve()
    # The origin of a module inside the interpreter is a word, such as "built-in".
    return Path(spec.origin).resolve() if spec.origin and spec.has_location else None


def _import_module(name: str) -> ModuleType:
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


def refuse_shared_modules(folders: Iterable[str]) -> None:
    """A process has one module of a name, so one project would silently get the other's."""
    seen: dict[str, Path] = {}
    for folder in {Path(each).resolve() for each in folders}:
        for file in (*folder.glob("*.py"), *folder.glob("*/__init__.py")):
            name = file.relative_to(folder).parts[0].removesuffix(".py")
            if name in sys.modules and name != "__main__" and seen.setdefault(name, file) != file:
                raise BadInput(
                    f"{seen[name]} and {file} are both imported as {name!r}, and one process can "
                    "hold only one. Rename one, import them relatively, or serve each by itself."
                )


@contextmanager
def loading(source: str) -> Iterator[None]:
    """Turn what goes wrong into a message, with a traceback only of the user's own code."""
    try:
        yield
    except BadInput:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, RemoteAgentError) or is_refusal(error):
            raise BadInput(f"Cannot load {source}: {error}") from error
        raise BadInput(f"Cannot load {source}.\n{_own_traceback(error)}") from error


def is_refusal(error: BaseException) -> bool:
    """Whether any2a or an adapter raised this with a cure, and not for a line of the user's."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return (
        isinstance(error, TypeError | ValueError | ModuleNotFoundError)
        and frames[-1].f_globals.get("__name__", "").startswith("any2a")
        and not any(
            frame.f_code.co_name == "<module>"
            and not frame.f_globals.get("__name__", "").startswith("any2a")
            for frame in frames
        )
    )


def _own_traceback(error: BaseException) -> str:
    """The traceback from the user's code on, without the frames that imported it."""
    step = error.__traceback__
    while step and step.tb_frame.f_code.co_name != "<module>":
        step = step.tb_next
    # A syntax error has no such frame, and names its own line. Nor has a mistake in a project file.
    return "".join(traceback.format_exception(type(error), error, step, chain=bool(step))).rstrip()
