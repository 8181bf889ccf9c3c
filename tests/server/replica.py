"""The app that tests run in processes of their own."""

import json
import os

from any2a import Limits, to_a2a
from tests.server.clerk import Clerk

if framework := os.environ.get("FRAMEWORK"):
    from importlib import import_module

    from any2a.testing import AgentSpec

    def place_order(item: str) -> str:
        """Order an item."""
        Clerk(os.environ["FOLDER"]).note(f"ran {item}")
        return "ordered"

    spec = AgentSpec(name="clerk", model_url=os.environ["MODEL"], gated_tools=[place_order])
    agent = import_module(f"tests.frameworks.{framework}").build(spec)
else:
    agent = Clerk(os.environ["FOLDER"]).clerk

app = to_a2a(
    agent,
    store=os.environ.get("STORE"),
    limits=Limits(**json.loads(os.environ.get("LIMITS", "{}"))),
    webhooks=["127.0.0.1"],
)
