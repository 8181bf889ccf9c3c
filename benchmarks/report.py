"""The findings as Markdown, lined up so that it also reads well in a terminal."""

import os
import platform
import re
import sqlite3
import subprocess
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median

from benchmarks.results import Cost, Figure, Finding, Note, Ratio
from tests.postgres import find_postgres

_PACKAGES = [
    "any2a",
    "a2a-sdk",
    "google-adk",
    "pydantic-ai-slim",
    "fasta2a",
    "starlette",
    "uvicorn",
    "sqlalchemy",
    "psycopg",
    "asyncpg",
    "aiosqlite",
]


def tables(findings: Sequence[Finding]) -> str:
    ratios = [found for found in findings if isinstance(found, Ratio)]
    costs = [found for found in findings if isinstance(found, Cost)]
    notes = [found.text for found in findings if isinstance(found, Note)]
    sections = []
    if ratios:
        header = ["Measure", "Figure", "Against", "Ratio", "Spread", "Target", "Holds"]
        sections.append(_table(header, [_ratio_cells(ratio) for ratio in ratios]))
        notes.insert(0, "Figures are means over rounds. Spread is the lowest and highest round.")
    if costs:
        header = ["Call", "Server", "CPU ms", "Median ms", "99th percentile ms", "Resident MB"]
        sections.append(_table(header, [_cost_cells(cost) for cost in costs]))
    sections.append("\n".join(f"- {note}" for note in dict.fromkeys(notes)))
    return "\n\n".join(sections)


def setting() -> str:
    """The hardware and the versions."""
    models = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = [f"Python {platform.python_version()}"]
    versions += [f"{package} {version(package)}" for package in _PACKAGES]
    versions.append(f"SQLite {sqlite3.sqlite_version}")
    if folder := find_postgres():
        said = subprocess.check_output([folder / "postgres", "--version"], text=True)
        versions.append(f"PostgreSQL {said.split()[2]}")
    return (
        f"Hardware: {len(os.sched_getaffinity(0))} cores of "
        f"{models[0] if models else platform.machine()}, {memory:.0f} GiB, Linux.\n\n"
        f"Versions: {', '.join(versions)}."
    )


def number(value: float) -> str:
    """About three digits."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _ratio_cells(ratio: Ratio) -> list[str]:
    return [
        ratio.title,
        _figure(ratio.figure),
        _figure(ratio.against),
        number(ratio.value),
        " to ".join(map(number, ratio.spread or ())),
        f"{ratio.target.relation} {ratio.target.bound:g}" if ratio.target else "",
        {True: "yes", False: "NO", None: ""}[ratio.holds],
    ]


def _figure(figure: Figure) -> str:
    value = f"{number(figure.value)} {figure.unit}" if figure.unit else f"{figure.value:g}"
    return f"{figure.label}: {value}"


def _cost_cells(cost: Cost) -> list[str]:
    ordered = sorted(cost.latencies)
    latency = ["", ""]
    if ordered:
        latency = [number(median(ordered)), number(ordered[len(ordered) * 99 // 100])]
    return [cost.work, cost.cpu.label, number(cost.cpu.value), *latency, number(cost.resident_mb)]


def _table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
