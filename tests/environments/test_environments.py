"""What runs in another environment really runs there, and its failures are seen here."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from tests import environments
from tests.environments.inventory import Inventory
from tests.environments.proxy import Proxy

SUITE = """
from mcp.server import MCPServer  # Only the other environment has it.

ENVIRONMENT = "mcp2"

def test_that_passes():
    assert MCPServer

def test_that_fails():
    assert 2 + 2 == 5
"""


def test_a_proxy_gives_results_and_errors_from_the_other_environment():
    with closing(Proxy("mcp2", Inventory)) as inventory:
        with pytest.raises(RuntimeError, match="PackageNotFoundError"):
            inventory.version("langgraph")

        assert inventory.version(package="mcp").startswith("2.")


def test_a_failure_in_the_other_environment_fails_this_session(tmp_path):
    (tmp_path / "test_there.py").write_text(SUITE)
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(environments.ROOT)}

    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "tests.conftest"],
        cwd=tmp_path,
        env=os.environ | env,
        capture_output=True,
        text=True,
    )

    assert run.returncode == pytest.ExitCode.TESTS_FAILED
    assert "test_there.py in mcp2: 1 failed, 1 passed" in run.stdout
    assert "assert (2 + 2) == 5" in run.stdout


@pytest.mark.parametrize("name", environments.NAMES)
def test_pins_name_no_path_of_one_machine(name):
    pins = (environments.HERE / f"{name}.txt").read_text().splitlines()

    assert [line for line in pins if "==" not in line] in ([], ["-e ."])
