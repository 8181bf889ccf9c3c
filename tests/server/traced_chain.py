"""Run as a script. Prints the names of the spans from a caller down to the last agent."""

import json
from contextlib import ExitStack
from importlib import import_module

from opentelemetry import trace

from any2a import RemoteAgent, serve
from any2a.testing import AgentSpec, Call, ScriptedModel
from tests.server.spans import record_spans

exporter = record_spans()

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
