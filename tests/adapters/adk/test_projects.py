"""ADK's YAML configs, and which of its objects are agents."""

import sys

import pytest
from google.adk.agents import LlmAgent, RunConfig
from google.adk.apps import App
from google.adk.models import Gemini
from google.adk.tools import FunctionTool
from google.adk.workflow import START, Workflow, node

from any2a_adk import AdkAdapter, project
from tests.adapters.adk.helpers import count

CONFIG = """
agent_class: Workflow
name: crier
edges:
  - [START, .steps.shout, town_crier.steps.sign]
"""
STEPS = """
def shout(node_input: str):
    return node_input.upper()

def sign(node_input: str):
    return f"{node_input}!"
"""


async def test_a_config_finds_the_code_beside_it(start, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    folder = tmp_path / "town_crier"
    folder.mkdir()
    (folder / "root_agent.yaml").write_text(CONFIG)
    (folder / "steps.py").write_text(STEPS)

    agent = project.read(folder / "root_agent.yaml", None).load()

    assert (await start(agent).ask("hear ye")).text == "HEAR YE!"


def test_a_config_takes_no_name(tmp_path):
    with pytest.raises(ValueError, match="without ':crier'"):
        project.read(tmp_path / "root_agent.yaml", "crier")


def test_models_tools_and_single_nodes_are_not_taken_for_agents():
    agent = LlmAgent(name="clerk")
    agents = [agent, App(name="shop", root_agent=agent), Workflow(name="w", edges=[(START, count)])]
    parts = [Gemini(), FunctionTool(count), RunConfig(), node(count)]

    assert all(map(AdkAdapter.serves, agents)) and not any(map(AdkAdapter.serves, parts))
