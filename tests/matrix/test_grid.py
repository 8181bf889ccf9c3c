import os
import subprocess
import sys
from pathlib import Path

from tests.frameworks import NAMES

SUITE = """
import pytest
from tests.frameworks import NAMES
from tests.matrix.grid import PROPERTY

@pytest.fixture(params=enumerate(["passes", "fails", "breaks before", "breaks after"]))
def fate(request, record_property):
    record_property(PROPERTY, (*request.param, NAMES[0], NAMES[1]))
    fate = request.param[1]
    assert fate != "breaks before"
    yield fate
    assert fate != "breaks after"

def test_cell(fate):
    assert fate != "fails"
"""


def test_the_grid_shows_what_happened_in_xdist_workers(tmp_path):
    (tmp_path / "test_cells.py").write_text(SUITE)
    env = {"PYTHONPATH": str(Path(__file__).parents[2]), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    report = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "xdist.plugin", "-p", "tests.conftest", "-n", "2"],
        cwd=tmp_path,
        env=os.environ | env,
        capture_output=True,
        text=True,
    ).stdout

    rows = [line.split(" | ") for line in report.splitlines() if " | " in line]
    marks = {label.strip(): " ".join(groups).split() for label, *groups in rows[2:]}
    others = ["-"] * (len(NAMES) ** 2 - 2)
    assert list(marks.items()) == [
        ("passes", ["-", "ok", *others]),
        ("fails", ["-", "X", *others]),
        ("breaks before", ["-", "X", *others]),
        ("breaks after", ["-", "X", *others]),
    ]
    assert "1 of 4 passed" in report
