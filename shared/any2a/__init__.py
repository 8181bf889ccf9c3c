"""Serve an agent of any framework over A2A, and let it call any other A2A agent."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from any2a._limits import Limits
    from any2a._serving import Server, serve, to_a2a, to_executor
    from any2a.adapter import (
        Answer,
        Approval,
        AuthRequired,
        Data,
        Delta,
        Factory,
        File,
        Paused,
        Progress,
        Question,
        Rejected,
        Turn,
        Usage,
        current_turn,
    )
    from any2a.client import (
        DelegateStep,
        Directory,
        RemoteAgent,
        RemoteAgentError,
        RemoteDelegate,
        RemoteTool,
        Reply,
        State,
    )

__all__ = [
    "Answer",
    "Approval",
    "AuthRequired",
    "Data",
    "DelegateStep",
    "Delta",
    "Directory",
    "Factory",
    "File",
    "Limits",
    "Paused",
    "Progress",
    "Question",
    "Rejected",
    "RemoteAgent",
    "RemoteAgentError",
    "RemoteDelegate",
    "RemoteTool",
    "Reply",
    "Server",
    "State",
    "Turn",
    "Usage",
    "current_turn",
    "serve",
    "to_a2a",
    "to_executor",
]

_HOMES = {
    "Limits": "_limits",
    **dict.fromkeys(["Server", "serve", "to_a2a", "to_executor"], "_serving"),
    **dict.fromkeys(
        [
            "DelegateStep",
            "Directory",
            "RemoteAgent",
            "RemoteAgentError",
            "RemoteDelegate",
            "RemoteTool",
            "Reply",
            "State",
        ],
        "client",
    ),
}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Load each name on first use, so that `import any2a` costs next to nothing."""
        if name not in __all__:
            raise AttributeError(f"module 'any2a' has no attribute {name!r}")
        home = import_module(f"any2a.{_HOMES.get(name, 'adapter')}")
        globals()[name] = getattr(home, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
