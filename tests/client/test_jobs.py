"""`submit`, `get`, `wait` and `follow`, and the `Reply` that a job is."""

import asyncio
import pickle

import pytest

from any2a import (
    Answer,
    Approval,
    Data,
    Delta,
    File,
    Paused,
    Question,
    RemoteAgent,
    RemoteAgentError,
    Reply,
    State,
    Usage,
)
from any2a.auth import Tokens
from tests.client.rigs import card_for, message, scripted, until


async def test_a_job_is_given_at_once_and_finished_by_another_client(shop):
    saved = (await RemoteAgent(shop.url).submit("wait")).to_json()
    job, agent = Reply.from_json(saved), RemoteAgent(shop.url)
    await until(lambda: shop.waiting)
    assert job.state is (await agent.get(job)).state is State.WORKING

    shop.go_on.set()

    assert (await agent.wait(job)).text == "Three lamps."
    assert (await agent.get(job.task_id)).text == "Three lamps."
    assert len(shop.turns) == 1


def test_the_blocking_forms(shop):
    agent = RemoteAgent(shop.url)

    paused = agent.wait_sync(agent.submit_sync("order lamp"))
    assert agent.get_sync(paused.task_id).requests == paused.requests
    done = agent.wait_sync(agent.submit_sync("yes", after=paused))

    assert (done.text, shop.orders) == ("Ordered ['lamp']", ["lamp"])


async def test_following_gives_the_text_so_far_and_then_the_rest(shop):
    agent = RemoteAgent(shop.url)
    job = await agent.submit("wait")
    await until(lambda: shop.waiting)

    events = agent.follow(job)
    assert await anext(events) == Delta("Three ")
    shop.go_on.set()
    *rest, reply = [event async for event in events]

    assert (rest, reply.text) == ([Delta("lamps.")], "Three lamps.")


async def test_a_wait_that_ends_early_leaves_the_task_working(shop):
    agent = RemoteAgent(shop.url)
    job = await agent.submit("wait")

    with pytest.raises(TimeoutError):
        await RemoteAgent(shop.url, timeout=0.1).wait(job)
    events = agent.follow(job)
    await anext(events)
    await events.aclose()
    shop.go_on.set()

    assert (await agent.wait(job)).text == "Three lamps."
    assert "CancelTask" not in shop.site.methods


async def test_a_job_that_ended_badly_is_a_state_to_get_and_an_error_to_wait(shop):
    agent = RemoteAgent(shop.url)
    job = await agent.submit("wait")

    await agent.cancel(job.task_id)

    assert (await agent.get(job)).state is State.CANCELED
    with pytest.raises(RemoteAgentError, match="was canceled"):
        await agent.wait(job)
    with pytest.raises(RemoteAgentError, match="does not know this task"):
        await agent.get("no-such-task")


async def test_a_message_after_a_job_waits_its_turn_in_that_conversation(shop):
    agent = RemoteAgent(shop.url)
    job = await agent.submit("wait")
    later = asyncio.create_task(agent.ask("next", after=job))

    shop.go_on.set()

    assert (await later).text == "wait / next"


async def test_a_stream_tells_the_tasks_id_before_it_ends(shop):
    agent, jobs = RemoteAgent(shop.url), []
    events = agent.stream("wait", on_task=jobs.append)

    await anext(events)
    [job] = jobs
    assert (await agent.get(job)).state is State.WORKING
    shop.go_on.set()

    assert [event async for event in events][-1].task_id == job.task_id
    assert jobs == [job]


async def test_an_agent_that_makes_no_task_has_answered_at_once(site):
    site.serve(scripted(card_for(site.url), {"message": message("Hello.")}))
    agent = RemoteAgent(site.url)

    job = await agent.submit("Hi.")

    assert job.text == (await agent.wait(job)).text == (await agent.get(job)).text == "Hello."
    assert site.methods == ["SendMessage"]


def everything(turn):
    turn.add_usage(Usage(5, 3, 1))
    if turn.resumes:
        data = Data({"n": 3}, media_type="application/x-stock", metadata={"v": 1})
        return Answer("Cut", data=data, truncated=True, metadata={"paid": True})
    turn.attach(File("a.png", b"\x89PNG\xff"))
    turn.attach(File("b.pdf", url="https://files.example/b.pdf"))
    requests = [Approval("pay", {"n": 3}, reason="Large."), Question("When?", schema={"const": 1})]
    return Paused(requests)


@pytest.mark.parametrize(
    "copy",
    [lambda reply: Reply.from_json(reply.to_json()), lambda r: pickle.loads(pickle.dumps(r))],
    ids=["json", "pickle"],
)
async def test_a_reply_is_plain_data_with_no_secret_in_it(served, copy):
    site = served(everything, usage=True, auth=Tokens({"s3cret": "ann"}))
    agent = RemoteAgent(f"{site.url}?key=s3cret", token="s3cret")
    paused = await agent.ask("Pay.")
    approval, question = paused.requests

    done = await agent.ask(answers={approval.id: True, question.id: 1}, after=copy(paused))

    assert (done.truncated, done.metadata, done.usage) == (True, {"paid": True}, Usage(10, 6, 2))
    for reply in (paused, done):
        assert (copy(reply), copy(reply).data_parts) == (reply, reply.data_parts)
        assert "s3cret" not in reply.to_json() + repr(reply)


async def test_a_graphs_checkpoint_holds_a_pause(shop):
    from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

    agent, serializer = RemoteAgent(shop.url), JsonPlusSerializer()
    kept = serializer.loads_typed(serializer.dumps_typed(await agent.ask("order lamp")))

    assert (await agent.ask("yes", after=kept)).text == "Ordered ['lamp']"


@pytest.mark.parametrize("saved", ["", "[]", "{}", "null", '{"state": "odd"}', b"\xff", None])
def test_other_text_is_no_reply(saved):
    with pytest.raises(ValueError, match="to_json"):
        Reply.from_json(saved)
