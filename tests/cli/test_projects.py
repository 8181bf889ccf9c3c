"""The layouts and settings that the frameworks' own commands start."""

import json
import os
from pathlib import Path

import pytest

from any2a import to_a2a
from tests.cli.agents import write

ADK = "from google.adk import Agent\nroot_agent = Agent(name='shop', model='gemini-2.5-flash')\n"
YAML = "name: tutor\nmodel: gemini-2.5-flash\ninstruction: Teach.\n"
GRAPH = """
from langgraph.graph import START, MessagesState, StateGraph
builder = StateGraph(MessagesState).add_node("step", lambda state: {}).add_edge(START, "step")
graph = builder.compile()
def make_graph(config): return builder.compile()
"""
REGION = "import os\ndef agent(text): ...\nagent.__doc__ = os.environ['SHOP_REGION']\n"


def graphs(env=None, **paths):
    settings = {"dependencies": ["."], "graphs": paths} | ({"env": env} if env else {})
    return {"flow.py": GRAPH, "langgraph.json": json.dumps(settings)}


PACKAGE = {"shop/__init__.py": "from . import agent", "shop/agent.py": ADK}
TWO_GRAPHS = graphs(sales="./flow.py:graph", support="./flow.py:make_graph")


@pytest.mark.parametrize(
    ("files", "target", "name"),
    [
        (PACKAGE, "shop", "shop"),
        (PACKAGE, "./shop/", "shop"),
        (PACKAGE, "shop:root_agent", "shop"),
        (PACKAGE, "", "shop"),
        ({"agent.py": ADK}, "", "shop"),
        ({"my-shop/agent.py": f"from . import tools\n{ADK}", "my-shop/tools.py": ""}, "", "shop"),
        ({"tutor/root_agent.yaml": YAML}, "tutor/root_agent.yaml", "tutor"),
        ({"tutor/root_agent.yaml": YAML, "compose.yaml": "services:"}, "", "tutor"),
        ({"tutor/root_agent.yaml": YAML, "tutor/agent.py": "def grade(text): ..."}, "", "tutor"),
        (PACKAGE | {"shop/root_agent.yaml": YAML}, "", "shop"),
        (graphs(sales="./flow.py:graph"), "", "sales"),
        (TWO_GRAPHS, "langgraph.json:support", "support"),
    ],
)
def test_a_project_is_served_unedited(any2a, files, target, name):
    write(files)

    assert json.loads(any2a("card", *target.split(), "--json").stdout)["name"] == name


@pytest.mark.parametrize(
    ("files", "target", "cure"),
    [
        ({"notes.py": ""}, "", "Looked for langgraph.json"),
        (PACKAGE | {"tutor/root_agent.yaml": YAML}, "", "several agents"),
        (TWO_GRAPHS, "", "langgraph.json:sales or langgraph.json:support"),
        ({"langgraph.json": "{"}, "", "not valid JSON"),
        ({"flow.py": GRAPH}, "flow.py:make_graph", "Factory("),
    ],
)
def test_an_unclear_project_gets_one_message_with_the_cure(any2a, files, target, cure):
    write(files)

    result = any2a("card", *target.split())

    [message] = result.stderr.splitlines()
    assert cure in message
    assert result.exit_code == 2


@pytest.mark.parametrize(
    ("setting", "warning"),
    [
        ({"auth": {"path": "./auth.py:auth"}}, "auth handlers"),
        ({"store": {"index": {"dims": 3, "embed": "./embed.py:embed"}}}, "no semantic index"),
    ],
)
def test_a_setting_that_is_not_honoured_gets_a_warning(any2a, caplog, setting, warning):
    settings = {"graphs": {"sales": "./flow.py:graph"}} | setting
    write({"flow.py": GRAPH, "langgraph.json": json.dumps(settings)})

    assert any2a("card").exit_code == 0
    assert warning in caplog.text


def region(result):
    return json.loads(result.stdout)["description"]


@pytest.mark.parametrize(
    "saved",
    [
        "SHOP_REGION=Köln\n",
        "\ufeffSHOP_REGION=Köln\r\nOTHER=1\r\n",
        "# Where\n\nexport SHOP_REGION = 'Köln'  # or Bonn",
        "CITY=Köln\nSHOP_REGION=${CITY}",
    ],
)
@pytest.mark.parametrize("place", ["shop/.env", ".env"])
def test_the_env_file_is_read_and_named(any2a, saved, place):
    write({"shop/agent.py": REGION})
    Path(place).write_bytes(saved.encode())

    result = any2a("card", "shop", "--json")

    assert region(result) == "Köln"
    assert f"Read {place}" in result.stderr and "Köln" not in result.stderr


def test_the_environment_wins_also_inside_a_reference(any2a):
    write({"agent.py": REGION, ".env": "CITY=Köln\nSHOP_REGION=${CITY}"})

    assert region(any2a("card", "--json", env={"CITY": "Bonn"})) == "Bonn"


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_an_env_file_in_another_encoding_is_named(any2a, encoding):
    write({"agent.py": REGION})
    Path(".env").write_text("SHOP_REGION=Köln", encoding=encoding)

    result = any2a("card")

    assert (result.exit_code, ".env is not UTF-8" in result.stderr) == (2, True)


def test_a_project_may_name_its_own_env_file(any2a):
    write(graphs("live.env", sales="./flow.py:graph") | {"live.env": "A=live", ".env": "A=dev"})

    assert "Read live.env" in any2a("card").stderr
    assert os.environ["A"] == "live"


def test_to_a2a_reads_no_env_file():
    write({".env": "SHOP_REGION=eu"})
    to_a2a(lambda text: text)

    assert "SHOP_REGION" not in os.environ


@pytest.mark.parametrize(
    ("extra", "cure"),
    [
        ({"a/.env": "KEY=1", "b/.env": "KEY=2"}, "give KEY different values"),
        ({"a/tools.py": "", "b/tools.py": ""}, "both imported as 'tools'"),
    ],
)
def test_projects_that_would_get_each_others_parts_are_refused(any2a, extra, cure):
    write({f"{name}/{name}_bot.py": "import tools\ndef agent(text): ..." for name in "ab"} | extra)

    result = any2a("serve", "a/a_bot.py", "b/b_bot.py", "--port", "0")

    assert (result.exit_code, cure in result.stderr) == (2, True)
