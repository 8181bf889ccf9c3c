"""Prints how the scenarios went in each pair of frameworks."""

from collections import Counter, defaultdict

from tests.frameworks import FRAMEWORKS

PROPERTY = "matrix_cell"
"""Holds a test's scenario, caller and remote agent, and the gaps of that scenario's plan.

A property travels with the test's reports from xdist's workers.
"""


def outcomes(reports):
    """For each scenario and pair: `True`, `False`, or which framework has a gap and why.

    A failure in set-up or tear-down counts.
    """
    cells = {}
    for report in reports:
        cell = dict(getattr(report, "user_properties", ())).get(PROPERTY)
        if cell and hasattr(report, "when") and (report.when == "call" or not report.passed):
            scenario, caller, remote, gaps = cell
            key = (scenario, caller, remote)
            cells[key] = cells.get(key, True) and report.passed
            cells |= {(scenario, a, b): (name, reason) for a, b, name, reason in gaps}
    return cells


def draw(cells, names=tuple(FRAMEWORKS)):
    counts = defaultdict(Counter)
    gaps = defaultdict(set)
    for (scenario, *pair), outcome in cells.items():
        counts[tuple(pair)][outcome if isinstance(outcome, bool) else "gap"] += 1
        if not isinstance(outcome, bool):
            gaps[outcome].add(scenario)

    def mark(count):
        kinds = {True: "", False: "X", "gap": "g"}
        return " ".join(f"{count[kind]}{sign}" for kind, sign in kinds.items() if count[kind])

    rows = [["caller \\ remote", *(name[:6] for name in names)]]
    rows += [[a, *(mark(counts[a, b]) or "-" for b in names)] for a in names]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield " | ".join(map(str.ljust, row, widths)).rstrip()

    total = sum(counts.values(), Counter())
    yield (
        f"{total[True]} of {total[True] + total[False]} passed. "
        "A cell counts scenarios: passed, failed (X), and left out for a declared gap (g)."
    )
    for (name, reason), scenarios in sorted(gaps.items()):
        yield f"g {name}: {', '.join(sorted(scenarios))}. {reason}"
    for (scenario, caller, remote), outcome in sorted(cells.items()):
        if outcome is False:
            yield f"X {caller} calls {remote}: {scenario}"
