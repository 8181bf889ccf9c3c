"""A remote A2A agent as a function tool."""

import json
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    RunContextWrapper,
    ToolOutputGuardrailData,
    ToolOutputGuardrailTripwireTriggered,
)
from agents.tool_context import ToolContext

from any2a import Directory, RemoteAgent, RemoteTool
from any2a.adapter import NO_RESULT, ToolCall, call_unattended
from any2a_openai_agents.history import parse_arguments
from any2a_openai_agents.hooks import Recorder
from any2a_openai_agents.team import function_tools, remote_behind

running: ContextVar[Recorder | None] = ContextVar("any2a_openai_agents_run", default=None)

_LINK = "any2a_link"


def remote_tool(
    agent: str | RemoteAgent | Directory,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
) -> FunctionTool:
    """A tool that sends a message to an A2A agent, or to any agent of a `Directory`.

    The name and description come from the card, which is fetched now unless both are given.
    Remote approvals are denied outside an any2a server, and in an agent that is used as a tool.
    """
    tool = RemoteTool(agent, name=name, description=description, timeout=timeout)
    return FunctionTool(
        tool.name, tool.description, dict(tool.parameters), _Invoker(tool), strict_json_schema=False
    )


@dataclass
class _Invoker:
    remote: RemoteTool

    async def __call__(self, context: ToolContext[Any], arguments: str) -> str:
        if (recorder := running.get()) and (call := recorder.own_call(context)):
            result = await recorder.gate.call_remote(call, self.remote, label="")
            if result is not NO_RESULT:
                return str(result)
            recorder.stand_ins.add(call.id)
            return "Waiting for approval."
        links = _links(context)
        text = await call_unattended(self.remote, parse_arguments(arguments), links)
        if (item := context.tool_call) is not None:
            # This goes into the history with the call, and the SDK sends it to no model.
            known = getattr(item, "provider_data", None) or {}
            setattr(item, "provider_data", known | {_LINK: links[-1]})  # noqa: B010
        return text


def _links(context: ToolContext[Any]) -> list[str]:
    """This conversation's links, oldest first, in a list that lasts as long as the run."""
    items: list[Any] = context.turn_input
    stored = (item.get("provider_data") or {} for item in items)
    # A tool is shown only the run's input. The usage is the one object that its calls share.
    links: list[str] = vars(context.usage).setdefault(
        _LINK, [data[_LINK] for data in stored if _LINK in data]
    )
    return links


async def resume_remote(
    recorder: Recorder, call: ToolCall, context: RunContextWrapper[Any]
) -> object:
    """Go on with a remote call, outside the SDK's run. Gives `None` for any other call."""
    agents = [recorder.team.starting(recorder.history.agent, guarded=False)]
    for agent in [*agents, *recorder.team.everyone]:
        for tool in function_tools(agent):
            if tool.name != call.name or not (remote := remote_behind(tool)):
                continue
            result = await recorder.gate.call_remote(call, remote)
            return (
                result
                if result is NO_RESULT
                else await _guarded(result, tool, agent, call, context)
            )
    return None


async def _guarded(
    result: object,
    tool: FunctionTool,
    agent: Agent[Any],
    call: ToolCall,
    context: RunContextWrapper[Any],
) -> object:
    """A result as the tool's output guardrails leave it."""
    arguments = json.dumps(call.arguments)
    of_call = ToolContext(
        context.context, context.usage, call.name, call.id, arguments, agent=agent
    )
    for guardrail in tool.tool_output_guardrails or ():
        verdict = await guardrail.run(ToolOutputGuardrailData(of_call, agent, result))
        if verdict.behavior["type"] == "raise_exception":
            raise ToolOutputGuardrailTripwireTriggered(guardrail, verdict)
        if verdict.behavior["type"] == "reject_content":
            return verdict.behavior["message"]
    return result
