"""A run's events, as a turn's."""

from collections.abc import Collection, Iterator
from typing import Any

from pydantic_ai import (
    AgentRunResult,
    BinaryContent,
    DeferredToolRequests,
    DeferredToolRequestsEvent,
    DeferredToolResultsEvent,
    FunctionToolCallEvent,
    FunctionToolResultEvent,
    PartDeltaEvent,
    PartStartEvent,
    RunContext,
    TextPart,
    TextPartDelta,
    ToolApproved,
    ToolDefinition,
)
from pydantic_ai.capabilities import AbstractCapability

from any2a.adapter import Answer, Delta, Paused, Progress, Turn
from any2a_pydantic_ai import files, pauses


class Watcher(AbstractCapability[Any]):
    """Follows one run. As a capability of it, it learns which tools pause when called."""

    def __init__(self, turn: Turn) -> None:
        self.input_taken = turn.resumes
        self.waiting: DeferredToolRequests | None = None
        self._turn = turn
        self._gated: Collection[str] = ()

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        self._gated = {tool.name for tool in tool_defs if tool.defer}
        return tool_defs

    def read(self, event: object) -> Iterator[Delta | Progress]:
        self.input_taken |= isinstance(event, PartStartEvent)
        match event:
            case (
                PartStartEvent(part=TextPart(content=text))
                | PartDeltaEvent(delta=TextPartDelta(content_delta=text))
            ) if text:
                yield Delta(text)
            case FunctionToolCallEvent(part=call, args_valid=True):
                if call.tool_name not in self._gated or call.tool_call_id in self._turn.answers:
                    yield Progress.using(call.tool_name)
            case FunctionToolResultEvent(part=part) if part.ui_visibility in (None, "public"):
                files.attach(self._turn, part.files)
            case DeferredToolRequestsEvent(requests=requests):
                self.waiting = requests
            case DeferredToolResultsEvent(results=results) if self.waiting:
                # The agent's own handler has answered some calls.
                answers = results.to_tool_call_results()
                for call in self.waiting.approvals:
                    if isinstance(answers.get(call.tool_call_id), ToolApproved):
                        yield Progress.using(call.tool_name)
                self.waiting = self.waiting.remaining(results)


def outcome(turn: Turn, result: AgentRunResult[Any]) -> Answer | Paused:
    output = result.output
    if isinstance(output, DeferredToolRequests):
        return pauses.paused(output)
    if isinstance(output, BinaryContent):
        files.attach(turn, [output])
        return Answer()
    files.attach(turn, result.response.files)
    return Answer(output) if isinstance(output, str) else Answer(data=output)
