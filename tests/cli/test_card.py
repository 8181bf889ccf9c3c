import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.agents import write

ECHO = "def echo(text):\n    '''Repeats you.'''\n    return text\n"
APP = f"from any2a import to_a2a\n{ECHO}served = to_a2a(echo, name='made')\n"
ADAPTER = f"from any2a.adapter.function import FunctionAdapter\n{ECHO}it = FunctionAdapter(echo)\n"
WITH_TOOL = f"from pydantic_ai import Agent\n{ECHO}bot = Agent('test', name='bot', tools=[echo])\n"
FROM_TOP = "from common.tools import echo\n"
UNCOMPILED = "from langgraph.graph import StateGraph\ndef step(state): ...\nit = StateGraph(dict)\n"


def test_a_running_agents_card_is_shown(any2a, url):
    shown = any2a("card", url).stdout

    assert "Minds the shop." in shown
    assert url in shown
    assert json.loads(any2a("card", url, "--json").stdout)["name"] == "clerk"


@pytest.mark.parametrize(
    ("files", "target", "name"),
    [
        ({"mine.py": ECHO}, "mine.py", "echo"),
        ({"mine.py": ECHO}, "mine:echo", "echo"),
        ({"mine.py": f"print('loading')\n{ECHO}"}, "mine", "echo"),
        ({"mine.py": APP}, "mine.py", "made"),
        ({"mine.py": APP}, "mine.py:echo", "echo"),
        ({"mine.py": ADAPTER + "def other(text): ..."}, "mine.py", "echo"),
        ({"mine.py": WITH_TOOL}, "mine.py", "bot"),
        ({"mine.py": ECHO + "def agent(text): ..."}, "mine.py", "agent"),
        (
            {"a b/my-bot.py": "from near import echo", "a b/near.py": ECHO},
            "a b/my-bot.py:echo",
            "echo",
        ),
        (
            {"pkg/__init__.py": "", "pkg/tools.py": ECHO, "pkg/mine.py": "from . import tools"},
            "pkg/mine.py:tools.echo",
            "echo",
        ),
        ({"bots/mine.py": FROM_TOP, "common/tools.py": ECHO}, "bots/mine.py:echo", "echo"),
        ({"bots/shop/agent.py": FROM_TOP, "common/tools.py": ECHO}, "bots/shop:echo", "echo"),
        (
            {"a/shop/agent.py": "from near import echo", "a/shop/near.py": ECHO, "near.py": ""},
            "a/shop:echo",
            "echo",
        ),
    ],
)
def test_a_target_is_found(any2a, files, target, name):
    write(files)

    assert json.loads(any2a("card", target, "--json").stdout)["name"] == name


@pytest.mark.parametrize(
    ("files", "target", "cure"),
    [
        ({}, "mine.py", "There is no file mine.py"),
        ({}, "mine.inner:agent", "There is no module 'mine.inner'"),
        ({}, "./mine", "module:name or file.py"),
        ({}, "localhost:8000", "http://"),
        ({"mine.py": ECHO}, "mine.py:agent", "Try mine.py:echo."),
        ({"mine.py": ECHO + "def other(text): ..."}, "mine.py", "mine.py:echo or mine.py:other"),
        ({"mine.py": "def build(): ...\ndef main(): ..."}, "mine.py", "If one builds the agent"),
        ({"mine.py": "async def main(): ..."}, "mine.py", "to the top level"),
        ({"time.py": ECHO}, "time.py", "that name is taken"),
        ({"mine.py": "size = 3"}, "mine.py", "Found no agent"),
        ({"mine.py": "size = 3"}, "mine.py:size", "type int"),
        ({"mine.py": UNCOMPILED}, "mine.py", "compile()"),
        ({"json.py": ECHO}, "json.py", "Rename it"),
    ],
)
def test_a_wrong_target_gets_one_message_with_the_cure(any2a, files, target, cure):
    write(files)

    result = any2a("card", target)

    assert result.exit_code == 2
    assert cure in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("target", ["mine.py", "mine:agent"])
@pytest.mark.parametrize(
    ("source", "cause"),
    [("import not_installed", "No module named 'not_installed'"), ("def broken(", "SyntaxError")],
)
def test_an_error_in_the_users_own_code_is_traced_from_their_line(any2a, target, source, cause):
    write({"mine.py": source})

    result = any2a("card", target)

    [frame] = [line for line in result.stderr.splitlines() if line.startswith("  File ")]
    assert 'mine.py", line 1' in frame
    assert cause in result.stderr.splitlines()[-1]
    assert result.exit_code == 2


@pytest.mark.parametrize(
    ("file", "target"),
    [("bots/toolkit.py", "bots/toolkit.py"), ("bots/toolkit/__init__.py", "bots/toolkit")],
)
def test_a_target_that_hides_what_it_imports_is_told_so(any2a, monkeypatch, file, target):
    write({file: "from toolkit import echo", "installed/toolkit.py": ECHO})
    monkeypatch.syspath_prepend(Path("installed").resolve())

    result = any2a("card", target)

    assert f"hides {Path('installed/toolkit.py').resolve()}" in result.stderr
    assert result.exit_code == 2


def test_a_remote_agent_that_is_not_up_yet_gets_one_message(any2a, dead_url):
    tool = f"RemoteTool(RemoteAgent({dead_url!r}, retries=0))"
    write({"mine.py": f"from any2a import RemoteAgent, RemoteTool\n{tool}"})

    result = any2a("card", "mine.py")

    [message] = result.stderr.splitlines()
    assert dead_url in message and "name= and description=" in message
    assert result.exit_code == 2


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "any2a", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)

    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"a2a", "asyncio", "httpx", "pydantic", "starlette", "uvicorn"}
    assert "Exit codes" in result.stdout
