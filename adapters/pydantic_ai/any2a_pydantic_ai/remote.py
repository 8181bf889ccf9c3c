"""A remote A2A agent as a Pydantic AI tool."""

from collections.abc import Iterator
from typing import Any

from pydantic_ai import (
    ApprovalRequired,
    ModelResponse,
    RunContext,
    Tool,
    ToolDefinition,
    ToolReturn,
    ToolReturnPart,
)

from any2a import Directory, RemoteAgent, RemoteTool
from any2a.adapter import relay_call

# Keys of metadata, which no model sees.
LINK = "any2a_link"
DECISION = "any2a_decision"
_REMOTE = "any2a_remote"


def remote_tool(
    agent: str | RemoteAgent | Directory,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
) -> Tool[Any]:
    """A tool that sends a message to an A2A agent, or to any agent of a `Directory`.

    The name and description come from the card, which is fetched now unless both are given.
    When the agent asks for approval, so does the tool. `timeout` is in seconds for each call;
    inside an any2a server it defaults to the time that the turn has left.
    """
    remote = RemoteTool(agent, name=name, description=description, timeout=timeout)
    key = f"any2a:{remote.name}"

    async def ask(
        ctx: RunContext[Any],
        message: str,
        agent: str | None = None,
        files: list[str] | None = None,
        data: Any = None,
    ) -> ToolReturn[str]:
        given = ctx.tool_call_metadata or {}
        link = given.get(LINK) or _waiting(ctx, key).get(ctx.tool_call_id)
        step = await relay_call(
            remote,
            {"message": message, "agent": agent, "files": files, "data": data},
            waiting=link if ctx.tool_call_approved else None,
            decision=given.get(DECISION, True),
            links=[link for part in _results(ctx) if (link := _link(part, key))],
            call_id=ctx.tool_call_id,
        )
        if not step.approvals:
            return ToolReturn(step.text, metadata={key: step.link})
        _note_waiting(ctx, key, step.link)
        approvals = [{"tool": a.tool, "arguments": dict(a.arguments)} for a in step.approvals]
        raise ApprovalRequired({"text": step.text, "approvals": approvals, LINK: step.link})

    async def pass_on_denials(ctx: RunContext[Any], definition: ToolDefinition) -> ToolDefinition:
        """A denied tool is never called, so tell the remote agent before the model's next step."""
        waiting = _waiting(ctx, key)
        for part in ctx.messages[-1].parts if waiting else ():
            if isinstance(part, ToolReturnPart) and part.outcome == "denied":
                link = waiting.get(part.tool_call_id)
                if link and not _link(part, key):
                    step = await remote.decide(link, False)
                    if step.approvals:  # The call has ended, so it cannot pause again.
                        step = await remote.cancel(step.link)
                    part.metadata = {key: step.link}
        return definition

    tool = Tool[Any](
        ask,
        name=remote.name,
        description=remote.description,
        prepare=pass_on_denials,
        metadata={_REMOTE: True},
    )
    tool.function_schema.json_schema = remote.parameters
    return tool


def is_remote(tool: ToolDefinition) -> bool:
    return _REMOTE in (tool.metadata or {})


def _results(ctx: RunContext[Any]) -> Iterator[ToolReturnPart]:
    for message in ctx.messages:
        yield from (part for part in message.parts if isinstance(part, ToolReturnPart))


def _link(result: ToolReturnPart, key: str) -> str | None:
    return result.metadata.get(key) if isinstance(result.metadata, dict) else None


def _last_response(ctx: RunContext[Any]) -> ModelResponse | None:
    return next((m for m in reversed(ctx.messages) if isinstance(m, ModelResponse)), None)


def _waiting(ctx: RunContext[Any], key: str) -> dict[str | None, str]:
    """The links of the model's latest calls that paused, by call id."""
    response = _last_response(ctx)
    return dict(((response and response.metadata) or {}).get(key, {}))


def _note_waiting(ctx: RunContext[Any], key: str, link: str) -> None:
    """Keep the link in the history: a pause's metadata comes back only if the app returns it."""
    if response := _last_response(ctx):
        waiting = {**_waiting(ctx, key), ctx.tool_call_id: link}
        response.metadata = {**(response.metadata or {}), key: waiting}
