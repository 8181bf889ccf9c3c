"""The same calling code works on whatever the specification lets a server do."""

import asyncio
import threading

import pytest
from a2a.types import Part

from any2a import Approval, Delta, File, Progress, Question, RemoteAgent, RemoteAgentError, State
from any2a.wire.parts import data_part
from tests.client.rigs import (
    artifact,
    card_for,
    chunk,
    message,
    scripted,
    sdk_app,
    status,
    task,
    until,
    words,
)


@pytest.mark.parametrize("streaming", [True, False], ids=["streamed", "polled"])
@pytest.mark.parametrize("version", ["1.0", "0.3"])
@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
async def test_a_whole_conversation_on_every_binding(site, binding, version, streaming):
    canceled, working = [], threading.Event()

    async def act(text, updater):
        await updater.start_work()
        if text == "Count.":
            await updater.add_artifact([Part(text="Draft.")], "draft")
            await updater.requires_input(words(updater, "Which shelf?"))
        elif text == "Top.":
            await updater.add_artifact([Part(text="Three ")], "count")
            await updater.add_artifact([Part(text="lamps.")], "count", append=True)
            table = Part(raw=b"a,b", filename="t.csv", media_type="text/csv")
            await updater.add_artifact([data_part({"lamps": 3}), table], "more")
            await updater.complete()
        elif text == "Wait.":
            working.set()
            await asyncio.Event().wait()
        else:
            await updater.failed(words(updater, "The shelf fell."))

    card = card_for(site.url, binding=binding, version=version, streaming=streaming)
    agent = RemoteAgent(site.serve(sdk_app(card, act, canceled)).url)

    asked = await agent.ask("Count.")
    assert (asked.state, asked.text) == (State.INPUT_REQUIRED, "Draft.\n\nWhich shelf?")
    assert [request.text for request in asked.requests] == ["Which shelf?"]

    done = await agent.ask(answers={asked.requests[0].id: "Top."}, after=asked)
    assert (done.text, done.task_id) == ("Draft.\n\nThree lamps.", asked.task_id)
    assert done.data == {"lamps": 3} and type(done.data["lamps"]) is int
    assert done.files == (File("t.csv", b"a,b"),)

    with pytest.raises(RemoteAgentError, match="The shelf fell") as failure:
        await agent.ask("Push.", after=done)
    assert failure.value.state == State.FAILED
    assert failure.value.reply.context_id == asked.context_id

    call = asyncio.create_task(agent.ask("Wait."))
    await until(working.is_set)
    call.cancel()
    await until(lambda: canceled)
    assert {request.headers["a2a-version"] for request in site.seen[1:]} == {version}


THOUGHT = {"text": "Let me think.", "metadata": {"adk_thought": True}}
CALL = {"data": {"id": "1", "name": "count", "args": {}}, "metadata": {"adk_type": "function_call"}}
RESULT = {"data": {"id": "1", "name": "count"}, "metadata": {"adk_type": "function_response"}}
BY_ADK = {"metadata": {"adk_author": "stock"}}
OPENING = {"task": task("submitted")}
ASKED = message("Count.", role="ROLE_USER")

STREAMS = {
    "a message and no task": [{"message": message("Three.")}],
    "a finished task": [{"task": task("completed", artifacts=[artifact("a", "Thr", "ee.")])}],
    "the answer as the closing status": [OPENING, status("completed", "Three.")],
    "the answer as a working status": [OPENING, status("working", "Three."), status("completed")],
    "the answer in the history": [
        {"task": task("completed", history=[message("Old."), ASKED, message("Three.")])}
    ],
    "a closing remark": [OPENING, chunk("a", "Three."), status("completed", "All done!")],
    "a replaced artifact": [OPENING, chunk("a", "Hm"), chunk("a", "Three."), status("completed")],
    "appending to nothing": [chunk("a", "Three.", append=True), status("completed")],
    "an unknown event": [OPENING, {"novelty": {}}, chunk("a", "Three."), status("completed")],
    "a stream that stays open": [OPENING, chunk("a", "Three."), status("completed"), ...],
    "fasta2a's timestamps": [
        {"task": task("x", status={"state": 1, "timestamp": "2026-01-02T03:04:05.678901"})},
        chunk("a", "Three."),
        status("x", status={"state": "TASK_STATE_COMPLETED", "timestamp": "2026-01-02T03:04:05"}),
    ],
    "ADK's default executor": [
        OPENING,
        status("working", THOUGHT, "I will count.", CALL, **BY_ADK),
        status("working", RESULT, **BY_ADK),
        status("working", THOUGHT, "Three.", **BY_ADK),
        chunk("a", THOUGHT, "Three."),
        status("completed"),
    ],
    "ADK's newer executor": [
        OPENING,
        chunk("a", THOUGHT, "I will count.", CALL),
        chunk("b", RESULT),
        chunk("c", THOUGHT, "Three."),
        status("completed"),
    ],
}


