"""Replies to a waiting task, on every store."""

import asyncio

import pytest

from any2a import AuthRequired, Question
from any2a.wire.pauses import yes_or_no
from tests.support import RpcError, Wire, answer, request_ids, said, state


def answers(given):
    return {"data": {"answers": given}}


@pytest.mark.parametrize(
    ("typed", "means"),
    [
        *((text, True) for text in ["yes", " YES. ", "Yes!", "y", "ｙｅｓ", "Yes, please\n"]),
        *((text, False) for text in ["no", "No.", " N ", "no, thanks"]),
        *((text, None) for text in ["yes?", "yes, but only one", "not yes", "yesterday", ""]),
    ],
)
def test_yes_and_no_as_people_type_them(typed, means):
    assert yes_or_no(typed) is means


async def test_one_approval_sent_many_times_at_once_runs_once(wire, clerk):
    task = await wire.send("order chairs")
    replies = await asyncio.gather(
        *(wire.send("yes", after=task) for _ in range(6)), return_exceptions=True
    )
    assert sorted(type(reply).__name__ for reply in replies) == ["RpcError"] * 5 + ["dict"]
    assert clerk.notes() == ["ran order chairs"]


async def test_a_bad_answer_is_refused_and_the_task_still_waits(wire):
    task = await wire.send("both")
    order, where = request_ids(task)
    for parts, problem in [
        ([answers({order: True})], "got no answer"),
        ([answers({order: True, where: "Lyon", "old": True})], "No open request has the id 'old'"),
        ([answers({order: "true", where: "Lyon"})], "must be true or false"),
        ([answers({order: True, where: None})], "cannot be null"),
        ([answers([True])], "must be an object"),
        ([answers({order: True}), answers({order: False, where: "x"})], "two different answers"),
        ([answers({order: True, where: "x"}), {"raw": "aGk="}], "cannot come with files"),
        (["  "], "is empty"),
    ]:
        with pytest.raises(RpcError, match=problem):
            await wire.send(*parts, after=task)
    assert await wire.get(task) == task

    done = await wire.send(answers({order: False, where: "Lyon"}), after=task)
    assert answer(done) == '{"order": false, "where": "Lyon"}'
    assert [part.get("filename") for part in done["artifacts"][0]["parts"]] == [None, "draft.txt"]


async def test_an_answer_must_fit_the_questions_schema(wire):
    task = await wire.send("count")
    with pytest.raises(RpcError, match="does not fit its schema"):
        await wire.send("a few", after=task)
    assert answer(await wire.send("3", after=task)) == '{"count": 3}'


async def test_other_text_denies_and_goes_on(wire, clerk):
    task = await wire.send("order chairs")
    done = await wire.send("yes, but desks", after=task)
    assert (done["id"], answer(done)) == (task["id"], "order chairs | yes, but desks")
    assert clerk.notes() == ["heard 'yes, but desks'"]


async def test_an_answer_without_the_task_id_never_approves(wire, clerk):
    task = await wire.send("order chairs")
    for part in ("yes", "no", answers({request_ids(task)[0]: True})):
        with pytest.raises(RpcError, match=task["id"]):
            await wire.send(part, contextId=task["contextId"])
    assert state(await wire.get(task)) == "input-required"

    newer = await wire.send("desks", contextId=task["contextId"])
    assert (state(newer), state(await wire.get(task))) == ("completed", "canceled")
    with pytest.raises(RpcError, match="is canceled"):
        await wire.send("yes", after=task)
    assert clerk.notes() == ["heard 'desks'"]


async def test_a_yes_that_was_queued_before_the_request_never_approves(wire, clerk):
    first = await wire.start("hold")
    order, early = [await wire.start(text, after=first) for text in ("order chairs", "yes")]
    clerk.release()
    early = await wire.settled(early)
    assert state(early) == "rejected"
    assert order["id"] in said(early)
    assert state(await wire.get(order)) == "input-required"


async def test_queued_data_that_only_looks_like_answers_is_ordinary_data(wire, clerk):
    first = await wire.start("hold")
    _, quiz = [await wire.start(part, after=first) for part in ("order", answers(["a", "b"]))]
    clerk.release()
    assert answer(await wire.settled(quiz)) == 'hold | order | {"answers": ["a", "b"]}'


async def test_a_yes_after_a_cancel_is_only_text(wire, clerk):
    task = await wire.send("order chairs")
    await wire.cancel(task)
    await wire.send("yes", contextId=task["contextId"])
    assert clerk.notes() == ["heard 'yes'"]


async def test_any_message_resumes_a_task_that_needs_sign_in(wire):
    task = await wire.send("private")
    assert (state(task), said(task)) == ("auth-required", "Sign in at the desk.")
    done = await wire.send("yes", after=task)
    assert done["id"] == task["id"]
    assert "needed sign-in: Sign in at the desk." in answer(done)
    assert [entry["role"] for entry in done["history"]] == ["ROLE_USER", "ROLE_AGENT", "ROLE_USER"]


@pytest.mark.parametrize("cancels", [True, False])
async def test_a_request_left_at_its_sign_in_is_not_taken_up_by_a_later_task(served, cancels):
    def guard(text):
        if text == "delete everything":
            raise AuthRequired("Sign in at the desk.")
        return text

    wire = Wire(served(guard))
    task = await wire.send("delete everything")
    if cancels:
        await wire.cancel(task)
    assert answer(await wire.send("hello", contextId=task["contextId"])) == "hello"


async def test_a_subscriber_to_a_waiting_task_sees_it_resume(wire):
    task = await wire.send("order chairs")
    async with wire.events("SubscribeToTask", id=task["id"]) as events:
        await anext(events)
        await wire.send("yes", after=task)
        *_, whole, end = [event async for event in events]
    assert whole["artifactUpdate"]["artifact"]["parts"] == [{"text": '{"order": true}'}]
    assert state(end["statusUpdate"]) == "completed"


async def test_a_rejection_gives_its_reason(served, clerk):
    task = await Wire(served(clerk.clerk)).send("refuse")
    assert (state(task), said(task)) == ("rejected", "Not today.")


@pytest.mark.parametrize("schema", [{"type": "STRING"}, {"$ref": "#/$defs/gone"}, {"$ref": "#"}])
async def test_a_question_with_a_broken_schema_can_still_be_answered(served, schema):
    wire = Wire(served(lambda text: Question("Where?", schema=schema) if text == "ship" else text))
    assert answer(await wire.send("Lyon", after=await wire.send("ship"))) == "Lyon"
