"""The tutorial, step by step: its files are saved, and its commands print what it shows."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.cli.processes import read_until
from tests.support import ROOT, free_port

RUN_ON = ("python model.py", "any2a serve")


def test_each_command_prints_what_the_page_shows(tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text()
    for port in ("8000", "8001", "8002"):
        page = re.sub(rf"\b{port}\b", str(free_port()), page)
    for name, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(content)
    steps = re.findall(r"```console\n\$ (.*?)\n(.*?)```", page, re.DOTALL)
    assert len(steps) == 5

    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"}}
    options |= {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with ExitStack() as terminals:
        for command, shown in steps:
            process = terminals.enter_context(subprocess.Popen(command.split(), **options))
            terminals.callback(process.kill)
            if command.startswith(RUN_ON):
                printed = read_until(process.stdout.fileno(), shown.splitlines(keepends=True)[-1])
            else:
                typed = "".join(re.findall(r"^> (.*\n)", shown, re.MULTILINE))
                printed = process.communicate(typed.encode())[0].decode()
            expected = re.sub(r"^> .*\n", "", shown, flags=re.MULTILINE)
            pattern = ".*".join(map(re.escape, expected.split("...\n")))
            assert re.fullmatch(pattern, printed, re.DOTALL), printed
