"""One trace through a chain of agents, where OpenTelemetry is installed and set up."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.util import find_spec

from any2a.adapter import Turn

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


def turn_span(agent: str, turn: Turn) -> AbstractContextManager[object]:
    if not collected():
        return nullcontext()
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": agent,
        "gen_ai.conversation.id": turn.context_id,
        "a2a.task.id": turn.task_id,
    }
    return trace.get_tracer("any2a").start_as_current_span(
        f"invoke_agent {agent}", kind=trace.SpanKind.SERVER, attributes=attributes
    )
