"""Which adapter gets an object, with made-up frameworks that are installed for each test."""

import json
import sys

import pytest
from click.testing import CliRunner

from any2a.adapter.lookup import adapter_for
from any2a.cli import main

ADAPTER = """
from any2a.adapter import Adapter, Profile, needs_extra
with needs_extra("{0}"):
    import {0}

class It(Adapter):
    def __init__(self, agent):
        if not self.serves(agent):
            raise TypeError("That is no agent of {0}.")
    @classmethod
    def serves(cls, candidate):
        return isinstance(candidate, {0}.Agent)
    async def describe(self):
        return Profile(name="{0}")
    def run(self, turn): ...
"""
FILES = {
    "chains.py": "class Part: ...\nclass Agent(Part): ...\nclass Model(Part): ...",
    "graphs.py": "import chains\nclass Agent(chains.Part): ...",
    "bots.py": "import chains\nclass Mine(chains.Agent): ...\nclass Other: ...",
    "serve_chains.py": ADAPTER.format("chains"),
    "serve_graphs.py": ADAPTER.format("graphs"),
    "serve_bots.py": ADAPTER.format("bots_sdk"),
    "made_up-1.dist-info/METADATA": "Name: made-up\nVersion: 1",
    "made_up-1.dist-info/entry_points.txt": "[any2a.adapters]\n"
    + "".join(f"{name} = serve_{name}:It\n" for name in ("chains", "graphs", "bots")),
}


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


def adapter_of(module, kind):
    return type(adapter_for(getattr(__import__(module), kind)())).__module__


def test_the_nearest_framework_gets_the_agent_and_no_other_is_imported():
    assert adapter_of("graphs", "Agent") == "serve_graphs"
    assert "serve_chains" not in sys.modules
    assert adapter_of("chains", "Agent") == "serve_chains"


def test_a_users_module_may_have_a_frameworks_name():
    assert adapter_of("bots", "Mine") == "serve_chains"


def test_a_missing_extra_is_named():
    with pytest.raises(ModuleNotFoundError, match="'bots_sdk' extra"):
        adapter_of("bots", "Other")


def test_a_part_is_refused_by_its_own_adapter():
    with pytest.raises(TypeError, match="no agent of chains"):
        adapter_of("chains", "Model")


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("llm = chains.Model()\nbot = chains.Agent()", "chains"),
        ("agent = chains.Agent()\nbot = graphs.Agent()", "graphs"),
        ("llm = chains.Model()\ndef answer(text): ...", "answer"),
        ("llm = chains.Model()\ndef get_weather(city): ...", "no agent of chains"),
        ("bot = bots.Other()", "'bots_sdk' extra"),
    ],
)
def test_the_command_takes_no_part_for_the_agent(tmp_path, source, shown):
    (tmp_path / "mine.py").write_text(f"import bots, chains, graphs\n{source}")

    result = CliRunner().invoke(main, ["card", "mine.py", "--json"])

    if " " in shown:
        assert result.exit_code == 2 and shown in result.output
    else:
        assert json.loads(result.stdout)["name"] == shown
