"""ScriptedModel's Gemini API, as the real Google client sees it."""

import httpx
import pytest
from google import genai
from google.genai.errors import ClientError
from google.genai.types import Content, Part

from any2a.testing import Call, Stop, Think


def user(*parts):
    return Content(role="user", parts=list(parts))


def gemini(*parts):
    return Content(role="model", parts=list(parts))


def result(name):
    return Part.from_function_response(name=name, response={"result": name})


HELLO = user(Part(text="Hello"))


@pytest.fixture
def ask(model, streams):
    """Gives the last chunk, and the parts of all."""

    def ask(*contents, tools=("count", "price")):
        config = {"tools": [{"function_declarations": [{"name": name} for name in tools]}]}
        request = {"model": "any", "contents": list(contents), "config": config}
        if streams:
            chunks = list(client.models.generate_content_stream(**request))
        else:
            chunks = [client.models.generate_content(**request)]
        return chunks[-1], [part for chunk in chunks for part in chunk.parts or ()]

    options = {"base_url": model.url}
    with genai.Client(api_key="test", vertexai=False, http_options=options) as client:
        yield ask


def test_a_signed_tool_loop_goes_round(model, ask):
    model.play([[Think("Hm."), Call("count", sku="LAMP"), Call("price")], "Three."])

    _, (thought, count, price) = ask(HELLO)
    last, [said] = ask(HELLO, gemini(thought, count, price), user(result("count"), result("price")))

    assert (thought.thought, count.function_call.args) == (True, {"sku": "LAMP"})
    with pytest.raises(UnicodeDecodeError):
        count.thought_signature.decode()
    assert (said.text, last.candidates[0].finish_reason) == ("Three.", "STOP")
    assert last.usage_metadata.total_token_count == 18
    assert (model.requests[1].api, model.requests[1].results) == ("gemini", ["count", "price"])


def test_it_refuses_what_the_provider_would(model, ask):
    model.play([[Call("count"), Call("price")]])
    _, (count, price) = ask(HELLO)
    unsigned = Part(function_call=count.function_call)
    garbled = count.model_copy(update={"thought_signature": repr(count.thought_signature).encode()})
    image = Part.from_bytes(data=b"a", mime_type="image/png; name=a.png")
    refused = {
        "missing a thought_signature": [HELLO, gemini(unsigned), user(result("count"))],
        "Corrupted thought signature": [HELLO, gemini(garbled), user(result("count"))],
        "number of function response parts": [HELLO, gemini(count, price), user(result("count"))],
        "calls' order": [HELLO, gemini(count, price), user(result("price"), result("count"))],
        "must follow a user": [gemini(count), user(result("count"))],
        "must follow a function call": [HELLO, user(result("count"))],
        "ending with a model turn": [HELLO, gemini(Part(text="Hi"))],
        "only empty text": [HELLO, gemini(Part(text="")), HELLO],
        "Unsupported MIME type": [user(image)],
    }

    for reason, contents in refused.items():
        with pytest.raises(ClientError, match=reason):
            ask(*contents)
    with pytest.raises(ClientError, match="tool name"):
        ask(HELLO, tools=["1count"])


def test_vertex_has_rules_of_its_own(model):
    def post(path, *contents):
        return httpx.post(f"{model.url}{path}:generateContent", json={"contents": contents})

    own, vertex = "/models/any", "/publishers/google/models/any"
    named = {"parts": [{"inlineData": {"mimeType": "image/png", "data": "", "displayName": "a"}}]}
    hello = {"parts": [{"text": "Hello"}]}
    model.play([Call("count"), "Seen.", "Three."])
    call = post(own, hello).json()["candidates"][0]["content"]
    mixed = {"parts": [{"functionResponse": {"name": "count", "response": {}}}, {"text": "And"}]}

    assert "displayName" in post(own, named).text and post(vertex, named).is_success
    assert "nothing else" in post(vertex, hello, call, mixed).text
    assert post(own, hello, call, mixed).is_success


def test_each_ending_comes_with_http_200(model, ask):
    finishes = {
        "length": "MAX_TOKENS",
        "filter": "SAFETY",
        "malformed_call": "MALFORMED_FUNCTION_CALL",
    }
    for stop, finish in finishes.items():
        for before in ([], [Think("Hm.")], ["Half"]):
            model.play([[*before, Stop(stop)]])
            last, parts = ask(HELLO)
            assert (last.candidates[0].finish_reason, len(parts)) == (finish, len(before))

    model.play([Stop("blocked")])
    last, _ = ask(HELLO)
    assert (last.candidates, last.prompt_feedback.block_reason) == (None, "PROHIBITED_CONTENT")
