"""ScriptedModel's Responses API, as the real OpenAI client sees it."""

import json

import openai
import pytest

from any2a.testing import Call, Fail, Stop, Think

HELLO = {"role": "user", "content": "Hello"}
COUNT = {"type": "function", "name": "count", "parameters": {"type": "object"}}


@pytest.fixture
def responses(model):
    with openai.OpenAI(base_url=model.url, api_key="test", max_retries=0) as client:
        yield client.responses


@pytest.fixture
def ask(responses, streams):
    def ask(items=(HELLO,), **options):
        got = responses.create(model="any", input=items, tools=[COUNT], stream=streams, **options)
        return list(got)[-1].response if streams else got

    return ask


def output(call_id):
    return {"type": "function_call_output", "call_id": call_id, "output": "3"}


def test_a_tool_loop_with_reasoning_goes_round(model, ask):
    model.play([[Think("Hm."), Call("count", sku="LAMP")], ["Thr", "ee."]])

    reasoning, call = ask().output
    last = ask([HELLO, reasoning.to_dict(), call.to_dict(), output(call.call_id)])

    assert (reasoning.summary[0].text, json.loads(call.arguments)) == ("Hm.", {"sku": "LAMP"})
    assert (last.output_text, last.status) == ("Three.", "completed")
    assert (last.usage.input_tokens, last.usage.output_tokens) == (11, 7)
    assert (model.requests[1].api, model.requests[1].results) == ("responses", ["3"])


def test_a_previous_response_stands_for_the_conversation(model, ask):
    ask("Again", previous_response_id=ask().id)

    assert model.requests[1].texts("user") == ["Hello", "Again"]
    with pytest.raises(openai.BadRequestError, match="not found"):
        ask("Again", previous_response_id=ask(store=False).id)


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        ("reasoning hello", "without its required following item"),
        ("call output", "without its required 'reasoning' item"),
        ("reasoning call", "No tool output"),
        ("output", "No tool call"),
        ("reasoning call output output", "Two outputs"),
        ("reasoning call output reasoning call", "Two items"),
        ("file", "needs a 'filename'"),
    ],
)
def test_it_refuses_what_the_provider_would(model, responses, sent, reason):
    model.play([[Think("Hm."), Call("count")]])
    reasoning, call = responses.create(model="any", input="Hello", tools=[COUNT]).output
    items = {
        "hello": HELLO,
        "reasoning": reasoning.to_dict(),
        "call": call.to_dict(),
        "output": output(call.call_id),
        "file": {"role": "user", "content": [{"type": "input_file", "file_data": "data:,a"}]},
    }

    with pytest.raises(openai.BadRequestError, match=reason):
        responses.create(model="any", input=[HELLO, *(items[name] for name in sent.split())])


@pytest.mark.parametrize(
    ("stop", "cause"), [("length", "max_output_tokens"), ("filter", "content_filter")]
)
def test_a_response_can_be_incomplete_with_only_reasoning(model, ask, stop, cause):
    model.play([[Think("Hm."), Stop(stop)]])

    response = ask()

    assert (response.status, response.incomplete_details.reason) == ("incomplete", cause)
    assert [item.type for item in response.output] == ["reasoning"]


def test_a_refusal_is_a_part_of_its_own(model, ask):
    model.play([Stop("refusal")])

    assert [part.type for part in ask().output[0].content] == ["refusal"]


def test_a_stream_can_fail_halfway(model, responses):
    model.play([["Half", Fail(message="Gone.")]])

    *_, last = responses.create(model="any", input="Hello", stream=True)

    assert (last.type, last.response.error.message) == ("response.failed", "Gone.")
