"""One behaviour over memory, SQLite and PostgreSQL: order, memory, repeats and failure."""

import asyncio
import logging
import re

import pytest

from tests.support import RpcError, Wire, answer, eventually, message, said, state


async def test_a_conversation_remembers_only_its_own_turns(wire):
    one, two = await asyncio.gather(wire.send("a"), wire.send("b"))
    one, two = await asyncio.gather(wire.send("c", after=one), wire.send("d", after=two))
    assert (answer(one), answer(two)) == ("a | c", "b | d")


async def test_messages_in_one_conversation_run_in_order_of_arrival(wire, clerk):
    first = await wire.start("hold")
    queued = [await wire.start(text, after=first) for text in "abc"]
    assert [state(task) for task in queued] == ["submitted"] * 3
    await eventually(lambda: clerk.notes() == ["holding hold"])

    clerk.release()
    assert answer(await wire.settled(queued[-1])) == "hold | a | b | c"


async def test_a_message_to_a_working_task_is_refused(wire, clerk):
    task = await wire.start("hold")
    with pytest.raises(RpcError, match="still working"):
        await wire.send("more", taskId=task["id"])
    clerk.release()
    assert answer(await wire.settled(task)) == "Working. Done."


async def test_a_repeated_message_returns_the_first_task_and_runs_nothing(wire, clerk):
    same = {"messageId": "m", "contextId": "c"}
    tasks = await asyncio.gather(*(wire.send("a", **same) for _ in range(5)))
    tasks.append((await wire.stream("a", **same))[0]["task"])
    assert {(task["id"], answer(task)) for task in tasks} == {(tasks[0]["id"], "a")}
    assert clerk.notes() == ["heard 'a'"]


async def test_a_message_id_can_be_used_again_in_another_conversation(wire):
    one, two = [await wire.send(text, messageId="m") for text in "ab"]
    assert (answer(one), answer(two)) == ("a", "b")


async def test_a_failure_shows_only_a_reference_that_is_in_the_log(wire, caplog):
    task = await wire.send("fail")
    assert state(task) == "failed"
    assert "hunter2" not in str(task)
    reference = re.search(r"Reference: (\w+)", said(task))[1]
    (record,) = [record for record in caplog.records if reference in record.getMessage()]
    assert (record.task_id, record.context_id) == (task["id"], task["contextId"])
    assert record.levelno == logging.ERROR
    assert "hunter2" in str(record.exc_info[1])
    assert answer(await wire.send("a", after=task)) == "fail | a"


async def test_debug_shows_the_exception(served, clerk):
    assert "hunter2" in said(await Wire(served(clerk.clerk, debug=True)).send("fail"))


async def test_cancel_stops_the_work_and_lets_the_next_turn_run(wire, clerk):
    task = await wire.start("hold")
    skipped, kept = [await wire.start(text, after=task) for text in ("skipped", "kept")]
    await eventually(clerk.notes)

    assert state(await wire.cancel(skipped)) == state(await wire.cancel(task)) == "canceled"

    assert answer(await wire.settled(kept)) == "hold | kept"
    assert clerk.notes() == ["holding hold", "stopped hold", "heard 'kept'"]
    assert state(await wire.get(task)) == "canceled"
    assert answer(await wire.get(task)) == ""


async def test_a_caller_that_hangs_up_can_subscribe_again(wire, clerk):
    async with wire.events("SendStreamingMessage", message=message("hold")) as events:
        task = (await anext(events))["task"]
        await anext(events)
    async with wire.events("SubscribeToTask", id=task["id"]) as events:
        assert answer((await anext(events))["task"]) == "Working. "
        clerk.release()
        more, whole, end = [event async for event in events]
    assert more["artifactUpdate"]["append"]
    assert whole["artifactUpdate"]["artifact"]["parts"] == [{"text": "Working. Done."}]
    assert state(end["statusUpdate"]) == "completed"


@pytest.mark.parametrize("context_id", ["x" * 256, "nul\0 'quote' 会话\n"])
async def test_any_context_id_and_any_text_can_be_stored(wire, context_id):
    await wire.send("a\0b", contextId=context_id)
    task = await wire.send("c", contextId=context_id)
    assert (task["contextId"], answer(task)) == (context_id, "a\0b | c")
    assert (await wire.call("ListTasks", contextId=context_id))["totalSize"] == 2


async def test_tasks_are_listed_newest_first_in_pages(wire):
    ids = [(await wire.send(text, contextId="c"))["id"] for text in ("a", "fail", "b")]
    first = await wire.call("ListTasks", contextId="c", pageSize=2)
    rest = await wire.call("ListTasks", contextId="c", pageToken=first["nextPageToken"])
    assert [task["id"] for task in first["tasks"] + rest["tasks"]] == ids[::-1]
    assert (rest["nextPageToken"], rest["totalSize"]) == ("", 3)

    failed = await wire.call("ListTasks", contextId="c", status="TASK_STATE_FAILED")
    assert [task["id"] for task in failed["tasks"]] == [ids[1]]
    since = failed["tasks"][0]["status"]["timestamp"]
    assert (await wire.call("ListTasks", contextId="c", statusTimestampAfter=since))[
        "totalSize"
    ] == 2


async def test_without_auth_nothing_is_listed_without_a_context_id(wire):
    await wire.send("a")
    assert (await wire.call("ListTasks"))["tasks"] == []


async def test_a_failure_is_pushed_too(served, clerk, store, hook):
    wire = Wire(served(clerk.clerk, store=store, webhooks=["127.0.0.1"]))
    await wire.send("fail", configuration=hook.configuration)
    await eventually(lambda: hook.states == ["working", "failed"])
