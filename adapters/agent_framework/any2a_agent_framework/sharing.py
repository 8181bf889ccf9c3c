"""Keeps two turns from getting one object that holds a conversation."""

from collections.abc import Iterator
from weakref import WeakSet

from agent_framework import Agent, AgentExecutor, Workflow, WorkflowAgent, WorkflowExecutor

from any2a.adapter import in_factory
from any2a_agent_framework.calls import wrapped_agent

_taken: WeakSet[Workflow | AgentExecutor] = WeakSet()


def claim(served: object) -> None:
    """Raise unless every workflow and agent executor in it was built for this turn."""
    holders = list(_holders(served))
    for holder in holders:
        if not in_factory() or holder in _taken:
            name = holder.name if isinstance(holder, Workflow) else holder.id
            raise TypeError(
                f"The {type(holder).__name__} {name!r} holds its conversation, so callers cannot "
                "share it. Serve any2a.Factory(make), where make() builds a new one each time."
            )
    _taken.update(holders)


def _holders(part: object) -> Iterator[Workflow | AgentExecutor]:
    match part:
        case Workflow():
            yield part
            for executor in part.get_executors_list():
                yield from _holders(executor)
        case AgentExecutor():
            yield part
            yield from _holders(part.agent)
        case WorkflowAgent() | WorkflowExecutor():
            yield from _holders(part.workflow)
        case Agent():
            for tool in part.default_options.get("tools", ()):
                yield from _holders(wrapped_agent(tool))
