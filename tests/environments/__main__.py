"""`python -m tests.environments`: make, pin or enter the environments."""

import os

import click

from tests import environments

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


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("name", type=NAME)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def python(name, arguments):
    """Run an environment's Python, as in `python NAME -m pytest -x FILE`."""
    program = environments.python_of(name)
    os.execv(program, [program, *arguments])


main()
