"""An `Agent` is one conversation, so each turn works on a copy.

Strands has no way to copy one. All use of its private names is in this module.
"""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import replace
from inspect import ismethod
from threading import Event, Lock
from types import MethodType
from typing import Any
from uuid import uuid4
from weakref import WeakSet

from pydantic import ValidationError
from strands import Agent, ModelRetryStrategy
from strands.hooks import AfterInvocationEvent, AfterModelCallEvent, MessageAddedEvent
from strands.middleware import InvokeModelStage
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph
from strands.telemetry.metrics import EventLoopMetrics
from strands.types.tools import AgentTool

from any2a.adapter import in_factory, needs_approval

_STOCK_PLUGINS = {"strands:model", "strands:agent-delegation"}
_used: WeakSet[Any] = WeakSet()


def check_servable(root: Any) -> None:
    """Refuse what two callers would share, and what would ask at the server's terminal."""
    for part in _parts(root, helpers=True):
        if isinstance(part, Agent):
            _check_approvals(part)
        if not in_factory():
            if reason := why_not_copied(part):
                raise TypeError(
                    f"{reason}, which holds one conversation. Serve Factory(make), where make() "
                    "builds it anew for each turn."
                )
        elif part is root or (isinstance(part, Agent | Graph | Swarm) and why_not_copied(part)):
            if part in _used:
                raise TypeError(
                    f"The Factory gave the same {type(part).__name__} twice, so callers would "
                    "share its conversation. Build it inside the Factory's function."
                )
            _used.add(part)


def _check_approvals(agent: Agent) -> None:
    cure = "Use interventions=[HumanInTheLoop(allowed_tools=[...])], with no ask=."
    for handler in agent._intervention_registry.handlers:
        if "stdio" in getattr(getattr(handler, "_ask", None), "__qualname__", ""):
            raise ValueError(f'ask="stdio" would read the server\'s own input. {cure}')
    for name, tool in agent.tool_registry.registry.items():
        if needs_approval(tool):
            raise TypeError(f"{name} has requires_approval, but Strands has its own. {cure}")


def why_not_copied(part: Any) -> str | None:
    if not isinstance(part, Agent):
        return f"This is a {type(part).__name__}"
    held = sorted(part._plugin_registry._plugins.keys() - _STOCK_PLUGINS)
    held += ["a session manager"] * (part._session_manager is not None)
    handlers = part._intervention_registry.handlers
    held += ["a classifier of approvals" for h in handlers if getattr(h, "_classifier", None)]
    return f"The agent {part.name!r} has {held[0]}" if held else None


def agents_in(root: Any, *, helpers: bool = False) -> list[Agent]:
    """An agent, or those of a graph or swarm. With `helpers`, also those that are their tools."""
    return [part for part in _parts(root, helpers=helpers) if isinstance(part, Agent)]


def _parts(part: Any, *, helpers: bool) -> Iterator[Any]:
    yield part
    inner = [node.executor for node in getattr(part, "nodes", {}).values()]
    if helpers and isinstance(part, Agent):
        inner = [helper for t in part.tool_registry.registry.values() if (helper := agent_of(t))]
    for each in inner:
        yield from _parts(each, helpers=helpers)


def agent_of(tool: AgentTool | None) -> Agent | None:
    """The agent behind a tool from `as_tool`."""
    agent = getattr(tool, "agent", None)
    return agent if tool and tool.tool_type == "agent" and isinstance(agent, Agent) else None


def copy_of(agent: Agent) -> Agent:
    """An agent with the same model, tools and hooks, and nothing else in common."""
    twin = copy(agent)
    twin.messages, twin.state = deepcopy(agent.messages), type(agent.state)(agent.state.get())
    twin.conversation_manager = copy(agent.conversation_manager)
    twin.event_loop_metrics = EventLoopMetrics()
    twin.tool_caller = type(agent.tool_caller)(twin)
    twin._retry_strategy = copy(agent._retry_strategy)
    twin._interrupt_state = type(agent._interrupt_state)()
    twin._concurrency = type(agent._concurrency)(agent.concurrent_invocation_mode)
    twin._cancel_signal, twin._cancel_lock = Event(), Lock()
    twin._model_state, twin._session_id = {}, uuid4().hex[:8]

    tools = twin.tool_registry = copy(agent.tool_registry)
    tools.registry, tools.dynamic_tools = dict(tools.registry), dict(tools.dynamic_tools)
    tools._tool_providers = []  # Or freeing the copy would close the original's MCP clients.

    owners = {
        id(agent): twin,
        id(agent.conversation_manager): twin.conversation_manager,
        id(agent._retry_strategy): twin._retry_strategy,
    }

    def rebound(entry: Any) -> Any:
        if ismethod(hook := entry.callback) and id(hook.__self__) in owners:
            return replace(entry, callback=MethodType(hook.__func__, owners[id(hook.__self__)]))
        return entry

    hooks = twin.hooks = copy(agent.hooks)
    hooks._registered_callbacks = {
        kind: list(map(rebound, entries)) for kind, entries in hooks._registered_callbacks.items()
    }
    layers = twin._middleware_registry = copy(agent._middleware_registry)
    layers._handlers = {stage: list(handlers) for stage, handlers in layers._handlers.items()}
    return twin


def own(agent: Agent) -> Agent:
    """A member for this turn alone. One that cannot be copied was made for it by a `Factory`."""
    return agent if why_not_copied(agent) else copy_of(agent)


def with_agent(tool: Any, agent: Agent) -> tuple[AgentTool, bool]:
    """An `as_tool` tool around another agent, and whether that keeps its history between calls."""
    twin = copy(tool)
    twin._agent, twin._lock = agent, Lock()
    return twin, tool._preserve_context


def may_change_its_text(agent: Agent) -> bool:
    """Whether anything sees a response after it has streamed, and so could be a guard."""
    hooks = agent.hooks.get_callbacks_for(AfterModelCallEvent(agent=agent))
    layers = agent._middleware_registry._handlers.get(InvokeModelStage, ())
    registered = agent.hooks._registered_callbacks
    later = [*registered.get(MessageAddedEvent, ()), *registered.get(AfterInvocationEvent, ())]
    config = agent.model.get_config()
    return (
        any(not isinstance(getattr(hook, "__self__", None), ModelRetryStrategy) for hook in hooks)
        or any(layer.phase == "output" for layer in layers)
        or any(layer.phase == "wrap" and _is_owners(layer.handler) for layer in layers)
        or any(_is_owners(entry.callback) for entry in later)
        or _is_owners(agent.stream_async)
        or (isinstance(config, dict) and bool(config.get("guardrail_id")))
    )


def _is_owners(function: object) -> bool:
    return not str(getattr(function, "__module__", "")).startswith("strands.")


def has_output_model(agent: Agent) -> bool:
    return agent._default_structured_output_model is not None


def as_converted(tool: AgentTool | None, arguments: Any) -> dict[str, Any]:
    """What a tool will get: converted to its types, and without what it does not take."""
    if not isinstance(arguments, dict):
        return {"input": arguments}
    if model := getattr(getattr(tool, "_metadata", None), "input_model", None):
        with suppress(ValidationError):  # Then the tool will not run.
            return dict(model(**arguments).model_dump(mode="json", exclude_unset=True))
    return arguments
