"""Tells whether a node still pauses as it did when it asked.

LangGraph gives an answer to whichever `interrupt` a restarted node reaches first, and runs on if it
reaches none. By then it is too late, so the node's code is compared before it starts.
"""

import hashlib
from collections.abc import Collection, Iterator
from types import CodeType, FunctionType

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import interrupt

from any2a_langgraph.structure import is_users, named_by, reachable


def gate_digest(node: object, tools: Collection[str]) -> str:
    """Of all that decides whether `node` pauses for calls of `tools`, and of nothing else."""
    held = node.tools_by_name if isinstance(node, ToolNode) and tools else {}
    idle = {id(tool) for name, tool in held.items() if name not in tools}
    parts = list(reachable(node, into=lambda part: id(part) not in idle))
    return hashlib.sha256(repr(sorted(set(_facts(parts, tools)))).encode()).hexdigest()


def _facts(parts: list[object], tools: Collection[str]) -> Iterator[str]:
    # The calls of an agent inside the node are not known, so all its gates count.
    has_agent = any(isinstance(part, Pregel) for part in parts)
    for part in parts:
        if isinstance(part, HumanInTheLoopMiddleware):
            for tool, gate in part.interrupt_on.items():
                if has_agent or not tools or tool in tools:
                    when = gate.get("when")
                    rule = _function(when, tools) if isinstance(when, FunctionType) else ""
                    yield f"{tool} {sorted(gate['allowed_decisions'])} {rule}"
        elif isinstance(part, FunctionType) and is_users(part) and interrupt in _reached(part):
            yield _function(part, tools)


def _reached(function: FunctionType) -> Iterator[object]:
    return (part for part in reachable(function) if isinstance(part, FunctionType))


def _function(function: FunctionType, tools: Collection[str]) -> str:
    """Its code, with the constants that can be a threshold, a switch or a list of gated tools.

    Other values may differ between two replicas, or from one minute to the next.
    """
    settings: dict[str, object] = {}
    for name, value in named_by(function).items():
        if isinstance(value, int) and name.isupper():
            settings[name] = value
        elif isinstance(value, set | frozenset | tuple) or (
            isinstance(value, list | dict) and name.isupper()
        ):
            settings[name] = sorted({v for v in value if isinstance(v, str) and v in tools})
    return f"{function.__name__} {_code(function.__code__)} {settings}"


def _code(value: object) -> str:
    """The same in every process, and wherever the function stands in its file."""
    if isinstance(value, CodeType):
        return f"{value.co_code.hex()} {value.co_names} {[_code(c) for c in value.co_consts]}"
    return repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value)
