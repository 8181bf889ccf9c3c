"""The plan leaves no framework out, and the grid tells what happened."""

import os
import subprocess
import sys
from pathlib import Path

from tests.frameworks import Framework
from tests.matrix.plan import ALWAYS_IN_FULL, plan

SUITE = """
import pytest
from tests.matrix.grid import PROPERTY

@pytest.fixture(params=["passes", "fails", "breaks before", "breaks after"])
def fate(request, record_property):
    gaps = [("langgraph", "adk", "adk", "It cannot.")] if request.param == "passes" else []
    record_property(PROPERTY, (request.param, "adk", "langgraph", gaps))
    assert request.param != "breaks before"
    yield request.param
    assert request.param != "breaks after"

def test_cell(fate):
    assert fate != "fails"
"""


def test_the_grid_shows_what_happened_in_xdist_workers(tmp_path):
    (tmp_path / "test_cells.py").write_text(SUITE)
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(Path(__file__).parents[2])}

    lines = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "xdist.plugin", "-p", "tests.conftest", "-n", "1"],
        cwd=tmp_path,
        env=os.environ | env,
        capture_output=True,
        text=True,
    ).stdout.splitlines()

    _, *rows = [[cell.strip() for cell in line.split(" | ")] for line in lines if " | " in line]
    names = [row[0] for row in rows]
    cells = {(a, b): mark for a, *marks in rows for b, mark in zip(names, marks, strict=True)}
    assert {pair: mark for pair, mark in cells.items() if mark != "-"} == {
        ("adk", "langgraph"): "1 3X",
        ("langgraph", "adk"): "1g",
    }
    assert "g adk: passes. It cannot." in lines
    assert "X adk calls langgraph: breaks after" in lines
    assert any(line.startswith("1 of 4 passed") for line in lines)


def frameworks(**gaps):
    return {name: Framework(gaps.get(name, {}), True, None) for name in [*ALWAYS_IN_FULL, *gaps]}


def test_each_framework_runs_every_scenario_on_both_sides():
    all_six = frameworks(new={}, newer={})

    usual, _ = plan(frameworks=all_six)
    full, _ = plan(frameworks=all_six, every_pair=True)

    assert {caller for caller, _ in usual} == {remote for _, remote in usual} == set(all_six)
    assert (len(set(usual)), len(set(full))) == (16 + 4, 36)


def test_a_gap_stops_only_the_side_that_needs_the_feature():
    with_gap = frameworks(new={"questions": "It cannot ask."})

    runs, gaps = plan(remote=["questions"], frameworks=with_gap, every_pair=True)

    assert gaps == [(caller, "new", "new", "It cannot ask.") for caller in with_gap]
    assert ("new", "adk") in runs and len(runs) == 20
