"""A remote A2A agent as an Agent Framework tool."""

from typing import Any

from agent_framework import FunctionInvocationContext, FunctionTool

from any2a import Directory, RemoteAgent, RemoteTool
from any2a.adapter import call_unattended

_TOOL = "__any2a_remote__"


def remote_tool(
    agent: str | RemoteAgent | Directory,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
) -> FunctionTool:
    """A tool that sends a message to an A2A agent, or to any agent of a `Directory`.

    The name and description come from the card, which is fetched now unless both are given.
    Outside an any2a server the session keeps the remote conversation, and each approval is denied.
    """
    tool = RemoteTool(agent, name=name, description=description, timeout=timeout)

    async def ask(context: FunctionInvocationContext, **arguments: Any) -> str:
        state = context.session.state if context.session else {}
        links = state.setdefault("any2a_links", {}).setdefault(tool.name, [])
        return await call_unattended(tool, arguments, links)

    setattr(ask, _TOOL, tool)
    return FunctionTool(
        name=tool.name, description=tool.description, func=ask, input_model=tool.parameters
    )


def remote_behind(tool: FunctionTool) -> RemoteTool | None:
    return getattr(tool.func, _TOOL, None)
