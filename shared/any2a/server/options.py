"""How an agent is served, as its owner chose."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from any2a._limits import Limits


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `to_a2a` that bear on turns, once they are checked."""

    name: str | None = None
    description: str | None = None
    hidden_tools: Collection[str] = ()
    limits: Limits = field(default_factory=Limits)
    stream: bool = True
    tool_files: Sequence[str] = ()
    usage: bool = False
    durable: bool = False
    debug: bool = False
