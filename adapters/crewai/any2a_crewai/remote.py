"""A remote A2A agent as a CrewAI tool."""

from typing import Any

from crewai.tools import BaseTool
from pydantic import Field, InstanceOf

from any2a import Directory, RemoteAgent, RemoteTool
from any2a.adapter import arguments_model, call_unattended


class RemoteAgentTool(BaseTool):
    remote: InstanceOf[RemoteTool] = Field(exclude=True)

    async def _run(self, **arguments: Any) -> str:
        return await call_unattended(self.remote, arguments)


def remote_tool(
    agent: str | RemoteAgent | Directory,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
) -> BaseTool:
    """A tool that sends a message to an A2A agent, or to any agent of a `Directory`.

    The name and description come from the card, which is fetched now unless both are given.
    Outside an any2a server each call starts a new conversation, and each approval is denied.
    """
    tool = RemoteTool(agent, name=name, description=description, timeout=timeout)
    return RemoteAgentTool(
        name=tool.name,
        description=tool.description,
        args_schema=arguments_model(tool),
        cache_function=lambda *_: False,
        remote=tool,
    )
