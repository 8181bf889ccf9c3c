"""The `any2a` command."""

from any2a.cli.commands import main

__all__ = ["main"]
