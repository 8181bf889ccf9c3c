"""GetTask, ListTasks, CancelTask and SubscribeToTask."""

from contextlib import aclosing

import pytest

from tests.protocol.bindings import BINDINGS, Grpc
from tests.protocol.rigs import fails
from tests.support import answer, eventually, message, state


async def listed(client, **filters):
    return [task["id"] for task in (await client.call("ListTasks", **filters)).get("tasks", [])]


async def test_every_binding_gets_the_same_task(client, site, token):
    task = await client.send("report")

    assert [await other(site, token).get(task) for other in BINDINGS] == [task] * 3


async def test_a_running_task_shows_how_far_it_is(client, hold):
    task = await client.start(hold.text)
    await eventually(hold.reached.is_set)

    task = await client.get(task)

    assert (state(task), answer(task)) == ("working", "One")


async def test_the_task_that_changed_last_is_listed_first(client):
    waiting, done = await client.send("order"), await client.send("a")
    assert await listed(client) == [done["id"], waiting["id"]]

    await client.send("yes", taskId=waiting["id"])

    assert await listed(client) == [waiting["id"], done["id"]]


async def test_filters_work_alone_and_together(client):
    tasks = [
        await client.send(text, contextId=context)
        for text, context in [("a", "north"), ("reject", "north"), ("reject", "south & east")]
    ]
    first, second, third = (task["id"] for task in tasks)
    rejected, since = "TASK_STATE_REJECTED", tasks[1]["status"]["timestamp"]

    assert await listed(client, contextId="north") == [second, first]
    assert await listed(client, contextId="south & east") == [third]
    assert await listed(client, contextId="west") == []
    assert await listed(client, status=rejected) == [third, second]
    assert await listed(client, statusTimestampAfter=since) == [third, second]
    assert await listed(client, statusTimestampAfter="9999-01-01T00:00:00Z") == []
    assert await listed(client, statusTimestampAfter="0001-01-01T00:00:00Z") == [
        third,
        second,
        first,
    ]
    assert await listed(client, contextId="north", status=rejected) == [second]


async def test_pages_hold_each_task_once_even_as_new_ones_come(client):
    made = [(await client.send(str(number)))["id"] for number in range(5)]

    pages = [await client.call("ListTasks", pageSize=2)]
    assert (pages[0]["pageSize"], pages[0]["totalSize"]) == (2, 5)
    while token := pages[-1].get("nextPageToken"):
        await client.send("a newer one")
        pages.append(await client.call("ListTasks", pageSize=2, pageToken=token))

    assert [len(page["tasks"]) for page in pages] == [2, 2, 1]
    assert [task["id"] for page in pages for task in page["tasks"]] == made[::-1]


async def test_a_last_page_has_an_empty_token_and_no_artifacts_unless_asked(client):
    await client.send("a")

    page = await client.call("ListTasks", pageSize=1)
    (full,) = (await client.call("ListTasks", includeArtifacts=True))["tasks"]

    # Protobuf has no way to send an empty string.
    assert page.get("nextPageToken") == (None if isinstance(client, Grpc) else "")
    assert "artifacts" not in page["tasks"][0]
    assert answer(full) == "You said: a"


@pytest.mark.parametrize(
    "params",
    [{"pageSize": 0}, {"pageSize": 101}, {"pageToken": "page two"}, {"historyLength": -1}],
    ids=str,
)
async def test_a_list_with_bad_options_is_refused(client, params):
    with fails(client, "INVALID_PARAMS"):
        await client.call("ListTasks", **params)


async def test_without_auth_only_a_named_context_is_listed(binding, plain_site):
    client = binding(plain_site)
    task = await client.send("a")

    assert await listed(client) == []
    assert await listed(client, contextId=task["contextId"]) == [task["id"]]


async def test_cancel_stops_the_agent_and_ends_its_stream(client, hold):
    stream = client.results("SendStreamingMessage", message=message(hold.text))
    task = (await anext(stream))["task"]
    await eventually(hold.reached.is_set)

    canceled = await client.call("CancelTask", id=task["id"])

    *_, last = [event async for event in stream]
    await eventually(hold.left.is_set)
    states = [state(each) for each in (canceled, last["statusUpdate"], await client.get(task))]
    assert states == ["canceled"] * 3


async def test_a_waiting_task_can_be_canceled_and_a_finished_one_cannot(client):
    waiting, done = await client.send("order"), await client.send("a")

    assert state(await client.call("CancelTask", id=waiting["id"])) == "canceled"
    for task in (waiting, done):
        with fails(client, "TASK_NOT_CANCELABLE"):
            await client.call("CancelTask", id=task["id"])


async def test_subscribers_get_the_same_events_and_one_may_leave(client, site, token, hold):
    task = await client.start(hold.text)
    await eventually(hold.reached.is_set)
    streams = [other(site, token).results("SubscribeToTask", id=task["id"]) for other in BINDINGS]
    seen = [[await anext(stream)] for stream in streams]
    async with aclosing(client.results("SubscribeToTask", id=task["id"])) as leaving:
        await anext(leaving)

    hold.release()
    for events, stream in zip(seen, streams, strict=True):
        events += [event async for event in stream]

    assert seen[0] == seen[1] == seen[2]
    first, piece, _, end = seen[0]
    assert answer(first["task"]) == "One"
    assert piece["artifactUpdate"]["append"]
    assert state(end["statusUpdate"]) == "completed"


async def test_a_task_outlives_the_stream_that_began_it(client, hold):
    async with aclosing(
        client.results("SendStreamingMessage", message=message(hold.text))
    ) as first:
        task = (await anext(first))["task"]

    again = client.results("SubscribeToTask", id=task["id"])
    await anext(again)
    hold.release()

    *_, end = [event async for event in again]
    assert state(end["statusUpdate"]) == "completed"


async def test_a_subscriber_to_a_waiting_task_sees_it_resume(client):
    task = await client.send("order")
    stream = client.results("SubscribeToTask", id=task["id"])
    assert state((await anext(stream))["task"]) == "input-required"

    await client.send("yes", taskId=task["id"])

    *_, whole, end = [event async for event in stream]
    assert whole["artifactUpdate"]["artifact"]["parts"] == [{"text": "Ordered."}]
    assert state(end["statusUpdate"]) == "completed"


async def test_a_finished_task_has_nothing_to_subscribe_to(client):
    task = await client.send("a")

    with fails(client, "UNSUPPORTED_OPERATION"):
        await client.call("SubscribeToTask", id=task["id"])