@pytest.mark.parametrize("shape", STREAMS)
async def test_the_answer_comes_once_and_alone(site, shape):
    site.serve(scripted(card_for(site.url), STREAMS[shape]))

    *pieces, reply = [event async for event in RemoteAgent(site.url).stream("Count.")]

    assert (reply.text, reply.data, reply.state) == ("Three.", None, State.COMPLETED)
    assert "think" not in repr(pieces)
    if shape.startswith("ADK"):
        assert [each for each in pieces if isinstance(each, Progress)] == [Progress.using("count")]


async def test_several_artifacts_keep_their_order(site):
    events = [
        chunk("a", "One"),
        chunk("b", "Two", {"data": 1}),
        chunk("a", " more", {"data": [2]}, append=True),
        chunk("c", {"url": f"{site.url}/chart.png"}),
        status("completed"),
    ]
    site.serve(scripted(card_for(site.url), events))

    reply = await RemoteAgent(site.url).ask("Go.")

    assert (reply.text, reply.data) == ("One more\n\nTwo", [[2], 1])
    assert reply.files == (File("chart.png", url=f"{site.url}/chart.png"),)
    assert "/chart.png" not in [request.path for request in site.seen]


async def test_mending_timestamps_leaves_the_agents_data_alone(site):
    data = {"status": {"timestamp": "2026-01-02T03:04:05"}}
    done = task("x", artifacts=[artifact("a", {"data": data})])
    done["status"] = {"state": "TASK_STATE_COMPLETED", **data["status"]}
    site.serve(scripted(card_for(site.url, streaming=False), {"task": task("working")}, done))

    assert (await RemoteAgent(site.url).ask("When?")).data == data


async def test_a_stream_that_ends_early_is_followed_even_without_subscriptions(site):
    unsupported = {"error": {"code": -32004, "message": "No."}}
    half = task("working", artifacts=[artifact("a", "Thr")])
    done = task("completed", artifacts=[artifact("a", "Three.")])
    site.serve(scripted(card_for(site.url), [OPENING], half, unsupported, half, done))

    *pieces, reply = [event async for event in RemoteAgent(site.url).stream("Count.")]

    assert (pieces, reply.text) == ([Delta("Thr"), Delta("ee.")], "Three.")
    assert site.methods.count("SubscribeToTask") == site.methods.count("SendStreamingMessage") == 1


async def test_a_resumed_stream_may_open_with_the_old_pause(site):
    paused = {"task": task("input_required", "Which?")}
    site.serve(scripted(card_for(site.url), [paused, ...], [paused, status("completed", "Three.")]))
    agent = RemoteAgent(site.url)

    assert (await agent.ask("Top.", after=await agent.ask("Count."))).text == "Three."


@pytest.mark.parametrize("state", [State.FAILED, State.REJECTED, State.CANCELED])
async def test_a_bad_ending_is_an_error_and_never_half_an_answer(site, state):
    site.serve(scripted(card_for(site.url), [chunk("a", "Half"), status(state, "\x1b[2JBecause.")]))

    with pytest.raises(RemoteAgentError, match=rf"{state}: Because\.$") as failure:
        await RemoteAgent(site.url).ask("Go.")

    assert failure.value.state == state


def adk_pause(name, args):
    marks = {"adk_type": "function_call", "adk_is_long_running": True}
    return [
        status(
            "input_required", {"data": {"id": "r", "name": name, "args": args}, "metadata": marks}
        )
    ]


