"""Whatever form a reply takes, a client that follows the specification ends with one result."""

import asyncio
import json

import pytest

from any2a import Answer, File, Progress, Rejected, Turn, serve
from any2a.server.turns.live import BATCH_SECONDS
from tests.support import RpcError, Wire, message, text_of

ANSWER = "Three lamps."
OLD = {"A2A-Version": ""}
CALLERS = {
    "usual": ({}, None),
    "LiteLLM": (OLD | {"User-Agent": "litellm/1.114.2"}, None),
    "Agent Framework": ({"User-Agent": "agent-framework-python/1.26.0"}, None),
    "CrewAI": (OLD, {"acceptedOutputModes": ["application/json"]}),
    "by hand": (OLD, None),
    "a2a-sdk 0.3": (OLD, {"blocking": True}),
}


async def desk(turn: Turn):
    text = turn.text.removeprefix("user: ")
    if text == "reject":
        raise Rejected("Not here.")
    if text in ("aside", "hidden"):
        yield "Let me look."
        yield Progress.using(text)
    for piece in ("Two ", "desks.") if text == "corrected" else ("Three ", "lam"):
        yield piece
        await asyncio.sleep(BATCH_SECONDS * 1.2)
    yield Answer(ANSWER, data={"left": 3}, files=[File("a.json", b"1")], metadata={"paid": 7})


@pytest.fixture(scope="module")
def url():
    with serve(desk, hide_tools=["hidden"]) as server:
        yield server.url


async def results(url, caller, text, *, streamed=True):
    headers, configuration = CALLERS[caller]
    params = {"message": message(text)} | (
        {"configuration": configuration} if configuration else {}
    )
    method = "SendStreamingMessage" if streamed else "SendMessage"
    if "A2A-Version" in headers:
        params["message"] |= {"role": "user", "parts": [{"kind": "text", "text": text}]}
        method = "message/stream" if streamed else "message/send"
    got = [result async for result in Wire(url, headers=headers).results(method, **params)]
    return [result if "kind" in result else next(iter(result.values())) for result in got]


def joined(events):
    return "".join(text_of(event["artifact"]) for event in events if "artifact" in event)


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("text", ["plain", "aside", "corrected"])
async def test_a_stream_that_is_folded_as_specified_gives_the_whole_answer(url, caller, text):
    *events, whole, end = await results(url, caller, f"user: {text}")

    parts = []
    for event in (*events, whole):
        if "artifact" in event:
            parts = parts * event.get("append", False) + event["artifact"]["parts"]
    assert text_of({"parts": parts}) == ANSWER
    assert [part["data"] for part in parts if "data" in part] == [{"left": 3}]
    assert "a.json" in json.dumps(parts[-1])
    assert whole["lastChunk"]
    assert end["status"]["state"].lower().endswith("completed")
    if caller != "LiteLLM":
        assert end["status"]["message"]["metadata"] == {"paid": 7}


@pytest.mark.parametrize("caller", ["LiteLLM", "Agent Framework", "by hand"])
async def test_joined_updates_hold_the_answer_once_also_after_a_hidden_tool(url, caller):
    assert joined(await results(url, caller, "user: plain")) == ANSWER
    assert joined(await results(url, caller, "user: hidden")) == f"Let me look.\n\n{ANSWER}"


@pytest.mark.parametrize("caller", ["usual", "a2a-sdk 0.3"])
async def test_for_others_the_last_update_is_the_whole_answer(url, caller):
    *_, whole, _ = await results(url, caller, "plain")

    assert (text_of(whole["artifact"]), whole.get("append", False)) == (ANSWER, False)


@pytest.mark.parametrize("caller", ["usual", "CrewAI", "by hand", "a2a-sdk 0.3"])
async def test_a_failed_task_ends_its_history_with_the_reason(url, caller):
    [task] = await results(url, caller, "reject", streamed=False)

    assert [text_of(each) for each in task["history"]] == ["reject", "Not here."]
    assert (await Wire(url).get(task))["history"][-1]["parts"] == [{"text": "Not here."}]


async def test_a_client_behind_litellms_gateway_gets_the_failed_task(url):
    [task] = await results(url, "LiteLLM", "reject", streamed=False)
    assert task["status"]["state"] == "rejected"

    with pytest.raises(RpcError, match=r"is rejected\. Not here\."):
        await results(url, "LiteLLM", "user: reject", streamed=False)
