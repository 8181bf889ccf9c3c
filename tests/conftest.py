from itertools import chain
from pathlib import Path

import pytest

from tests import environments, providers
from tests.environments import modules
from tests.matrix import grid

FRAMEWORKS = Path(__file__).parent / "frameworks"


def pytest_addoption(parser):
    parser.addoption(
        "--every-pair", action="store_true", help="Run every scenario of the matrix on every pair."
    )
    parser.addoption(
        "--every-provider", action="store_true", help="Run the whole contract on every provider."
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "scenario(**needs): arguments for tests.matrix.plan.plan")
    config.addinivalue_line("markers", f"{providers.MARK}: see tests/providers.py")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--every-provider"):
        items[:] = [item for item in items if not providers.is_left_out(item)]


def pytest_collect_file(file_path, parent):
    # pytest collects a file by itself if it is named on the command line.
    is_framework = file_path.match(f"{FRAMEWORKS}/[!_]*.py")
    has_tests = is_framework and "AdapterContract" in file_path.read_text()
    if has_tests and not parent.session.isinitpath(file_path):
        return parent.ihook.pytest_pycollect_makemodule(module_path=file_path, parent=parent)
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makemodule(module_path, parent):
    if environments.needed_by(module_path):
        return modules.ForeignModule.from_parent(parent, path=module_path)
    return None


def pytest_terminal_summary(terminalreporter):
    reports = list(chain.from_iterable(terminalreporter.stats.values()))
    properties = [dict(getattr(report, "user_properties", ())) for report in reports]
    if lines := {each[modules.PROPERTY] for each in properties if modules.PROPERTY in each}:
        terminalreporter.section("in environments of their own")
        for line in sorted(lines):
            terminalreporter.line(line)
    if cells := grid.outcomes(reports):
        terminalreporter.section("every framework calls every framework")
        for line in grid.draw(cells):
            terminalreporter.line(line)
