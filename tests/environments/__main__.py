"""`python -m tests.environments`: make, pin, check or enter the environments."""

import os
import subprocess
import sys

import click

from tests import environments
from tests.frameworks import FRAMEWORKS

NAME = click.Choice(environments.NAMES)


@click.group()
def main():
    pass


@main.command()
def make():
    """Install every environment."""
    for name in environments.NAMES:
        environments.python_of(name)


@main.command()
@click.argument("names", nargs=-1, type=NAME)
@click.option("--upgrade", is_flag=True, help="Move the pins on.")
def pin(names, upgrade):
    """Pin these environments, or all."""
    for name in names or environments.NAMES:
        environments.pin(name, *["--upgrade"] * upgrade)


@main.command()
def mypy():
    """Check the types of each adapter whose framework is installed only in an environment."""
    for name, framework in FRAMEWORKS.items():
        if framework.environment:
            there = ["--python-executable", environments.python_of(framework.environment)]
            cache = ["--cache-dir", f".mypy_cache/{name}"]
            command = [sys.executable, "-m", "mypy", *there, *cache, "-p", f"any2a_{name}"]
            if subprocess.run(
                command, env=os.environ | {"MYPYPATH": f"adapters/{name}"}
            ).returncode:
                sys.exit(1)


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("name", type=NAME)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def python(name, arguments):
    """Run an environment's Python, as in `python NAME -m pytest -x FILE`."""
    program = environments.python_of(name)
    os.execv(program, [program, *arguments])


main()
