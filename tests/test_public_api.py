"""What users may rely on. A released line of `public_api.txt` can only gain optional arguments.

To write the file again after adding to the API: python -m tests.test_public_api
"""

import dataclasses
import enum
import inspect
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import click

from any2a import Server, to_a2a
from any2a.cli import main
from tests import environments
from tests.frameworks import FRAMEWORKS, NAMES

PINNED = Path(__file__).with_name("public_api.txt")
MODULES = ["any2a", "any2a.adapter", "any2a.auth", "any2a.testing"]
MODULES += [f"any2a_{name}" for name in NAMES]


class Shown(str):
    __repr__ = str.__str__


def signature(function):
    """Names, kinds and defaults. Annotations print differently from one Python to the next."""

    def bare(parameter):
        default = parameter.default
        if inspect.isfunction(default):
            default = Shown("<function>")
        return parameter.replace(annotation=parameter.empty, default=default)

    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature(bare(p) for p in parameters if not p.name.startswith("_")))


def describe(name, thing):
    if inspect.isfunction(thing):
        yield f"{'async ' * inspect.iscoroutinefunction(thing)}{name}{signature(thing)}"
    elif not inspect.isclass(thing):
        yield name
    elif issubclass(thing, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value!r}" for member in thing)
    else:
        made_by_users = inspect.isfunction(thing.__init__) and thing is not Server
        yield name + (signature(thing) if made_by_users else "")
        fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
        ours = (vars(base) for base in thing.__mro__ if base.__module__.startswith("any2a"))
        for member in sorted({key for names in ours for key in names} - {f.name for f in fields}):
            if not member.startswith(("_", "test_", "pytest")):
                value = getattr(thing, member)
                yield from describe(f"{name}.{member}", getattr(value, "__func__", value))


def exports(modules):
    seen = {}
    for module in map(import_module, modules):
        for name in module.__all__:
            thing, full_name = getattr(module, name), f"{module.__name__}.{name}"
            if (first := seen.setdefault(id(thing), full_name)) == full_name:
                yield from describe(full_name, thing)
            else:
                yield f"{full_name} = {first}"


def exports_in(environment, module):
    code = "import sys, tests.test_public_api as t; print(*t.exports(sys.argv[1:]), sep='\\n')"
    command = [environments.python_of(environment), "-c", code, "any2a.adapter", module]
    printed = subprocess.check_output(command, cwd=environments.ROOT, text=True)
    return [line for line in printed.splitlines() if f"{module}." in line]


def surface():
    yield from exports(MODULES)
    for name, framework in FRAMEWORKS.items():
        if framework.environment:
            yield from exports_in(framework.environment, f"any2a_{name}")
    for name, command in sorted(main.commands.items()):
        words = [
            "/".join(p.opts) if isinstance(p, click.Option) else p.name.upper()
            for p in command.params
        ]
        yield f"$ any2a {name} {' '.join(words)}"
    for route in to_a2a(lambda text: text).routes:
        if not route.path.startswith("/playground/"):
            yield f"{' '.join(sorted(route.methods - {'HEAD'}))} {route.path}"


def test_the_public_surface_is_as_pinned():
    assert list(surface()) == PINNED.read_text().splitlines()


def test_the_reference_names_all_of_it():
    reference = (PINNED.parent.parent / "docs/api.md").read_text()
    names = {name for module in map(import_module, MODULES) for name in module.__all__}
    options = {*inspect.signature(to_a2a).parameters}
    assert {name for name in names | options if f"`{name}" not in reference} == set()


def test_importing_the_core_loads_no_framework_and_no_server():
    code = "import sys, any2a; any2a.current_turn; print(*sys.modules); any2a.to_a2a; "
    code += "any2a.RemoteAgent; print(*sys.modules)"
    printed = subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    )
    at_first, in_use = (set(line.split()) for line in printed.stdout.splitlines())
    assert not at_first & {"a2a", "starlette", "httpx"}
    assert not in_use & {"google.adk", "pydantic_ai", "langgraph", "semantic_kernel"}


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in surface()))