ADK_APPROVAL = adk_pause(
    "adk_request_confirmation", {"originalFunctionCall": {"name": "order", "args": {"count": 2}}}
)


@pytest.mark.parametrize(
    ("given", "confirmed"),
    [({"text": "Yes."}, True), ({"text": "no"}, False), ({"answers": {"r": True}}, True)],
)
async def test_an_adk_approval_is_answered_in_adks_form(site, given, confirmed):
    site.serve(scripted(card_for(site.url), ADK_APPROVAL, [status("completed", "Done.")]))
    agent = RemoteAgent(site.url)

    paused = await agent.ask("Order.")
    await agent.ask(**given, after=paused)

    assert paused.requests == (Approval("order", {"count": 2}, id="r"),)
    assert 'order({"count": 2})' in paused.text
    [part] = site.messages[1]["parts"]
    assert part["metadata"] == {"adk_type": "function_response"}
    assert part["data"]["response"] == {"confirmed": confirmed}


async def test_other_text_leaves_an_adk_approval_behind(site):
    site.serve(scripted(card_for(site.url), ADK_APPROVAL, [status("completed", "Done.")]))
    agent = RemoteAgent(site.url)
    paused = await agent.ask("Order.")

    for answers in ({"r": "yes"}, {"other": True}):
        with pytest.raises(ValueError):
            await agent.ask(answers=answers, after=paused)
    await agent.ask("What does it cost?", after=paused)

    assert site.messages[1]["parts"] == [{"text": "What does it cost?"}]
    assert site.messages[1]["contextId"] == "c" and "taskId" not in site.messages[1]


async def test_an_adk_question_is_answered_with_plain_text(site):
    asks = adk_pause("adk_request_input", {"message": "Which?"})
    site.serve(scripted(card_for(site.url), asks, [status("completed", "Done.")]))
    agent = RemoteAgent(site.url)

    paused = await agent.ask("Count.")
    await agent.ask("Top.", after=paused)

    assert paused.requests == (Question("Which?", id="r"),)
    assert site.messages[1]["parts"][0]["data"]["response"] == {"result": "Top."}


async def test_an_old_card_is_found_at_agent_json(site):
    card = {"name": "Old", "url": site.url, "protocolVersion": "0.2.5", "capabilities": {}}
    said = {"kind": "message", "messageId": "m", "role": "agent", "parts": [{"text": "Hello."}]}
    site.serve(scripted(card, said, path="/.well-known/agent.json"))

    assert (await RemoteAgent(site.url).ask("Hi.")).text == "Hello."
    assert site.methods == ["message/send"]


async def test_a_cards_own_address_will_do(site):
    site.serve(scripted(card_for(site.url), STREAMS["a finished task"], path="/cards/stock.json"))

    assert (await RemoteAgent(f"{site.url}/cards/stock.json").ask("Count.")).text == "Three."


async def test_the_tenant_on_the_card_is_sent(site):
    card = card_for(site.url)
    card["supportedInterfaces"][0]["tenant"] = "north"
    site.serve(scripted(card, STREAMS["a finished task"]))

    await RemoteAgent(site.url).ask("Count.")

    assert site.seen[-1].body["params"]["tenant"] == "north"


async def test_a_grpc_only_agent_is_refused_by_name(site):
    site.serve(scripted(card_for(f"127.0.0.1:{site.port}", binding="GRPC")))

    with pytest.raises(RemoteAgentError, match="neither JSON-RPC nor REST"):
        await RemoteAgent(site.url).ask("Hi.")


async def test_an_interface_of_a_later_protocol_is_passed_over(site, new_site):
    later = card_for(f"{site.url}/v2", version="2.0")
    card = card_for(site.url)
    card["supportedInterfaces"][:0] = later["supportedInterfaces"]
    site.serve(scripted(card, [{"message": message("Hello.")}]))
    assert (await RemoteAgent(site.url).ask("Hi.")).text == "Hello."

    only_later = new_site()
    only_later.serve(scripted(card_for(only_later.url, version="2.0")))
    with pytest.raises(RemoteAgentError, match=r"in A2A 1\.0 or 0\.3"):
        await RemoteAgent(only_later.url).ask("Hi.")
