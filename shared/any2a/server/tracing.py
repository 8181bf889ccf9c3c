"""One trace through a chain of agents, where OpenTelemetry is installed and set up."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.util import find_spec

from any2a.adapter import Turn, Usage
from any2a.server.messages.outcome import Outcome
from any2a.server.messages.tasks import name_of

_INSTALLED = bool(find_spec("opentelemetry") and find_spec("opentelemetry.trace"))
if _INSTALLED:
    from opentelemetry import context, propagate, trace


def collected() -> bool:
    """Whether anybody has set up a tracer provider."""
    return _INSTALLED and not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


def joined(headers: Mapping[str, str]) -> AbstractContextManager[object]:
    """Join the caller's trace, unless the host app's instrumentation has done so."""
    if not _INSTALLED or "traceparent" not in headers:
        return nullcontext()
    return nullcontext() if trace.get_current_span().get_span_context().is_valid else _join(headers)


@contextmanager
def _join(headers: Mapping[str, str]) -> Iterator[None]:
    token = context.attach(propagate.extract(headers))
    try:
        yield
    finally:
        context.detach(token)


def turn_span(agent: str, turn: Turn) -> AbstractContextManager[Callable[[Outcome], None]]:
    """Gives the function that tells the span how the turn came out."""
    return _span(agent, turn) if collected() else nullcontext(lambda outcome: None)


@contextmanager
def _span(agent: str, turn: Turn) -> Iterator[Callable[[Outcome], None]]:
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": agent,
        "gen_ai.conversation.id": turn.context_id,
        "a2a.task.id": turn.task_id,
    }
    with trace.get_tracer("any2a").start_as_current_span(
        f"invoke_agent {agent}", kind=trace.SpanKind.SERVER, attributes=attributes
    ) as span:
        yield lambda outcome: _describe(span, turn, outcome)


def _describe(span: "trace.Span", turn: Turn, outcome: Outcome) -> None:
    span.set_attribute("a2a.task.state", name_of(outcome.state))
    # Its own only: the agents below have their own spans, and a backend adds them up.
    if turn._workspace.usage:
        usage = sum(turn._workspace.usage, Usage())
        span.set_attribute("gen_ai.usage.input_tokens", usage.input_tokens)
        span.set_attribute("gen_ai.usage.output_tokens", usage.output_tokens)
        span.set_attribute("any2a.usage.requests", usage.requests)
    if error := outcome.error:
        span.set_attribute("error.type", type(error).__qualname__)
        span.record_exception(error)
        span.set_status(trace.StatusCode.ERROR, f"{type(error).__name__}: {error}")
