"""Virtual environments for packages that cannot be installed beside the rest.

An environment is `NAME.in` here, and the pins that `make constraints` writes to `NAME.txt`. It is
made under `.venvs/` on first use, and again when its pins change.

A test module or a framework's module that has `ENVIRONMENT = "NAME"` is imported only there.
"""

import ast
import hashlib
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from filelock import FileLock

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
NAMES = sorted(path.stem for path in HERE.glob("*.in"))

_UV = Path(sys.executable).with_name("uv")
_RESOLUTION = os.environ.get("ANY2A_TEST_RESOLUTION")
"""One of uv's, such as `lowest-direct`, to use in place of the pins."""


def declared(module, name, default=None):
    """The literal that a module assigns to `name`, read without importing it."""
    source = Path(module).read_text()
    for statement in ast.parse(source).body if name in source else ():
        match statement:
            case ast.Assign(targets=[ast.Name(id=target)], value=value) if target == name:
                return ast.literal_eval(value)
    return default


def needed_by(module):
    """The environment that a module must run in, or `None` if this process can import it."""
    name = declared(module, "ENVIRONMENT")
    return None if name is None or Path(sys.prefix).name == _folder(name).name else name


@cache
def python_of(name):
    """The environment's Python, once its packages are installed."""
    if name not in NAMES:
        raise LookupError(f"There is no environment {name!r}. Add {HERE / name}.in.")
    resolution = _resolution_of(name)
    requirements = HERE / f"{name}.{'in' if resolution else 'txt'}"
    if not requirements.exists():
        raise LookupError(f"The environment {name!r} has no pins. Run `make constraints`.")
    folder = _folder(name)
    stamp = folder / "installed"
    # pyproject.toml holds the entry points.
    inputs = requirements.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    digest = hashlib.sha256(inputs).hexdigest()
    folder.parent.mkdir(exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not stamp.exists() or stamp.read_text() != digest:
            if not folder.exists():
                _uv("venv", "--python", sys.executable, folder)
            choice = ["--upgrade", "--resolution", resolution] if resolution else []
            exactly = ["--exact", "--compile-bytecode", "--python", folder]
            _uv("pip", "install", *exactly, "-r", requirements, *choice)
            stamp.write_text(digest)
    return folder / "bin" / "python"


def pin(name, *options):
    pins = HERE / f"{name}.txt"
    if not pins.exists():
        # uv keeps the versions that it finds here, so most are shared with the main environment.
        shutil.copy(ROOT / "constraints.txt", pins)
    style = ["--universal", "--python-version", "3.11", "--no-header", "--no-annotate"]
    _uv("pip", "compile", *style, *options, HERE / f"{name}.in", "--output-file", pins)


def _resolution_of(name):
    """Lower bounds are a promise only where any2a is installed, so peers keep their pins."""
    if _RESOLUTION == "lowest-direct" and "-e ." not in (HERE / f"{name}.in").read_text():
        return None
    return _RESOLUTION


def _folder(name):
    python = f"py{sys.version_info.major}.{sys.version_info.minor}"
    return ROOT / ".venvs" / "-".join(filter(None, [name, python, _resolution_of(name)]))


def _uv(*arguments):
    uv = _UV if _UV.exists() else shutil.which("uv") or _UV
    subprocess.run([uv, "--quiet", *arguments], cwd=ROOT, check=True)
