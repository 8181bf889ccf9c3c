"""Fixtures that every test can use, and the programs that some tests need."""

import os
import shutil
from contextlib import ExitStack

import pytest

import tests.frameworks  # noqa: F401 (turns their telemetry off)
from any2a import serve
from tests.postgres import Postgres, find_pgbouncer, find_postgres

PROGRAMS = {
    "chromium": lambda: shutil.which("chromium") or shutil.which("chromium-browser"),
    "node": lambda: shutil.which("node") and shutil.which("npm"),
    "pgbouncer": find_pgbouncer,
    "postgres": find_postgres,
}


def missing_programs():
    return [name for name, find in PROGRAMS.items() if not find()]


def pytest_configure(config):
    config.addinivalue_line("markers", f"needs(program): needs one of {', '.join(PROGRAMS)}")
    if os.environ.get("CI") and (missing := missing_programs()):
        raise pytest.UsageError(f"CI leaves no test out. Install {', '.join(missing)}.")
    # A developer's own settings would lock the test servers, or send the examples to a paid model.
    for secret in ("A2A_TOKEN", "A2A_CLIENT_TOKEN", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        os.environ.pop(secret, None)


def pytest_collection_modifyitems(config, items):
    missing = missing_programs()
    left_out = [i for i in items if any(m.args[0] in missing for m in i.iter_markers("needs"))]
    if left_out:
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


def pytest_terminal_summary(terminalreporter):
    for name in missing_programs():
        terminalreporter.line(f"Left out: the tests that need {name}, which is not installed.")


@pytest.fixture
def served():
    """`serve`, stopped when the test ends."""
    with ExitStack() as servers:
        yield lambda agent, **options: servers.enter_context(serve(agent, **options))


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


_POSTGRES = pytest.param("postgres", marks=pytest.mark.needs("postgres"))


def _store_url(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_database()
    return f"sqlite:///{tmp_path}/agents.db" if request.param == "sqlite" else None


@pytest.fixture(params=["memory", "sqlite", _POSTGRES])
def store(request, tmp_path):
    """A value for `store=`: each kind, empty."""
    return _store_url(request, tmp_path)


@pytest.fixture(params=["sqlite", _POSTGRES])
def sql_store(request, tmp_path):
    return _store_url(request, tmp_path)
