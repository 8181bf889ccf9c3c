"""What a TARGET points at on disk. Nothing is imported here."""

import os
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from fnmatch import fnmatch
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import decode_source
from pathlib import Path
from symtable import symtable

from any2a.cli.exits import BadInput


class Layout(Enum):
    MODULE = auto()
    FILE = auto()
    FOLDER = auto()
    """A package, or a folder with an `agent.py`."""
    PROJECT = auto()
    """A framework's own file, which its adapter reads."""


@dataclass(frozen=True)
class Target:
    layout: Layout
    source: str
    name: str = ""

    @property
    def folder(self) -> Path:
        if self.layout is Layout.MODULE:
            path = Path(*self.source.split("."))
            return next(each for each in (path, *path.parents) if each.is_dir()).resolve()
        path = Path(self.source).resolve()
        return path if self.layout is Layout.FOLDER else path.parent

    def __str__(self) -> str:
        return f"{self.source}:{self.name}" if self.name else self.source


def locate(text: str) -> Target:
    source, name = _split(text)
    path = Path(source)
    if source.endswith(".py") or is_project_file(path.name):
        if path.is_file():
            return Target(Layout.FILE if path.suffix == ".py" else Layout.PROJECT, source, name)
        raise BadInput(f"There is no file {path} in {Path.cwd()}. Check TARGET.")
    is_module = all(part.isidentifier() for part in source.split("."))
    # Python, too, prefers shop.py to a folder shop that is no package.
    shadowed = is_module and Path(f"{source}.py").is_file() and not _is_package(path)
    if path.is_dir() and not shadowed:
        if found := _in_folder(path, name) or _one_level_down(path, name):
            return found
        if not is_module:
            raise BadInput(
                f"Found no agent in {path.resolve()}. Looked for {', '.join(_usual_files())} and "
                "agent.py, there and one folder down. Name yours, as in main.py or main.py:NAME."
            )
    if name[:1].isdigit():
        raise BadInput(f"{text} looks like an address. A URL starts with http:// or https://.")
    if not is_module:
        raise BadInput(
            f"{source!r} is no module, folder, .py file or project file. "
            "Give module:name or file.py[:name]."
        )
    return Target(Layout.MODULE, source, name)


def _split(text: str) -> tuple[str, str]:
    source, _, name = text.rpartition(":")
    # A Windows path has a colon of its own.
    is_whole = not source or text.endswith(".py") or os.path.exists(text)
    return (text, "") if is_whole else (source, name)


def _in_folder(folder: Path, name: str) -> Target | None:
    for file in (folder / each for each in _usual_files()):
        # A file named for its framework describes the whole project. One named for the agent is
        # another way to write it, and code comes first. `package:name` is always Python's.
        yields = file.stem == "root_agent" and file.is_file() and _names_agent(folder)
        if file.is_file() and not (yields or (name and _is_package(folder))):
            return Target(Layout.PROJECT, str(file), name)
    has_code = has_agent_module(folder) or _is_package(folder)
    return Target(Layout.FOLDER, str(folder), name) if has_code else None


def _names_agent(folder: Path) -> bool:
    """Whether the folder's code has an agent, and not just the tools that a config names."""
    for file in (folder / name for name in ("__init__.py", "agent.py", "agent/__init__.py")):
        with suppress(OSError, SyntaxError, ValueError):
            table = symtable(decode_source(file.read_bytes()), file.name, "exec")
            bound = {each.get_name() for each in table.get_symbols() if each.is_local()}
            if bound & {"root_agent", "app"}:
                return True
    return False


def _one_level_down(folder: Path, name: str) -> Target | None:
    inner = [each for each in sorted(folder.iterdir()) if holds_source(each)]
    found = [
        target
        for each in inner
        if (target := _in_folder(each, name))
        and (target.layout is Layout.PROJECT or has_agent_module(each))
    ]
    if len(found) > 1:
        sources = " ".join(target.source for target in found)
        raise BadInput(f"There are several agents here. Name one, or all to serve: {sources}")
    return found[0] if found else None


def holds_source(folder: Path) -> bool:
    """Whether this is a folder of the user's own code, that can be read."""
    foreign = folder.name.startswith(".") or folder.name == "node_modules"
    readable = folder.is_dir() and os.access(folder, os.R_OK | os.X_OK)
    return readable and not foreign and not (folder / "pyvenv.cfg").exists()


def has_agent_module(folder: Path) -> bool:
    return (folder / "agent.py").is_file() or _is_package(folder / "agent")


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file()


@cache
def _readers() -> list[EntryPoint]:
    """Each is named by a pattern for its files. Exact names come first."""
    return sorted(entry_points(group="any2a.projects"), key=lambda each: "*" in each.name)


def reader_of(file_name: str) -> EntryPoint | None:
    return next((each for each in _readers() if fnmatch(file_name, each.name)), None)


def is_project_file(file_name: str) -> bool:
    return reader_of(file_name) is not None


def _usual_files() -> list[str]:
    """A folder holds many files that fit a pattern, such as compose.yaml. These are agents."""
    return [each.name.replace("*", "root_agent") for each in _readers()]
