"""A remote A2A agent as a Strands tool."""

from collections.abc import Mapping
from typing import Any

from strands import ToolContext
from strands.middleware import ToolResultEvent
from strands.types.tools import AgentTool, ToolGenerator, ToolSpec, ToolUse

from any2a import Directory, RemoteAgent, RemoteTool
from any2a.adapter import relay_call
from any2a_strands.pauses import REMOTE, interrupts_of

_LINKS = "any2a:links"
_MOST_LINKS = 100


def remote_tool(
    agent: str | RemoteAgent | Directory,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
) -> AgentTool:
    """A tool that sends a message to an A2A agent, or to any agent of a `Directory`.

    The name and description come from the card, which is fetched now unless both are given.
    A remote approval is an interrupt, whose response is `True`, "y" or "yes" to approve.
    """
    return RemoteAgentTool(RemoteTool(agent, name=name, description=description, timeout=timeout))


class RemoteAgentTool(AgentTool):
    """Not a `@tool`, which would put the calling agent in place of a directory's `agent`."""

    def __init__(self, remote: RemoteTool) -> None:
        super().__init__()
        self._remote = remote

    @property
    def tool_name(self) -> str:
        return self._remote.name

    @property
    def tool_spec(self) -> ToolSpec:
        schema = {"json": dict(self._remote.parameters)}
        return ToolSpec(
            name=self.tool_name, description=self._remote.description, inputSchema=schema
        )

    @property
    def tool_type(self) -> str:
        return "a2a"

    async def stream(
        self, tool_use: ToolUse, invocation_state: dict[str, Any], **kwargs: Any
    ) -> ToolGenerator:
        agent, call_id = invocation_state["agent"], tool_use["toolUseId"]
        # The tool starts again on each resume, and its earlier interrupts say how far it got.
        asked = [each for each in interrupts_of(agent, call_id) if each["name"].startswith(REMOTE)]
        if asked and asked[-1]["response"] is None:
            self._interrupt(tool_use, invocation_state, len(asked) - 1, asked[-1]["reason"])
        step = await relay_call(
            self._remote,
            tool_use["input"] if isinstance(tool_use["input"], dict) else {},
            waiting=asked[-1]["reason"]["link"] if asked else None,
            decision=_decision(asked[-1]["response"]) if asked else False,
            links=agent.state.get(_LINKS) or (),
            call_id=call_id,
        )
        agent.state.set(_LINKS, [*(agent.state.get(_LINKS) or ()), step.link][-_MOST_LINKS:])
        if step.approvals:
            reason = {"message": step.text, "link": step.link}
            self._interrupt(tool_use, invocation_state, len(asked), reason)
        yield ToolResultEvent(
            {"toolUseId": call_id, "status": "success", "content": [{"text": step.text}]}
        )

    def _interrupt(self, use: ToolUse, state: dict[str, Any], number: int, reason: object) -> None:
        # Each round has its own name: one that was used before gets the earlier answer, unasked.
        context = ToolContext(use, state["agent"], state, state["agent"].cancel_signal)
        context.interrupt(f"{REMOTE}{number}", reason)


def _decision(response: object) -> bool | Mapping[str, bool]:
    if isinstance(response, Mapping):
        return response
    return response is True or str(response).strip().lower() in ("y", "yes")
