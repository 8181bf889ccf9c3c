"""The capabilities that a turn adds to its run. The agent itself is never changed."""

from typing import Any

from pydantic_ai import (
    Conversation,
    DeferredToolRequests,
    ModelResponse,
    RunContext,
    RunUsage,
    SkipToolExecution,
    ToolCallPart,
    ToolDefinition,
    ToolReturn,
)
from pydantic_ai.capabilities import (
    AbstractCapability,
    CapabilityOrdering,
    Hooks,
    WrapToolExecuteHandler,
    WrapToolValidateHandler,
)
from pydantic_ai.models import ModelRequestContext

from any2a.adapter import INTERRUPTED, Emit, Progress, Turn, Usage, contained
from any2a_pydantic_ai import content, pauses
from any2a_pydantic_ai.deps import KeptDeps
from any2a_pydantic_ai.ended_calls import NOT_FATAL
from any2a_pydantic_ai.endings import checked
from any2a_pydantic_ai.history import Messages
from any2a_pydantic_ai.remote import is_remote


class TurnCapability(AbstractCapability[Any]):
    def get_ordering(self) -> CapabilityOrdering:
        """Outside the agent's own, to see what they have made of a result."""
        return CapabilityOrdering(position="outermost")

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # DBOS records a run's arguments. A run that it recovers has no turn, and needs no hooks.
        return Hooks, ()


class TurnHooks(TurnCapability):
    """Reads the model's endings, and gives tool calls their progress, files and checkpoints."""

    def __init__(self, history: Messages, turn: Turn, emit: Emit, kept_deps: KeptDeps) -> None:
        self._history = history
        self._turn = turn
        self._emit = emit
        self._kept_deps = kept_deps
        self._to_replay = set(history.ended_calls.records) if turn.recovers else set()
        self._interrupted = set(turn.interrupted)
        self._counted = Usage()
        self.began = False
        """Whether the run has got as far as a request or a call, and so holds the turn's input."""

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self.began = True
        # A later call may have the id of an earlier one.
        self._history.next_round()
        self._to_replay.clear()
        self._interrupted.clear()
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        return checked(response, request_context.model_request_parameters)

    async def wrap_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: str | dict[str, Any],
        handler: WrapToolValidateHandler,
    ) -> dict[str, Any]:
        waiting = self._history.waiting
        if waiting is None or not ctx.tool_call_approved:
            return await handler(args)
        return await pauses.validate_as_approved(waiting, call, tool_def, args, handler)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        self.began = True
        id, ended = call.tool_call_id, self._history.ended_calls
        if id in self._to_replay:
            self._to_replay.remove(id)
            return ended.replay(id)
        if id in self._interrupted and not is_remote(tool_def):
            ended.add_result(id, ToolReturn(INTERRUPTED))
            await self._checkpoint(ctx, ended=id)
            return INTERRUPTED
        ended.records.pop(id, None)
        await self._checkpoint(ctx, starting=id)
        self._emit(Progress.using(call.tool_name))
        try:
            with contained():
                result = await handler(args)
        except SkipToolExecution as skip:
            await self._end(ctx, call, skip.result)
            raise
        except NOT_FATAL as error:
            if self._turn.durable:
                ended.add_error(id, error)
                await self._checkpoint(ctx, ended=id)
            raise
        await self._end(ctx, call, result)
        return result

    async def _end(self, ctx: RunContext[Any], call: ToolCallPart, result: object) -> None:
        returned = result if isinstance(result, ToolReturn) else ToolReturn(result)
        content.attach_returned_files(self._turn, call, returned)
        if self._turn.durable:
            self._history.ended_calls.add_result(call.tool_call_id, returned)
            await self._checkpoint(ctx, ended=call.tool_call_id)

    async def _checkpoint(self, ctx: RunContext[Any], **call: str) -> None:
        if self._turn.durable:
            self._history.messages = list(ctx.messages)
            self._history.kept_deps = self._kept_deps.dump(ctx.deps)
            self._count(ctx.usage)
            await self._turn.checkpoint(self._history.encode, **call)

    def finish(self, conversation: Conversation) -> None:
        """Take in what the run has left, however it ended."""
        self._history.next_round()
        self._history.messages = conversation.messages
        self._count(conversation.usage)

    def _count(self, so_far: RunUsage) -> None:
        """Report what the run has spent since this was last called."""
        before = self._counted
        now = self._counted = Usage(so_far.input_tokens, so_far.output_tokens, so_far.requests)
        if now != before:
            self._turn.add_usage(
                Usage(
                    now.input_tokens - before.input_tokens,
                    now.output_tokens - before.output_tokens,
                    now.requests - before.requests,
                )
            )


class NotePause(TurnCapability):
    """Keeps the calls that the agent's own handlers left open, where the run cannot return them."""

    requests: DeferredToolRequests | None = None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> None:
        self.requests = requests
