"""SendMessage and SendStreamingMessage, with their options."""

import base64
import re

import pytest

from tests.protocol.rigs import fails, site_of
from tests.support import answer, eventually, message, state, text_of


def keys_in(value):
    if isinstance(value, dict):
        return {*value, *keys_in(list(value.values()))}
    return {key for item in value for key in keys_in(item)} if isinstance(value, list) else set()


async def test_a_message_gets_a_finished_task_with_one_artifact(client):
    task = await client.send("Ça va? 🪑")

    assert state(task) == "completed"
    assert answer(task) == "You said: Ça va? 🪑"
    assert "message" not in task["status"]
    assert [text_of(sent) for sent in task["history"]] == ["Ça va? 🪑"]


async def test_fields_are_camel_case_and_times_are_utc(client):
    task = await client.send("report")

    assert [key for key in keys_in(task) if not re.fullmatch("[a-z][A-Za-z]*", key)] == []
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", task["status"]["timestamp"])


async def test_the_server_makes_the_ids_and_keeps_a_callers_context(client):
    first, second = await client.send("a"), await client.send("b")
    third = await client.send("c", contextId="my own/context")

    assert len({first["id"], second["id"], third["id"]}) == 3
    assert first["contextId"] != second["contextId"]
    assert third["contextId"] == "my own/context"


async def test_data_files_and_metadata_go_both_ways(client):
    raw = base64.b64encode(bytes(range(256))).decode()
    file = {"raw": raw, "filename": "all.bin", "mediaType": "application/octet-stream"}
    link = {"url": f"{client.url}/plan.pdf", "filename": "p", "mediaType": "application/pdf"}
    parts = [{"text": "mirror"}, {"data": {"count": 2}}, file, link]

    task = await client.send(parts=parts, metadata={"shop": "north"})

    _, data, *files = task["artifacts"][0]["parts"]
    assert data["data"] == [{"count": 2}, {"shop": "north"}]
    assert files == [file, link]


@pytest.mark.parametrize(
    ("text", "ending", "says"),
    [
        ("fail", "failed", "Reference: "),
        ("reject", "rejected", "We sell furniture only."),
        ("sign in", "auth-required", "Sign in to the warehouse."),
        ("order", "input-required", 'place_order({"sku": "LAMP"})'),
    ],
)
async def test_each_ending_returns_with_its_reason(client, text, ending, says):
    task = await client.send(text)
    *_, last = await client.call("SendStreamingMessage", message=message(text))

    for end in (task, last["statusUpdate"]):
        assert state(end) == ending
        assert end["status"]["message"]["role"] == "ROLE_AGENT"
        assert says in text_of(end["status"]["message"])
        assert "safe's code" not in str(end)


async def test_a_reply_needs_only_the_task_id(client):
    waiting = await client.send("order")

    task = await client.send("yes", taskId=waiting["id"])

    assert (task["id"], task["contextId"]) == (waiting["id"], waiting["contextId"])
    assert answer(task) == "Ordered."


async def test_a_reply_in_another_context_is_refused_and_the_task_waits(client):
    waiting = await client.send("order")

    with fails(client, "INVALID_PARAMS"):
        await client.send("yes", taskId=waiting["id"], contextId="another")

    assert state(await client.get(waiting)) == "input-required"


async def test_a_finished_or_busy_task_takes_no_message(client, hold):
    for task in (await client.send("a"), await client.start(hold.text)):
        for operation in ("SendMessage", "SendStreamingMessage"):
            with fails(client, "UNSUPPORTED_OPERATION"):
                await client.call(operation, message=message("b", taskId=task["id"]))


async def test_return_immediately_does_not_wait_for_the_agent(client, hold):
    task = await client.start(hold.text)
    assert state(task) == "working"

    hold.release()

    async def is_done():
        return state(await client.get(task)) == "completed"

    await eventually(is_done)
    assert answer(await client.get(task)) == "One and two."


async def test_a_stream_gives_the_task_then_pieces_then_the_answer_and_the_end(client, hold):
    stream = client.results("SendStreamingMessage", message=message(hold.text))
    task, progress, first = [await anext(stream) for _ in range(3)]
    hold.release()
    second, whole, end = [event async for event in stream]

    task = task["task"]
    assert text_of(progress["statusUpdate"]["status"]["message"]) == "Looking"
    pieces = [event["artifactUpdate"] for event in (first, second, whole)]
    assert [(text_of(p["artifact"]), "append" in p, "lastChunk" in p) for p in pieces] == [
        ("One", False, False),
        (" and two.", True, False),
        ("One and two.", False, True),
    ]
    assert len({piece["artifact"]["artifactId"] for piece in pieces}) == 1
    assert state(end["statusUpdate"]) == "completed"
    for update in (progress["statusUpdate"], *pieces, end["statusUpdate"]):
        assert (update["taskId"], update["contextId"]) == (task["id"], task["contextId"])


@pytest.mark.parametrize(("length", "roles"), [(0, ""), (1, "U"), (2, "AU"), (9, "UAU")])
async def test_history_length_keeps_the_latest_messages(client, length, roles):
    waiting, streamed = await client.send("order"), await client.send("order")
    limit = {"historyLength": length}

    sent = await client.send("yes", configuration=limit, taskId=waiting["id"])
    reply = message("yes", taskId=streamed["id"])
    first, *_ = await client.call("SendStreamingMessage", message=reply, configuration=limit)
    listed, _ = (await client.call("ListTasks", **limit))["tasks"]

    for task in (sent, first["task"], listed, await client.get(waiting, **limit)):
        assert "".join(each["role"][5] for each in task.get("history", [])) == roles
        assert ("history" in task) == bool(length)
    assert len((await client.get(waiting))["history"]) == 3


@pytest.mark.parametrize(
    ("modes", "kinds"),
    [
        ([], {"text", "data", "raw"}),
        (["*/*"], {"text", "data", "raw"}),
        (["text/plain"], {"text"}),
        (["text"], {"text"}),
        (["text/plain", "application/json"], {"text", "data"}),
        (["text/*", "image/*"], {"text", "raw"}),
    ],
)
async def test_the_answer_keeps_to_the_accepted_output_modes(client, modes, kinds):
    task = await client.send("report", configuration={"acceptedOutputModes": modes})

    assert keys_in(task["artifacts"]) & {"text", "data", "raw"} == kinds
    assert ("shelf.png is left out" in answer(task)) == ("raw" not in kinds)


async def test_a_caller_that_accepts_nothing_on_offer_is_refused(client):
    with fails(client, "CONTENT_TYPE_NOT_SUPPORTED", match="text/plain"):
        await client.send("report", configuration={"acceptedOutputModes": ["audio/ogg"]})


async def test_a_file_that_the_agent_cannot_take_is_refused(binding):
    picture = {"raw": "iVBORw==", "filename": "a.png", "mediaType": "image/png"}
    with site_of(lambda text: text) as site:
        client = binding(site)
        with fails(client, "CONTENT_TYPE_NOT_SUPPORTED", match="image/png"):
            await client.send(parts=[picture])
