"""`RemoteDelegate`: behind a server, a remote agent ends as a local one would."""

import copy

import pytest

from any2a import (
    Answer,
    Data,
    Delta,
    Directory,
    File,
    Paused,
    Question,
    RemoteAgent,
    RemoteAgentError,
    RemoteDelegate,
    State,
    Turn,
)
from any2a.adapter import Relay
from any2a.adapter.errors import Outgrown, Refused
from tests.client.rigs import until


@pytest.fixture
def behind(served):
    def start(url):
        delegate = RemoteDelegate(url, name="shop", description="Sells.")

        async def desk(turn: Turn):
            if turn.resumes:
                events = delegate.resume(turn.load(bytes.decode), turn.answers["relay"])
            else:
                events = delegate.run(turn.text, files=turn.files, data=turn.data)
            async for event in events:
                if isinstance(event, Delta):
                    yield event
                elif event.requests:
                    turn.save(event.link.encode())
                    yield Paused([Relay(event.link, id="relay")])
                else:
                    yield event.answer

        return RemoteAgent(served(desk).url)

    return start


@pytest.fixture
def desk(behind, shop):
    return behind(shop.url)


async def test_the_card_names_it(shop):
    delegate = RemoteDelegate(shop.url)

    assert (delegate.name, "Runs the shop." in delegate.description) == ("shop", True)
    assert copy.deepcopy(delegate) is delegate
    with pytest.raises(TypeError, match="use remote_tool"):
        RemoteDelegate(Directory([shop.url]))


async def test_the_answer_streams_through_and_the_conversation_goes_on(desk, shop):
    events = desk.stream("wait")
    assert await anext(events) == Delta("Three ")
    shop.go_on.set()
    *_, reply = [event async for event in events]

    assert reply.text == "Three lamps."
    assert (await desk.ask("next", after=reply)).text == "wait / next"


async def test_all_of_a_message_goes_down_and_all_of_an_answer_comes_up(behind, served):
    chart = Data({"n": 3}, media_type="application/x-chart", metadata={"v": 1})

    def far(turn: Turn):
        data = [chart, Data(turn.data[0])]
        return Answer("Thr", data=data, files=turn.files, truncated=True, metadata={"paid": 7})

    file = File("a.pdf", b"%PDF")
    reply = await behind(served(far).url).ask("Go.", files=[file], data={"po": 7})

    assert (reply.text, reply.truncated, reply.metadata) == ("Thr", True, {"paid": 7})
    assert (list(reply.data_parts), list(reply.files)) == ([chart, Data({"po": 7})], [file])


async def test_each_approval_is_decided_by_the_caller(desk, shop):
    paused = await desk.ask("order lamp desk")

    answers = {each.id: each.arguments["item"] == "desk" for each in paused.requests}
    reply = await desk.ask(answers=answers, after=paused)

    assert (reply.text, shop.orders) == ("Ordered ['desk']", ["desk"])


async def test_a_question_goes_to_the_caller(desk):
    paused = await desk.ask("ask Colour?")

    assert [(type(each), each.text) for each in paused.requests] == [(Question, "Colour?")]
    assert (await desk.ask("red", after=paused)).text == "Colour? 'red'"


async def test_a_price_that_comes_with_a_pause_is_in_the_step(served):
    site = served(lambda turn: Paused([Question("Pay?")], metadata={"price": 5}))

    step = RemoteDelegate(site.url).run_sync("Buy.")

    assert step.answer.metadata == {"price": 5}


async def test_new_input_gives_an_approval_up(desk, shop):
    paused = await desk.ask("order lamp")

    reply = await desk.ask("Never mind.", after=paused)

    assert (reply.text, shop.orders) == ("order lamp / Never mind.", [])
    assert "CancelTask" in shop.site.methods


async def test_a_cancel_goes_down(desk, shop):
    job = await desk.submit("wait")
    await until(lambda: shop.waiting)

    await desk.cancel(job)

    await until(lambda: shop.cancelled)


async def test_a_sign_in_climbs(desk):
    reply = await desk.ask("sign in")

    assert (reply.state, reply.text) == (State.AUTH_REQUIRED, "Sign in at the kiosk.")


@pytest.mark.parametrize(
    ("error", "state", "reason", "told"),
    [
        (RuntimeError("s3cret"), State.FAILED, None, "The agent shop failed"),
        (Refused("safety"), State.REJECTED, "safety", ""),
        (Outgrown(), State.FAILED, None, "starts a new one"),
    ],
)
async def test_a_bad_ending_keeps_its_kind(behind, served, error, state, reason, told):
    def far(turn: Turn):
        raise error

    with pytest.raises(RemoteAgentError, match=told or None) as caught:
        await behind(served(far).url).ask("Go.")

    assert (caught.value.state, caught.value.reply.reason) == (state, reason)
    assert "s3cret" not in caught.value.reply.text


async def test_an_agent_that_is_down_fails_the_task_and_its_address_stays_private(behind, site):
    with pytest.raises(RemoteAgentError) as caught:
        await behind(RemoteAgent(site.url, retries=0)).ask("Go.")

    assert caught.value.reply.text == "The agent shop gave no answer."


async def test_a_file_that_the_agent_does_not_take_fails_the_task(behind, saying):
    far = saying("Hello.")

    with pytest.raises(RemoteAgentError, match=r"does not take 'a\.pdf'"):
        await behind(far.url).ask("Go.", files=[File("a.pdf", b"%PDF")])

    assert far.methods == []


def test_outside_a_server_its_links_hold_the_conversation(shop):
    delegate = RemoteDelegate(shop.url)

    asked = delegate.run_sync("order lamp")
    done = delegate.resume_sync(asked.link, True)
    again = delegate.resume_sync(asked.link, True)
    unwanted = delegate.run_sync("order desk", links=[asked.link, done.link])
    links = [asked.link, done.link, unwanted.link, delegate.cancel_sync(unwanted.link)]

    assert (done.text, again.text, shop.orders) == ("Ordered ['lamp']", done.text, ["lamp"])
    assert delegate.run_sync("Hi.", links=links).text == "order lamp / order desk / Hi."
