"""A remote A2A agent as a LangChain tool."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from langchain_core.tools import BaseTool
from pydantic import Field

from any2a import Directory, RemoteAgent, RemoteTool
from any2a.adapter import call_unattended


def remote_tool(
    agent: str | RemoteAgent | Directory,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
) -> BaseTool:
    """A tool that sends a message, files and data to an A2A agent, or to any of a `Directory`.

    The name and description come from the card, which is fetched now unless both are given. In a
    served `AgentExecutor`, the agent's approvals go to the caller. Anywhere else they are denied.
    For a graph, use `any2a_langgraph.remote_tool`.
    """
    remote = RemoteTool(agent, name=name, description=description, timeout=timeout)
    return RemoteAgentTool(
        name=remote.name,
        description=remote.description,
        args_schema=remote.parameters,
        remote=remote,
    )


class RemoteAgentTool(BaseTool):
    remote: RemoteTool = Field(exclude=True)

    def run(self, tool_input: str | dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        return super().run(as_arguments(tool_input), *args, **kwargs)

    async def arun(self, tool_input: str | dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        return await super().arun(as_arguments(tool_input), *args, **kwargs)

    async def _arun(self, **arguments: Any) -> str:
        return await call_unattended(self.remote, arguments)

    def _run(self, **arguments: Any) -> str:
        with ThreadPoolExecutor(1) as pool:  # This thread may be running a loop, as in a notebook.
            text: str = pool.submit(
                copy_context().run, asyncio.run, self._arun(**arguments)
            ).result()
        return text


def as_arguments(tool_input: str | dict[str, Any]) -> dict[str, Any]:
    """A ReAct agent gives its tools plain text."""
    return tool_input if isinstance(tool_input, dict) else {"message": tool_input}
