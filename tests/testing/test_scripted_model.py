"""ScriptedModel, as the real OpenAI client sees it."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import openai
import pytest
from pydantic import BaseModel

from any2a.testing import Call, Fail, Hold, ScriptedModel, Stop, Think

PATIENCE = 30
HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def completions(model):
    with openai.OpenAI(base_url=model.url, api_key="test", max_retries=0) as client:
        yield client.chat.completions


@pytest.fixture(params=["blocking", "streamed"])
def ask(request, completions):
    def ask(messages=HELLO, **options):
        if request.param == "blocking":
            return completions.create(model="any", messages=messages, **options).choices[0]
        with completions.stream(model="any", messages=messages, **options) as stream:
            return stream.get_final_completion().choices[0]

    return ask


def tool(name, **schema):
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def calls(*ids, name="count"):
    function = {"name": name, "arguments": "{}"}
    made = [{"id": id, "type": "function", "function": function} for id in ids]
    return {"role": "assistant", "tool_calls": made}


def result(id, content="done"):
    return {"role": "tool", "tool_call_id": id, "content": content}


def test_each_request_takes_the_next_step(model, ask):
    model.play(["One.", [Think("Hm."), "Tw", "o."], lambda request: request.prompt.upper()])

    first, second, third = ask(), ask(), ask()

    assert (first.message.content, first.finish_reason) == ("One.", "stop")
    assert (second.message.content, second.message.reasoning_content) == ("Two.", "Hm.")
    assert third.message.content == "HELLO"
    assert [request.messages for request in model.requests] == [HELLO] * 3


def test_calls_follow_text_and_find_prefixed_tools(model, ask):
    model.play([["Looking.", Call("count", tool="saw"), Call("price"), Call("made_up")]])

    choice = ask(tools=[tool("shop-recount"), tool("shop-count"), tool("a-price"), tool("price")])

    made = choice.message.tool_calls
    assert (choice.message.content, choice.finish_reason) == ("Looking.", "tool_calls")
    assert [call.function.name for call in made] == ["shop-count", "price", "made_up"]
    assert json.loads(made[0].function.arguments) == {"tool": "saw"}
    assert len({call.id for call in made}) == 3


def test_a_request_tells_what_the_agent_sent(model, ask):
    parts = [{"type": "text", "text": "Again"}, {"type": "image_url", "image_url": {"url": "x"}}]
    earlier = [*HELLO, calls("a"), result("a", "old"), {"role": "user", "content": parts}]

    ask([*earlier, calls("b", "c"), result("c", "1"), result("b", "2")], tools=[tool("count")])

    [request] = model.requests
    assert (request.prompt, request.results) == ("Again", ["1", "2"])
    assert request.texts("tool") == ["old", "1", "2"]
    assert request.transcript.split() == ["Hello", "old", "Again", "1", "2"]
    assert request.tools == {"count": {}}


def test_a_failure_has_its_status(model, ask):
    model.play([Fail(429, "Slow down.")])

    with pytest.raises(openai.RateLimitError, match="Slow down"):
        ask()
    assert not model.errors


def test_a_failure_after_text_breaks_the_answer(model, ask):
    model.play([["Half", Fail(message="Gone.")]])

    with pytest.raises(openai.APIError, match="Gone"):
        ask()


def test_a_hold_keeps_the_answer_back_until_released(model, ask):
    hold = Hold()
    model.play([["Once ", hold, "more."]])

    with ThreadPoolExecutor() as pool:
        held = pool.submit(ask)
        assert hold.reached.wait(PATIENCE)
        model.play(["Meanwhile."])
        assert ask().message.content == "Meanwhile." and not held.done()
        hold.release()

    assert held.result().message.content == "Once more."
    assert not hold.closed.is_set()


def test_a_hold_tells_when_the_client_leaves(model, completions):
    hold = Hold()
    model.play([["Once ", hold]])

    with completions.create(model="any", messages=HELLO, stream=True) as stream:
        assert any(chunk.choices[0].delta.content == "Once " for chunk in stream)

    assert hold.closed.wait(PATIENCE)


def test_stopping_the_model_ends_what_it_holds():
    hold = Hold()
    with ThreadPoolExecutor() as pool:
        with ScriptedModel([hold]) as model:
            client = openai.OpenAI(base_url=model.url, api_key="test", max_retries=0)
            held = pool.submit(client.chat.completions.create, model="any", messages=HELLO)
            assert hold.reached.wait(PATIENCE)

        assert isinstance(held.exception(PATIENCE), openai.APIConnectionError)


@pytest.mark.parametrize(
    ("messages", "tools", "reason"),
    [
        ([], [], "no messages"),
        ([*HELLO, calls("a")], [], "not followed by their results"),
        ([*HELLO, calls("a", "b"), result("a"), *HELLO], [], "not followed by their results"),
        ([*HELLO, calls("a"), *HELLO, result("a")], [], "not followed by their results"),
        ([*HELLO, result("a")], [], "answers no open tool call"),
        ([*HELLO, calls("a"), result("a"), result("a")], [], "answers no open tool call"),
        ([*HELLO, calls("a", name="a.b"), result("a")], [], "tool name"),
        (HELLO, [tool("check stock")], "tool name"),
        (HELLO, [tool("x" * 65)], "tool name"),
        (HELLO, [tool("count"), tool("count")], "Two tools"),
        ([{"role": "user", "content": [{"type": "binary"}]}], [], "binary"),
    ],
)
def test_it_refuses_what_a_provider_would(model, completions, messages, tools, reason):
    model.play(["Kept."])

    with pytest.raises(openai.BadRequestError, match=reason):
        completions.create(model="any", messages=messages, tools=tools)

    assert reason in model.errors[0]
    assert completions.create(model="any", messages=HELLO).choices[0].message.content == "Kept."


@pytest.mark.parametrize(
    ("script", "reason"),
    [([], "no step left"), (lambda request: 1 / 0, "ZeroDivision"), (lambda request: 7, "not 7")],
)
def test_a_faulty_script_says_so(model, ask, script, reason):
    model.play(script)

    with pytest.raises(openai.BadRequestError, match=reason):
        ask()
    assert reason in model.errors[0]


def test_misuse_names_the_cure():
    with pytest.raises(TypeError, match=r"Pass \['Hello'\]"):
        ScriptedModel("Hello")
    with pytest.raises(TypeError, match="A step is text"):
        ScriptedModel([{"say": "Hello"}])
    with pytest.raises(RuntimeError, match="with ScriptedModel"):
        _ = ScriptedModel().url


def test_another_path_is_told_what_is_served(model):
    client = openai.OpenAI(base_url=model.url, api_key="test")

    with client, pytest.raises(openai.NotFoundError, match="/chat/completions, /responses"):
        client.embeddings.create(model="any", input="Hello")


class Line(BaseModel):
    sku: str
    colour: Literal["red", "blue"]
    note: str | None


class Order(BaseModel):
    line: Line
    quantity: int
    extras: list[Line]


def test_with_no_script_it_echoes(ask):
    assert ask().message.content == "You said: Hello"
    assert ask([*HELLO, calls("a"), result("a", "41")]).message.content == "41"


def test_with_no_script_it_fills_in_a_schema(completions):
    parsed = completions.parse(model="any", messages=HELLO, response_format=Order)
    tools = [tool("count"), tool("final_result", **Order.model_json_schema())]
    called = completions.create(model="any", messages=HELLO, tools=tools, tool_choice="required")

    [call] = called.choices[0].message.tool_calls
    assert Order.model_validate_json(call.function.arguments) == parsed.choices[0].message.parsed


def test_only_the_contract_needs_pytest():
    code = (
        "import sys; sys.modules['pytest'] = None\n"
        "from any2a.testing import AgentSpec, ScriptedModel\n"
        "with ScriptedModel() as model: print(model.url)\n"
        "from any2a.testing import AdapterContract"
    )

    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)

    assert done.stdout.strip().endswith("/v1")
    assert "'testing' extra" in done.stderr


@pytest.mark.parametrize(
    ("stop", "finish", "refuses"),
    [("length", "length", False), ("filter", "content_filter", False), ("refusal", "stop", True)],
)
def test_an_answer_can_end_early(model, completions, stop, finish, refuses):
    model.play([["Half", Stop(stop)]] * 2)

    whole = completions.create(model="any", messages=HELLO).choices[0]
    stream = completions.create(model="any", messages=HELLO, stream=True)
    chunks = [chunk.choices[0] for chunk in stream]

    assert whole.finish_reason == chunks[-1].finish_reason == finish
    assert bool(whole.message.refusal) == any(chunk.delta.refusal for chunk in chunks) == refuses


@pytest.mark.parametrize(
    ("stop", "code"), [("blocked", "content_filter"), ("overflow", "context_length_exceeded")]
)
def test_a_refused_prompt_has_its_code(model, ask, stop, code):
    model.play([Stop(stop)])

    with pytest.raises(openai.BadRequestError) as refusal:
        ask()
    assert refusal.value.code == code


@pytest.mark.parametrize("option", [{"tool_choice": "auto"}, {"parallel_tool_calls": False}])
def test_options_for_tools_need_tools(completions, option):
    with pytest.raises(openai.BadRequestError, match="only allowed when 'tools'"):
        completions.create(model="any", messages=HELLO, **option)


def test_azures_first_chunk_has_no_choices(model):
    with openai.AzureOpenAI(azure_endpoint=model.url, api_key="test", api_version="1") as client:
        first, *rest = client.chat.completions.create(model="any", messages=HELLO, stream=True)

    assert first.choices == [] and all(chunk.choices for chunk in rest)
