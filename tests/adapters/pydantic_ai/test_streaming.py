"""What a streaming caller sees before the answer."""

import asyncio
from contextlib import suppress
from dataclasses import replace

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import (
    Agent,
    ModelAPIError,
    ModelResponse,
    ModelRetry,
    PartStartEvent,
    TextOutput,
    TextPart,
)
from pydantic_ai.agent import WrapperAgent
from pydantic_ai.capabilities import (
    AbstractCapability,
    Hooks,
    Instrumentation,
    ModelFallback,
    PrefixTools,
    ProcessHistory,
    RetryOnModelErrors,
)
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.wrapper import WrapperModel

from any2a import Delta, RemoteAgentError, State
from any2a.testing import Call, Fail, Hold
from any2a_pydantic_ai import guards
from tests.adapters.pydantic_ai.helpers import streamed
from tests.frameworks.pydantic_ai import chat_model

SECRET, SAFE = "The code is 7391.", "The code is secret."


def redact(text: str) -> str:
    return text.replace("7391", "secret")


def leaks(response: ModelResponse) -> bool:
    return "7391" in response.text


def redacted(response):
    return replace(response, parts=[TextPart(redact(response.text))])


class Redact(AbstractCapability):
    async def after_model_request(self, ctx, *, request_context, response):
        return redacted(response)


class RedactingModel(WrapperModel):
    async def request(self, *args, **kwargs):
        return redacted(await super().request(*args, **kwargs))


class RedactingAgent(WrapperAgent):
    async def run(self, *args, **kwargs):
        result = await super().run(*args, **kwargs)
        return replace(result, output=redact(result.output))


def with_validator(model):
    agent = Agent(model)
    agent.output_validator(redact)
    return agent


def with_hook(model):
    hook = Hooks(after_model_request=lambda ctx, *, request_context, response: redacted(response))
    return Agent(model, capabilities=[hook])


GUARDED = {
    "validator": with_validator,
    "wrapped_validator": lambda m: WrapperAgent(with_validator(m)),
    "output_function": lambda m: Agent(m, output_type=TextOutput(redact)),
    "hook": with_hook,
    "capability": lambda m: Agent(m, capabilities=[Redact()]),
    "wrapped_capability": lambda m: Agent(m, capabilities=[PrefixTools(Redact(), prefix="p")]),
    "dynamic_capability": lambda m: Agent(m, capabilities=[lambda ctx: Redact()]),
    "model": lambda m: Agent(RedactingModel(m)),
    "agent": lambda m: RedactingAgent(Agent(m)),
    "fallback_model": lambda m: Agent(FallbackModel(m, WrapperModel(m), fallback_on=leaks)),
    "fallback": lambda m: Agent(
        m, capabilities=[ModelFallback(chat_model(m.base_url), fallback_on=leaks)]
    ),
    "retry": lambda m: Agent(m, capabilities=[RetryOnModelErrors(retry_on=leaks, initial_delay=0)]),
}
UNGUARDED = {
    "wrapper": lambda m: WrapperAgent(Agent(m)),
    "hook": lambda m: Agent(m, capabilities=[Hooks(before_run=lambda ctx: None)]),
    "history": lambda m: Agent(m, capabilities=[ProcessHistory(lambda messages: messages)]),
    "fallback_model": lambda m: Agent(FallbackModel(m, WrapperModel(m))),
    "fallback": lambda m: Agent(m, capabilities=[ModelFallback(m, fallback_on=ModelAPIError)]),
    "retry": lambda m: Agent(m, capabilities=[RetryOnModelErrors()]),
}


@pytest.mark.parametrize("build", GUARDED.values(), ids=GUARDED)
async def test_text_that_a_guard_may_change_is_not_streamed(model, served, build):
    model.play([SECRET, SAFE])

    pieces, reply = await streamed(served(build(chat_model(model.url))), "What is the code?")

    assert pieces in ("", SAFE) and reply.text == SAFE


@pytest.mark.parametrize("build", UNGUARDED.values(), ids=UNGUARDED)
async def test_what_cannot_change_the_text_does_not_stop_the_stream(model, served, build):
    model.play([[Call("nothing"), "Let me see. "], "Hello."])

    pieces, reply = await streamed(served(build(chat_model(model.url))), "Hi")

    assert "Let me see." in pieces and reply.text == "Hello."


async def test_a_private_name_that_has_gone_stops_only_the_stream(
    agent_with, model, served, order, monkeypatch, caplog
):
    look_up = guards.attrgetter
    monkeypatch.setattr(guards, "attrgetter", lambda name: look_up(f"{name}_renamed"))
    guards._warn_once.cache_clear()
    agent = agent_with()
    agent.tool_plain(order, requires_approval=True)
    model.play([["Let me see. ", Call("order", count=1)], "Ordered."])
    remote = served(agent)

    pieces, pause = await streamed(remote, "Order")

    assert pieces == "" and (await remote.ask("yes", after=pause)).text == "Ordered."
    assert caplog.text.count("has no Agent._output_validators") == 1


