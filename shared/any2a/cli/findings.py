"""What `any2a check` reports."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass, replace
from enum import StrEnum

from any2a.cli.exits import FAILED
from any2a.cli.terminal import show, show_json, without_queries
from any2a.client.cleaning import one_line


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    ERROR = "error"


@dataclass(frozen=True)
class Finding:
    level: Level
    text: str
    cure: str | None = None


def ok(text: str) -> Finding:
    return Finding(Level.OK, text)


def warning(text: str, cure: str) -> Finding:
    return Finding(Level.WARNING, text, cure)


def error(text: str, cure: str) -> Finding:
    return Finding(Level.ERROR, text, cure)


_COLOURS = {Level.OK: "green", Level.WARNING: "yellow", Level.ERROR: "red"}


def report(coming: AsyncIterator[Finding], *, as_json: bool, strict: bool) -> None:
    findings: list[Finding] = []

    async def collect() -> None:
        async for finding in coming:
            finding = replace(finding, text=without_queries(finding.text))
            findings.append(finding)
            if not as_json:
                _show(finding)

    asyncio.run(collect())
    levels = [finding.level for finding in findings]
    errors, warnings = levels.count(Level.ERROR), levels.count(Level.WARNING)
    passed = not errors and not (strict and warnings)
    if as_json:
        show_json({"passed": passed, "findings": [asdict(finding) for finding in findings]})
    else:
        show(
            f"\n{'Passed' if passed else 'Failed'}. Errors: {errors}, warnings: {warnings}.",
            bold=True,
        )
    if not passed:
        raise SystemExit(FAILED)


def _show(finding: Finding) -> None:
    show(f"{finding.level:9}", fg=_COLOURS[finding.level], nl=False)
    show(one_line(finding.text, 1000))
    if finding.cure:
        show(f"{'':9}{finding.cure}", dim=True)
