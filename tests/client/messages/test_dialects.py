"""Odd replies that no installed server gives on demand. tests/interop has the real servers."""

import asyncio

import pytest

from any2a import Approval, RemoteAgent, RemoteAgentError, Usage
from any2a.client import dialect_of
from any2a.client.messages.dialects import adk
from tests.client.rigs import artifact, card_for, chunk, message, scripted, status, task

WORKING, DONE = {"task": task("working")}, status("completed")
UNREADABLE = [
    {"answerUpdate": {"text": "Three."}},
    chunk("a", {"hologram": "Three."}),
]


@pytest.fixture
def ask(site):
    async def ask(*replies, **card):
        site.serve(scripted(card_for(site.url, **card), *replies))
        return await RemoteAgent(site.url, retries=0).ask("Hi.")

    return ask


@pytest.mark.parametrize("event", UNREADABLE)
async def test_after_an_unreadable_event_the_stored_task_has_the_answer(ask, caplog, event):
    reply = await ask(
        [WORKING, event, DONE], task("completed", artifacts=[artifact("a", "Three.")])
    )

    assert reply.text == "Three."
    assert "not A2A as any2a knows it" in caplog.text


@pytest.mark.parametrize("event", UNREADABLE)
@pytest.mark.parametrize(
    "stored", [{"error": {"code": -32001, "message": "No."}}, task("completed", "All done.")]
)
async def test_an_unreadable_answer_is_an_error_and_never_the_status_note(ask, event, stored):
    with pytest.raises(RemoteAgentError, match="could not be read"):
        await ask([WORKING, event, status("completed", "All done.")], stored)


async def test_an_unreadable_event_of_0_3_is_noticed_too(ask):
    ids = {"id": "t", "taskId": "t", "contextId": "c"}
    events = [
        {"kind": "task", **ids, "status": {"state": "working"}},
        {"kind": "answer-update", **ids, "text": "Three."},
        {"kind": "status-update", **ids, "status": {"state": "completed"}, "final": True},
    ]

    with pytest.raises(RemoteAgentError):
        await ask(events, {"error": {"code": -32001, "message": "No."}}, version="0.3")


async def test_a_card_of_1_0_with_the_events_of_0_3(ask):
    file = {"kind": "file", "file": {"name": "a.txt", "bytes": "YQ==", "mimeType": "text/plain"}}
    said = {"artifactId": "a", "parts": [{"kind": "text", "text": "Three."}, file]}
    done = {"kind": "task", "id": "t", "contextId": "c", "status": {"state": "completed"}}

    reply = await ask([done | {"artifacts": [said]}])

    assert (reply.text, [(each.name, each.content) for each in reply.files]) == (
        "Three.",
        [("a.txt", b"a")],
    )


@pytest.mark.parametrize("name", ["jsonrpc", "JSON-RPC", "json_rpc"])
async def test_a_binding_is_known_by_its_letters(ask, name):
    assert (await ask([{"message": message("Hello.")}], binding=name)).text == "Hello."


async def test_a_card_that_calls_the_binding_rest(served):
    def rename(card):
        del card.supported_interfaces[2:], card.supported_interfaces[0]
        card.supported_interfaces[0].protocol_binding = "REST"

    site = served(lambda text: "Hello.", card=rename)

    assert (await RemoteAgent(site.url).ask("Hi.")).text == "Hello."
    assert site.seen[-1].path == "/message:stream"


async def test_a_strands_hook_of_its_own_is_an_approval_which_no_model_may_answer(ask, site):
    interrupt = {"interruptId": "i", "name": "shop-approval", "reason": {"sku": "LAMP"}}
    waiting = {"task": task("input_required", "Waiting.", {"data": {"interrupts": [interrupt]}})}

    paused = await ask([waiting], [{"task": task("completed", "Done.")}])
    await RemoteAgent(site.url).ask("no", after=paused)

    assert paused.requests == (Approval("shop-approval", {"sku": "LAMP"}, id="i"),)
    assert dialect_of(paused) == "Strands"
    [part] = site.messages[-1]["parts"]
    assert part["data"] == {"interruptResponse": {"interruptId": "i", "response": ""}}


async def test_adks_usage_is_counted_once_for_each_request(ask):
    def spent(event, written):
        counts = {"promptTokenCount": 10, "candidatesTokenCount": written, "thoughtsTokenCount": 1}
        return {"adk_event_id": event, "adk_usage_metadata": counts}

    first, second = (status("working", metadata=spent(id, n)) for id, n in (("a", 2), ("b", 4)))

    reply = await ask([WORKING, first, first, second, status("completed", metadata=spent("b", 4))])

    assert reply.usage == Usage(20, 8, 2)


async def test_the_work_for_a_reply_grows_as_its_parts_do_and_no_faster(site, monkeypatch):
    """Two events of 6,000 tool calls, 1.2 MB, once held up every call of the process."""
    looks, mark = [], adk.mark
    monkeypatch.setattr(adk, "mark", lambda *given: (looks.append(1), mark(*given))[1])

    def calls(count):
        marks = {"adk_type": "function_call"}
        parts = [{"data": {"id": str(n), "name": "t"}, "metadata": marks} for n in range(count)]
        return [WORKING, chunk("a", *parts), chunk("a", *parts), chunk("b", "Done."), DONE]

    site.serve(scripted(card_for(site.url), calls(100), calls(1000)))
    agent, work = RemoteAgent(site.url), []
    for _ in range(2):
        assert (await agent.ask("Hi.")).text == "Done."
        work.append(len(looks) - sum(work))

    assert work[1] <= 10 * work[0]


async def test_another_call_ends_while_a_long_stream_is_read(site, saying):
    pieces = [chunk("a", "x" * 200, append=True)] * 6000
    site.serve(scripted(card_for(site.url), [WORKING, *pieces, DONE]))
    other = RemoteAgent(saying("Hello.").url)
    await other.card()
    events = RemoteAgent(site.url).stream("Hi.")
    await anext(events)

    async def read():
        return [event async for event in events][-1]

    reading = asyncio.create_task(read())
    assert (await other.ask("Hi.")).text == "Hello."
    assert not reading.done()
    assert len((await reading).text) == 1_200_000