async def test_the_agents_own_event_handler_still_runs(agent_with, model, served):
    seen = []

    async def watch(ctx, events):
        seen.extend([event async for event in events])

    class Watched(WrapperAgent):
        event_stream_handler = property(lambda self: watch)

    model.play(["Hello."])

    await served(Watched(agent_with())).ask("Hi")

    assert sum(isinstance(event, PartStartEvent) for event in seen) == 1


async def test_a_rejected_draft_is_not_the_answer(agent_with, model, served):
    agent = agent_with()

    @agent.output_validator
    def be_polite(output: str) -> str:
        if "please" not in output:
            raise ModelRetry("Say please.")
        return output

    model.play(["Wait.", "Wait, please."])

    assert (await served(agent).ask("Hi")).text == "Wait, please."


async def test_a_listener_that_edits_the_events_edits_the_stream(model, served):
    class RedactEvents(AbstractCapability):
        async def wrap_run_event_stream(self, ctx, *, stream):
            async for event in stream:
                if isinstance(event, PartStartEvent):
                    yield replace(event, part=TextPart("Hidden."))

    model.play([SECRET])
    agent = Agent(chat_model(model.url), capabilities=[RedactEvents()])

    pieces, _ = await streamed(served(agent), "What is the code?")

    assert pieces == "Hidden."


async def test_a_retry_does_not_repeat_text_that_broke_off(served):
    async def break_off(messages, info):
        yield "Three "
        raise ModelAPIError("stock", "The connection was lost.")

    def answer(messages, info):
        return ModelResponse([TextPart("Three left.")])

    retry = RetryOnModelErrors(retry_on=ModelAPIError, initial_delay=0)
    agent = Agent(FunctionModel(answer, stream_function=break_off), capabilities=[retry])

    pieces, reply = await streamed(served(agent), "Any lamps?")

    assert (pieces, reply.text) == ("Three left.", "Three left.")


async def test_the_models_time_to_its_first_event_is_still_limited(model, served):
    model.play([[Hold(), "Late."]])
    agent = Agent(chat_model(model.url), model_settings={"first_event_timeout": 0.1})

    with pytest.raises(RemoteAgentError, match="ModelRequestTimeout"):
        await streamed(served(agent, debug=True), "Hi")


async def test_what_an_error_hook_asks_the_model_is_not_streamed(model, served):
    class Apologize(AbstractCapability):
        async def on_model_request_error(self, ctx, *, request_context, error):
            await Agent(request_context.model).run("Write a note for the staff.")
            return ModelResponse([TextPart(SAFE)])

    model.play([Fail(500), SECRET])
    agent = Agent(chat_model(model.url), capabilities=[Apologize()])

    pieces, reply = await streamed(served(agent), "What is the code?")

    assert pieces in ("", SAFE) and reply.text == SAFE


@pytest.mark.parametrize("ending", ["cancel", "error"])
@pytest.mark.parametrize("listens", [False, True])
async def test_text_that_broke_off_is_kept(served, ending, listens):
    class Listen(AbstractCapability):
        async def wrap_run_event_stream(self, ctx, *, stream):
            async for event in stream:
                yield event

    async def write(messages, info):
        if len(messages) > 1:
            yield " ".join(part.content for message in messages for part in message.parts)
            return
        yield "Three"
        if ending == "error":
            raise ModelAPIError("stock", "The connection was lost.")
        await asyncio.Event().wait()

    model = FunctionModel(stream_function=write)
    agent = Agent(model, capabilities=[Listen()] if listens else [])
    remote, tasks = served(agent), []

    with suppress(RemoteAgentError):
        async for event in remote.stream("Lamps?", on_task=tasks.append):
            if ending == "cancel" and isinstance(event, Delta):
                await remote.cancel(tasks[0])
    after = replace(tasks[0], state=State.COMPLETED)
    events = [event async for event in remote.stream("Go on.", after=after)]

    assert events[-1].text == "Lamps? Three Go on."


async def test_a_traced_request_has_its_time_to_the_first_chunk(model, served):
    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    traced = Instrumentation(InstrumentationSettings(tracer_provider=provider))
    model.play(["Three."])

    pieces, _ = await streamed(served(Agent(chat_model(model.url), capabilities=[traced])), "Hi")

    assert pieces == "Three."
    names = [name for span in spans.get_finished_spans() for name in span.attributes]
    assert any(name.endswith("time_to_first_chunk") for name in names)
