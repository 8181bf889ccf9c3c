import os
import socket
import sys
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from any2a import serve
from any2a.auth import ApiKeys, Tokens
from any2a.cli import main
from tests.cli.agents import clerk


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """Also undoes what loading a TARGET does to the import system and the environment."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for name in ["A2A_TOKEN", "A2A_CLIENT_TOKEN"]:
        monkeypatch.delenv(name, raising=False)
    with patch.dict(os.environ):
        yield
    for name, module in list(sys.modules.items()):
        # A folder without __init__.py has a path and no file.
        known = getattr(module, "__dict__", {})
        if str(tmp_path) in str(known.get("__file__") or known.get("__path__")):
            del sys.modules[name]


@pytest.fixture
def any2a():
    runner = CliRunner()
    runner.mix_stderr = False  # As it always is from click 8.2.

    def run(*arguments, **options):
        return runner.invoke(main, arguments, catch_exceptions=False, **options)

    return run


@pytest.fixture(scope="module")
def url():
    with serve(clerk) as server:
        yield server.url


@pytest.fixture(scope="module")
def guarded_url():
    with serve(clerk, auth=[Tokens({"s3cret": "alice"}), ApiKeys({"k3y": "bob"})]) as server:
        yield server.url


@pytest.fixture
def dead_url():
    """Bound, so that nothing else takes the port, and not listening."""
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{sock.getsockname()[1]}"
