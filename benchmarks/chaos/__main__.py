"""Kills and restarts servers under load, and fails if work is lost or a tool runs twice."""

import asyncio
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from benchmarks.chaos import approvals, chain
from tests.frameworks import NAMES
from tests.postgres import Postgres


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(["approvals", "chain"]))
@click.option("--store", type=click.Choice(["postgres", "sqlite"]), default="postgres")
@click.option("--conversations", type=click.IntRange(1, 5000), default=1000, help="For approvals.")
@click.option(
    "--frameworks",
    type=click.Choice(NAMES),
    nargs=3,
    default=("adk", "pydantic_ai", "langgraph"),
    help="For the chain, from its front to its far end.",
)
def main(only: str | None, store: str, conversations: int, frameworks: tuple[str, ...]) -> None:
    runs = {
        "approvals": lambda url, ledger: approvals.run(url, ledger, conversations),
        "chain": lambda url, ledger: chain.run(url, ledger, frameworks),
    }
    failed = False
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(Postgres()) if store == "postgres" else None
        for name in [only] if only else runs:
            click.echo(f"{name}:")
            url = postgres.new_database() if postgres else f"sqlite:///{folder}/{name}.db"
            for fault, count in asyncio.run(runs[name](url, folder / name)).items():
                click.echo(f"{count:6} {fault}")
                failed |= count > 0
    sys.exit(failed)


if __name__ == "__main__":
    main()
