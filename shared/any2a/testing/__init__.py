"""Test agents and adapters with no key and no network.

`AdapterContract` needs the `testing` extra. The rest needs nothing but any2a.
"""

from typing import TYPE_CHECKING

from any2a.adapter import needs_extra
from any2a.testing.model import ScriptedModel
from any2a.testing.request import ModelRequest
from any2a.testing.script import Call, Fail, Hold, Stop, Think
from any2a.testing.spec import AgentSpec

__all__ = [
    "AdapterContract",
    "AgentSpec",
    "Call",
    "Fail",
    "Hold",
    "ModelRequest",
    "ScriptedModel",
    "Stop",
    "Think",
]

if TYPE_CHECKING:
    from any2a.testing.contract.suite import AdapterContract
else:

    def __getattr__(name: str) -> object:
        if name != "AdapterContract":
            raise AttributeError(f"module 'any2a.testing' has no attribute {name!r}")
        with needs_extra("testing"):
            from any2a.testing.contract.suite import AdapterContract
        return AdapterContract
