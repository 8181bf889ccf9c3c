"""A remote A2A agent as a BeeAI tool."""

from typing import Any, Self

from beeai_framework.context import RunContext
from beeai_framework.emitter import Emitter
from beeai_framework.tools import AnyTool, StringToolOutput, Tool, ToolRunOptions
from pydantic import BaseModel

from any2a import Directory, RemoteAgent, RemoteTool
from any2a.adapter import arguments_model, call_unattended

_LINKS = "any2a_links"


class RemoteAgentTool(Tool[BaseModel, ToolRunOptions, StringToolOutput]):
    def __init__(self, remote: RemoteTool) -> None:
        super().__init__()
        self.remote, self._schema = remote, arguments_model(remote)

    @property
    def name(self) -> str:
        return self.remote.name

    @property
    def description(self) -> str:
        return self.remote.description

    @property
    def input_schema(self) -> type[BaseModel]:
        return self._schema

    def _create_emitter(self) -> Emitter:
        return Emitter.root().child(namespace=["tool", "any2a"], creator=self)

    async def _run(
        self, input: BaseModel, options: ToolRunOptions | None, context: RunContext
    ) -> StringToolOutput:
        # A message's meta stays in the agent's memory, and no model sees it.
        memory = context.context.get("state", {}).get("memory")
        metas: list[dict[str, Any]] = [m.meta for m in memory.messages] if memory else [{}]
        links = [link for meta in metas for link in meta.get(_LINKS, {}).get(self.name, ())]
        text = await call_unattended(self.remote, input.model_dump(), links)
        metas[-1].setdefault(_LINKS, {}).setdefault(self.name, []).append(links[-1])
        return StringToolOutput(text)

    async def clone(self) -> Self:
        return self


def remote_tool(
    agent: str | RemoteAgent | Directory,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
) -> AnyTool:
    """A tool that sends a message to an A2A agent, or to any agent of a `Directory`.

    The name and description come from the card, which is fetched now unless both are given.
    Outside an any2a server the memory keeps the remote conversation, and each approval is denied.
    """
    return RemoteAgentTool(RemoteTool(agent, name=name, description=description, timeout=timeout))
