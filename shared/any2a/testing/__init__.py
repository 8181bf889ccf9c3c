"""Test agents and adapters with no key and no network.

`AdapterContract` needs the `testing` extra. The rest needs nothing but any2a.
"""

from any2a.testing.model import ScriptedModel
from any2a.testing.request import ModelRequest
from any2a.testing.script import Call, Fail, Hold, Think
from any2a.testing.spec import AgentSpec

__all__ = [
    "AgentSpec",
    "Call",
    "Fail",
    "Hold",
    "ModelRequest",
    "ScriptedModel",
    "Think",
]
