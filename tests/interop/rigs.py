"""Installing and running other people's software."""

import subprocess
from pathlib import Path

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


def folder_with_js_sdk():
    home = HERE / "js"

    def install():
        run("npm", "install", "--no-package-lock", "--no-audit", "--ignore-scripts", cwd=home)

    install_once(home / "node_modules", (home / "package.json").read_text(), install)
    return home
