"""An agent that an ADK YAML config describes, for `any2a serve`."""

import sys
from functools import partial
from pathlib import Path

from google.adk.agents.config_agent_utils import from_config
from google.adk.workflow import BaseNode

from any2a.adapter import Project


def read(path: Path, name: str | None) -> Project:
    if name is not None:
        raise ValueError(f"An ADK config describes one agent. Pass {path} without ':{name}'.")
    return Project(load=partial(_load, path.resolve()))


def _load(path: Path) -> BaseNode:
    # As under `adk run`, a config names its tools from the folder above its own: shop.tools.count.
    if (above := str(path.parent.parent)) not in sys.path:
        sys.path.insert(0, above)
    return from_config(str(path))
