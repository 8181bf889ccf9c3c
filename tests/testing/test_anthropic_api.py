"""ScriptedModel's Messages API, as the real Anthropic client sees it."""

import anthropic
import pytest

from any2a.testing import Call, Fail, Stop, Think

COUNT = {"name": "count", "input_schema": {"type": "object"}}
THINKING = {"type": "enabled", "budget_tokens": 1024}


def user(*content):
    return {"role": "user", "content": list(content)}


def assistant(*content):
    return {"role": "assistant", "content": list(content)}


def text(said):
    return {"type": "text", "text": said}


HELLO = user(text("Hello"))


@pytest.fixture
def messages(model):
    with anthropic.Anthropic(base_url=model.url, api_key="test", max_retries=0) as client:
        yield client.messages


@pytest.fixture
def ask(messages, streams):
    def ask(*sent, **options):
        options = {"model": "any", "max_tokens": 2000, "tools": [COUNT], **options}
        if not streams:
            return messages.create(messages=sent, **options)
        with messages.stream(messages=sent, **options) as stream:
            return stream.get_final_message()

    return ask


def open_loop(model, ask, **options):
    model.play([[Think("Hm."), Call("count", sku="LAMP")], ["Thr", "ee."]])
    thought, call = (block.to_dict() for block in ask(HELLO, thinking=THINKING, **options).content)
    return thought, call, {"type": "tool_result", "tool_use_id": call["id"], "content": "3"}


def test_a_tool_loop_with_thinking_goes_round(model, ask):
    thought, call, result = open_loop(model, ask)

    last = ask(HELLO, assistant(thought, call), user(result), thinking=THINKING)

    assert (thought["thinking"], call["input"]) == ("Hm.", {"sku": "LAMP"})
    assert (last.content[-1].text, last.stop_reason) == ("Three.", "end_turn")
    assert (last.usage.input_tokens, last.usage.output_tokens) == (11, 7)
    assert (model.requests[1].api, model.requests[1].results) == ("anthropic", ["3"])


def test_it_refuses_what_the_provider_would(model, ask):
    thought, call, result = open_loop(model, ask)
    image = {"type": "image", "source": {"type": "base64", "media_type": "IMAGE/PNG", "data": ""}}
    refused = {
        "not followed by their results": [assistant(thought, call), HELLO],
        "must begin with its `tool_result`": [assistant(thought, call), user(text("a"), result)],
        "must have non-empty content": [assistant(), HELLO],
        "must be non-empty": [assistant(text("")), HELLO],
        "Invalid `signature`": [assistant(thought | {"thinking": "Other."}, call), user(result)],
        "must start with its thinking block": [assistant(call), user(result)],
        "cannot be `thinking`": [assistant(thought), HELLO],
        "media type 'IMAGE/PNG'": [user(image)],
    }

    for reason, sent in refused.items():
        with pytest.raises(anthropic.BadRequestError, match=reason):
            ask(HELLO, *sent, thinking=THINKING)
    with pytest.raises(anthropic.BadRequestError, match="JSON schema is invalid"):
        ask(HELLO, tools=[{"name": "count", "input_schema": {"properties": {"sku": None}}}])


def test_the_newest_models_bind_thinking_to_what_came_before(model, messages):
    def ask(*sent, **options):
        options = {"model": "claude-opus-5-5", "max_tokens": 2000, "tools": [COUNT], **options}
        return messages.create(messages=sent, **options)

    thought, call, result = open_loop(model, ask, system="Count.")
    loop = [HELLO, assistant(thought, call), user(result)]

    with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
        ask(*loop, system="Count again.")
    assert ask(*loop, system="Count.").content[0].text == "Three."


def test_a_refusal_recurs_until_its_turn_is_removed(model, ask):
    model.play([["Well", Stop("refusal")], "Fine."])
    other = user(text("Something else"))

    first, again, without = ask(HELLO), ask(HELLO, assistant(text("Well")), other), ask(other)

    assert (first.content[0].text, first.stop_reason) == ("Well", "refusal")
    assert again.stop_reason == "refusal"
    assert without.content[0].text == "Fine."


def test_the_tokens_can_run_out_during_thinking(model, ask):
    model.play([[Think("Hm"), Stop("length")]])

    cut = ask(HELLO)

    assert ([block.type for block in cut.content], cut.stop_reason) == (["thinking"], "max_tokens")


def test_errors_have_the_providers_form(model, ask, streams):
    model.play([["Half", Fail()], Stop("overflow")])

    with pytest.raises(anthropic.APIError, match="overloaded_error" if streams else "api_error"):
        ask(HELLO)
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        ask(HELLO)
