"""Sending the model's text on as it is written."""

from collections.abc import AsyncIterable, Callable
from dataclasses import replace
from typing import Any

from opentelemetry.trace import NoOpTracer
from pydantic_ai import (
    AgentStreamEvent,
    Conversation,
    ModelMessage,
    ModelResponse,
    ModelSettings,
    PartDeltaEvent,
    PartStartEvent,
    RunContext,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.agent import AbstractAgent, WrapperAgent
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel

from any2a.adapter import Delta
from any2a_pydantic_ai import guards
from any2a_pydantic_ai.hooks import TurnCapability, TurnHooks


def hooks_that_stream(agent: AbstractAgent[Any, Any]) -> type[TurnHooks]:
    if not guards.may_stream(agent):
        return TurnHooks
    # The wrappers for durable execution refuse a model that is wrapped.
    return _StreamedRun if isinstance(agent, WrapperAgent) else _StreamedRequests


class _StreamedRun(TurnHooks):
    """Makes the run stream, and sends its text on unless a capability may still change it."""

    _may_send = False
    _has_sent = False
    """In this step of the run."""

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        # Only now is it known what the dynamic capabilities are.
        self._may_send = not any(
            guards.may_change_text(capability)
            for capability in ctx.capabilities.values()
            if not isinstance(capability, TurnCapability)
        )
        self._has_sent = False
        return await super().before_model_request(ctx, request_context)

    async def wrap_run_event_stream(
        self, ctx: RunContext[Any], *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        async for event in stream:
            self._send(event)
            yield event

    def _send(self, event: AgentStreamEvent) -> None:
        match event:
            case (
                PartStartEvent(part=TextPart(content=text))
                | PartDeltaEvent(delta=TextPartDelta(content_delta=text))
            ) if text and self._may_send:
                self._has_sent = True
                self._emit(Delta(text))


class _StreamedRequests(_StreamedRun):
    """Makes only the model stream, which costs far less.

    If the run streams anyway, for a listener of the owner's, the text still comes from its events.
    """

    _is_traced = False
    _model: "_StreamingModel | None" = None
    """Of the request that has no response yet."""

    async def before_run(self, ctx: RunContext[Any]) -> None:
        self._is_traced = not isinstance(ctx.tracer, NoOpTracer)

    @property
    def has_wrap_run_event_stream(self) -> bool:
        return self._is_traced  # Only a streamed run gives its spans the time to the first chunk.

    def get_wrapper_model(self, model: Model) -> Model | None:
        # A retry of a request that broke off would send its text again.
        if self._may_send and not self._has_sent and guards.streams(model):
            self._model = _StreamingModel(model, self._send)
            return self._model
        return None

    async def after_model_request(self, ctx: RunContext[Any], **given: Any) -> ModelResponse:
        self._model = None
        return await super().after_model_request(ctx, **given)

    def finish(self, conversation: Conversation) -> None:
        """Keeps a response that broke off, as a streamed run does: the caller has seen it."""
        if self._model and self._model.stream and (partial := self._model.stream.get()).parts:
            conversation.messages.append(replace(partial, state="interrupted"))
            conversation.usage.incr(partial.usage)
            conversation.usage.requests += 1
        super().finish(conversation)


class _StreamingModel(WrapperModel):
    """Streams a response that the run asks for whole."""

    def __init__(self, wrapped: Model, on_event: Callable[[AgentStreamEvent], None]) -> None:
        super().__init__(wrapped)
        self._on_event = on_event
        self._has_failed = False
        self.stream: StreamedResponse | None = None

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        if self._has_failed:  # The owner's error hooks get this model, and may ask it anything.
            return await super().request(messages, model_settings, model_request_parameters)
        self._has_failed = True
        # Unlike `request_stream`, this holds the model to its `first_event_timeout`.
        async with model_request_stream(
            self.wrapped,
            messages,
            model_settings=model_settings,
            model_request_parameters=model_request_parameters,
            instrument=False,
        ) as self.stream:
            async for event in self.stream:
                self._on_event(event)
        self._has_failed = False
        return self.stream.get()
