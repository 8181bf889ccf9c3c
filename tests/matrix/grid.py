"""Prints how each scenario went in each pair of frameworks."""

from tests.frameworks import NAMES

PROPERTY = "matrix_cell"
"""A test names its cell in this property, which travels with its reports from xdist workers."""


def outcomes(reports):
    """Whether each cell passed. A failure in set-up or tear-down counts."""
    cells = {}
    for report in reports:
        cell = dict(getattr(report, "user_properties", ())).get(PROPERTY)
        if cell and hasattr(report, "when") and (report.when == "call" or not report.passed):
            cells[tuple(cell)] = cells.get(tuple(cell), True) and report.passed
    return cells


def draw(cells):
    scenarios = [name for _, name in sorted({(line, name) for line, name, _, _ in cells})]
    passed = {cell[1:]: ok for cell, ok in cells.items()}
    marks = {True: "ok", False: "X", None: "-"}
    margin = max(map(len, [*scenarios, "caller"]))
    width = max(4 * len(NAMES) - 1, *map(len, NAMES))

    def row(label, groups):
        return " | ".join([label.ljust(margin), *(group.ljust(width) for group in groups)]).rstrip()

    def group(entries):
        return " ".join(entry.ljust(3) for entry in entries)

    yield row("caller", NAMES)
    yield row("remote", [group(name[:3] for name in NAMES)] * len(NAMES))
    for scenario in scenarios:
        yield row(
            scenario,
            [group(marks[passed.get((scenario, a, b))] for b in NAMES) for a in NAMES],
        )
    yield f"{sum(cells.values())} of {len(cells)} passed (X: failed, -: not run)"
