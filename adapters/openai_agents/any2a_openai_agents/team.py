"""The agents that a conversation can reach, and what they offer."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from inspect import getclosurevars
from typing import Any

from agents import Agent, FunctionTool, Handoff
from agents.mcp import MCPServer

from any2a import RemoteTool
from any2a.adapter import Tool, in_factory, needs_approval
from any2a_openai_agents.guardrails import strict


class Team:
    def __init__(self, root: Agent[Any]) -> None:
        self._root = root
        self._members: dict[str, Agent[Any]] = {}
        for agent in _reachable(root, _handoffs):
            key = agent.name
            while key in self._members:
                key += "'"
            self._members[key] = agent
        self.everyone = _reachable(root, lambda agent: [*_handoffs(agent), *_helpers(agent)])
        """Those that are used as tools too."""
        tools = [tool for agent in self.everyone for tool in function_tools(agent)]
        self.has_streaming_tool = any(_as_tool_options(tool).get("on_stream") for tool in tools)
        for tool in tools:
            _check(tool)

    def key_of(self, agent: Agent[Any]) -> str:
        """What to store for an agent, or for a copy from `starting`, which shares its list."""
        same = (
            k for k, a in self._members.items() if a.name == agent.name and a.tools is agent.tools
        )
        return next(same, agent.name)

    def starting(self, key: str, *, guarded: bool) -> Agent[Any]:
        """The agent that a run starts with. It has input guardrails only if `guarded`.

        The first agent's guardrails stay in force after a handoff.
        """
        agent = self._members.get(key, self._root)
        own = [each for each in agent.input_guardrails if each not in self._root.input_guardrails]
        if not (guardrails := [*self._root.input_guardrails, *own]):
            return agent
        return agent.clone(input_guardrails=[strict(each) for each in guardrails if guarded])

    def unconnected_servers(self) -> list[MCPServer]:
        servers = [server for agent in self.everyone for server in agent.mcp_servers]
        return [server for server in servers if getattr(server, "session", None) is None]

    async def skills(self) -> AsyncIterator[Tool]:
        for agent in self._members.values():
            if agent is not self._root:
                yield Tool(agent.name, agent.handoff_description or "")
            for tool in agent.tools:
                if getattr(tool, "is_enabled", True) is not False:
                    yield Tool(tool.name, getattr(tool, "description", ""))
            for server in agent.mcp_servers:
                # A filter that is a function needs a run, and may hide a tool from some callers.
                if not callable(getattr(server, "tool_filter", None)):
                    for listed in await server.list_tools():
                        yield Tool(listed.name, listed.description or "")


def function_tools(agent: Agent[Any]) -> list[FunctionTool]:
    return [tool for tool in agent.tools if isinstance(tool, FunctionTool)]


def remote_behind(tool: object) -> RemoteTool | None:
    remote = getattr(getattr(tool, "on_invoke_tool", None), "remote", None)
    return remote if isinstance(remote, RemoteTool) else None


def _reachable(
    root: Agent[Any], neighbours: Callable[[Agent[Any]], Iterable[Agent[Any]]]
) -> list[Agent[Any]]:
    found = [root]
    for agent in found:
        for other in neighbours(agent):
            if all(other is not known for known in found):
                found.append(other)
    return found


def _check(tool: FunctionTool) -> None:
    if needs_approval(getattr(tool, "__wrapped__", None)):
        raise TypeError(
            f"The tool {tool.name} has requires_approval, but this SDK has approvals of its own. "
            "Use function_tool(needs_approval=True) instead."
        )
    options = _as_tool_options(tool)
    for name in ("session", "conversation_id"):
        if options.get(name) is not None and not in_factory():
            raise ValueError(
                f"The tool {tool.name} has a {name}, which would show one caller's history to "
                "the next. Leave it out, or serve Factory(make_agent) and give each conversation "
                "its own, named by turn.conversation_key."
            )


def _handoffs(agent: Agent[Any]) -> Iterator[Agent[Any]]:
    for target in agent.handoffs:
        # Only a private reference tells where a Handoff leads. One made by hand has none.
        found = target._agent_ref and target._agent_ref() if isinstance(target, Handoff) else target
        if isinstance(found, Agent):
            yield found


def _helpers(agent: Agent[Any]) -> list[Agent[Any]]:
    found = (_as_tool_options(tool).get("self") for tool in function_tools(agent))
    return [helper for helper in found if isinstance(helper, Agent)]


def _as_tool_options(tool: FunctionTool) -> dict[str, Any]:
    """The arguments of the `as_tool` call that made a tool. Only a private closure has them."""
    if not tool._is_agent_tool:
        return {}
    run = getattr(tool.on_invoke_tool, "_invoke_tool_impl", None)
    return dict(getclosurevars(run).nonlocals) if run else {"self": tool._agent_instance}
