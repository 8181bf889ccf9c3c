"""Measures any2a and its peers in alternation on loopback, and prints the ratios.

A measure that cannot finish fails the command. A missed target does not: that also depends on what
else the machine is doing.
"""

import argparse
import asyncio
import sys
import time
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks import report
from benchmarks.measures import MEASURES
from benchmarks.results import Finding, Note, Ratio
from benchmarks.sizes import FULL, QUICK, Sizes
from benchmarks.stores import Stores
from tests.frameworks import FRAMEWORKS

_STUCK_SECONDS = 3600


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=MEASURES, metavar="NAME", help=f"of: {', '.join(MEASURES)}"
    )
    parser.add_argument(
        "--frameworks", nargs="+", choices=FRAMEWORKS, metavar="NAME", help="by default, all"
    )
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it all runs")
    parser.add_argument(
        "--report", type=Path, metavar="DIR", help="write benchmarks.md and benchmarks.svg there"
    )
    options = parser.parse_args(arguments)
    if sys.platform != "linux":
        parser.error("the benchmarks read Linux's process clocks and /proc, so run them on Linux")
    if options.report:
        options.report.mkdir(parents=True, exist_ok=True)

    sizes = QUICK if options.quick else FULL
    sizes = replace(sizes, frameworks=tuple(options.frameworks or sizes.frameworks))
    findings, failed = _measure(options.only or list(MEASURES), sizes)
    findings += [Note(f"Failed, and so left out: {name}.") for name in failed]
    if options.quick:
        findings.append(Note("This was a quick run, too small for its figures to mean anything."))
    text = f"{report.tables(findings)}\n\n{report.setting()}\n"
    print(f"\n{text}", end="")
    if options.report:
        _save(text, findings, options.report)
    return 1 if failed else 0


def _measure(names: Sequence[str], sizes: Sizes) -> tuple[list[Finding], list[str]]:
    findings: list[Finding] = []
    failed = []
    with Stores() as stores:
        for name in names:
            print(f"{name:12}", end="", file=sys.stderr, flush=True)
            began = time.monotonic()
            try:
                measure = MEASURES[name](sizes, stores)
                findings += asyncio.run(asyncio.wait_for(measure, _STUCK_SECONDS))
            except Exception:
                traceback.print_exc()
                failed.append(name)
            else:
                print(f"{time.monotonic() - began:4.0f} s", file=sys.stderr)
    return findings, failed


def _save(text: str, findings: Sequence[Finding], folder: Path) -> None:
    from benchmarks.chart import draw

    if draw([found for found in findings if isinstance(found, Ratio)], folder / "benchmarks.svg"):
        text = f"![Each ratio beside its target](benchmarks.svg)\n\n{text}"
    (folder / "benchmarks.md").write_text(f"# Benchmarks\n\n{text}")
