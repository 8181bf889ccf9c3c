"""Installing and running other people's software."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from filelock import FileLock

from tests.support import ROOT

HERE = Path(__file__).parent
_ENVIRONMENTS = ROOT / ".venvs"


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command[:4]} failed:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def install_once(folder, pins, install):
    """Fill `folder` by calling `install`, unless a run has already done so with these pins."""
    _ENVIRONMENTS.mkdir(exist_ok=True)
    receipt = folder / ".installed"
    with FileLock(_ENVIRONMENTS / f"{folder.name}.lock"):
        if not (receipt.exists() and receipt.read_text() == pins):
            receipt.unlink(missing_ok=True)
            install()
            receipt.write_text(pins)


def python_with_sdk_0_3():
    home, requirements = _ENVIRONMENTS / "a2a-sdk-0.3", HERE / "v0_3" / "requirements.txt"
    python = home / "bin" / "python"

    def install():
        run(sys.executable, "-m", "venv", "--clear", home)
        run(python, "-m", "pip", "install", "--no-compile", "-r", requirements)

    install_once(home, sys.version + requirements.read_text(), install)
    return python


def folder_with_js_sdk():
    home = HERE / "js"

    def install():
        run("npm", "install", "--no-package-lock", "--no-audit", "--ignore-scripts", cwd=home)

    install_once(home / "node_modules", (home / "package.json").read_text(), install)
    return home


@contextmanager
def hosting(make_app):
    """Serve `make_app(port)` from a thread, and give its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        server = uvicorn.Server(uvicorn.Config(make_app(port), log_config=None))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        while not server.started:
            assert thread.is_alive(), "the server did not start"
            time.sleep(0.01)
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.should_exit = True
            thread.join()
