"""Run as a script, since a tracer provider can be set only once in a process. Prints the spans."""

import json
from contextlib import ExitStack
from importlib import import_module

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from any2a import RemoteAgent, serve
from any2a.testing import AgentSpec, Call, ScriptedModel

exporter, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)

with ExitStack() as stack:
    remotes, script = [], ["Three."]
    for framework in ("semantic_kernel", "langgraph", "pydantic_ai", "adk"):
        model = stack.enter_context(ScriptedModel(script))
        spec = AgentSpec(name=framework, model_url=model.url, remotes=remotes)
        agent = import_module(f"tests.frameworks.{framework}").build(spec)
        remotes = [RemoteAgent(stack.enter_context(serve(agent)).url)]
        script = [lambda request: Call(next(iter(request.tools)), message="How many?"), "Three."]
    with trace.get_tracer("test").start_as_current_span("caller"):
        remotes[0].ask_sync("How many?")

spans = {span.context.span_id: span for span in exporter.get_finished_spans()}


def lineage(span):
    ours = span.instrumentation_scope.name in ("any2a", "test")
    above = lineage(spans[span.parent.span_id]) if span.parent else []
    return [*above, span.name] if ours else above


print(json.dumps(max(map(lineage, spans.values()), key=len)))
