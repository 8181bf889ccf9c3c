"""The example adapter, installed and tested as a stranger's package would be."""

import ast
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "third_party_adapter"
PUBLIC_MODULES = {"any2a", "any2a.adapter", "any2a.auth", "any2a.testing"}


def python(*arguments, cwd, **env):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=inherited | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.timeout(600)
def test_it_is_found_by_its_entry_point_and_passes_the_contract(tmp_path):
    site, project = tmp_path / "site", tmp_path / "project"
    source = shutil.copytree(EXAMPLE, tmp_path / "source")
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    python("-m", "pip", "install", *offline, "--target", site, source, cwd=tmp_path)
    project.mkdir()
    shutil.copy(EXAMPLE / "test_contract.py", project)

    # Its `build` gives a bare agent, so only the entry point can lead to the adapter.
    report = python(
        "-m", "pytest", "-v", cwd=project, PYTHONPATH=str(site), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"
    )

    assert "test_a_fresh_agent_resumes_an_open_approval PASSED" in report
    assert "skipped" not in report and "test_mcp" not in report


def test_it_imports_only_public_names():
    imports = [
        node
        for file in EXAMPLE.glob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "any2a"
    ]

    assert imports
    for node in imports:
        assert node.module in PUBLIC_MODULES
        assert {alias.name for alias in node.names} <= set(import_module(node.module).__all__)
