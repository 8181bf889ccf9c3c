"""Agents that refuse, stall, drop the stream, return garbage and come back."""

import asyncio
import threading
import time
from email.utils import formatdate

import pytest

from any2a import Delta, RemoteAgent, RemoteAgentError
from any2a.client.transport import resilience
from tests.client.rigs import (
    card_for,
    drops_after,
    healthy,
    message,
    responds,
    scripted,
    stalling,
    task,
    until,
)

HELLO = [{"message": message("Hello.")}]


async def test_an_unreachable_agent_gives_the_cure(site):
    with pytest.raises(
        RemoteAgentError, match=f"Cannot connect to {site.url}.*is running"
    ) as error:
        await RemoteAgent(site.url, retries=1).ask("Hi.")

    assert error.value.state is None and error.value.__cause__


async def test_an_agent_that_starts_late_is_reached(site):
    call = asyncio.create_task(RemoteAgent(site.url, retries=100).ask("Hi."))
    await asyncio.sleep(0.1)
    site.serve(scripted(card_for(site.url), HELLO))

    assert (await call).text == "Hello."


async def test_a_busy_agent_is_asked_again_when_it_says(shop):
    shop.site.faults += [responds(429), responds(503, headers={"Retry-After": "1"})]
    start = time.monotonic()

    assert (await RemoteAgent(shop.url).ask("a")).text == "a"

    assert time.monotonic() - start >= 1
    assert len(shop.turns) == 1
    assert len({sent["messageId"] for sent in shop.site.messages}) == 1


@pytest.mark.parametrize("as_date", [False, True])
async def test_a_wait_past_the_timeout_is_not_begun(saying, as_date):
    site = saying("Hello.")
    when = formatdate(time.time() + 3600, usegmt=True) if as_date else "3600"
    site.faults.append(responds(429, headers={"Retry-After": when}))

    with pytest.raises(RemoteAgentError, match=r"Try again in 3[56]\d\d s"):
        await RemoteAgent(site.url).ask("Hi.")


async def test_retries_run_out(saying):
    site = saying("Hello.")
    site.faults += [responds(429)] * 3

    with pytest.raises(RemoteAgentError, match="HTTP 429"):
        await RemoteAgent(site.url, retries=1).ask("Hi.")

    assert len(site.messages) == 2


EVENTS = {"content-type": "text/event-stream"}
AFTER_ARRIVAL = {
    "500": responds(500),
    "502": responds(502),
    "a proxy's 503": responds(503),
    "a dropped connection": drops_after(0),
    "nothing": responds(),
    "a web page": responds(body=b"<html>"),
    "bad bytes": responds(body=b"\xff\xfe"),
    "a list": responds(body=b"[]"),
    "an empty result": responds(body=b'{"result": {}}'),
    "a number for a task": responds(body=b'{"result": {"task": 5}}'),
    "a task with no id": responds(body=b'{"result": {"task": {"status": {"state": 2}}}}'),
    "deep nesting": responds(body=b"[" * 100_000),
    "a lone surrogate": responds(body=rb'{"result": {"message": {"parts": [{"text": "\ud800"}]}}}'),
    "an empty stream": responds(headers=EVENTS),
    "a broken event": responds(body=b'data: {"result\n\n', headers=EVENTS),
}


@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_a_message_that_may_have_arrived_is_never_sent_again(saying, version):
    site, spare = saying("Hello.", version=version), saying("Spare.")

    for count, fault in enumerate(AFTER_ARRIVAL.values(), start=1):
        site.faults.append(fault)
        with pytest.raises(RemoteAgentError, match="may have arrived"):
            await RemoteAgent(site.url, fallbacks=[spare.url]).ask("Hi.")
        assert len(site.methods) == count

    assert spare.seen == []


@pytest.mark.parametrize("body", [b"", b"<html>", b"[]", b"{}", b'{"name": "a", "skills": 5}'])
async def test_a_card_that_is_garbage_is_a_clear_error(site, body):
    site.serve(scripted({}))
    site.app = responds(body=body)(None)

    with pytest.raises(RemoteAgentError, match="no valid A2A response"):
        await RemoteAgent(site.url).ask("Hi.")


@pytest.mark.parametrize("faults", [[], [responds(502), healthy, drops_after(1)]], ids=["1", "3"])
async def test_a_broken_stream_is_picked_up(shop, faults):
    shop.site.faults += [drops_after(1), *faults]
    events = RemoteAgent(shop.url).stream("wait")

    assert await anext(events) == Delta("Three ")
    await until(lambda: not shop.site.faults and "SubscribeToTask" in shop.site.methods)
    shop.go_on.set()
    *rest, reply = [event async for event in events]

    assert (rest, reply.text) == ([Delta("lamps.")], "Three lamps.")
    assert len(shop.site.messages) == len(shop.turns) == 1


async def test_a_pause_is_found_after_a_broken_stream(shop):
    shop.site.faults.append(drops_after(1))

    assert len((await RemoteAgent(shop.url).ask("order lamp")).requests) == 1


async def test_an_answer_whose_response_is_lost_runs_once(shop):
    agent = RemoteAgent(shop.url)
    paused = await agent.ask("order lamp")
    shop.site.faults += [responds(502), healthy, drops_after(0)]

    with pytest.raises(RemoteAgentError, match="HTTP 502"):
        await agent.ask("yes", after=paused)
    assert (await agent.ask("yes", after=paused)).text == "Ordered ['lamp']"

    assert shop.orders == ["lamp"]


async def test_a_task_is_picked_up_after_a_restart(site):
    site.serve(scripted(card_for(site.url), [{"task": task("working", "Busy.")}, ...]))
    events = RemoteAgent(site.url).stream("Hi.")
    await anext(events)

    site.stop()
    site.serve(scripted(card_for(site.url), task("completed", "Done.")))

    assert (await anext(events)).text == "Done."


async def test_an_agent_that_stays_away_is_given_up(site, monkeypatch):
    monkeypatch.setattr("any2a.client.transport.exchange.PICK_UP_SECONDS", 0.2)
    site.serve(scripted(card_for(site.url), [{"task": task("working", "Busy.")}, ...]))
    events = RemoteAgent(site.url, timeout=None).stream("Hi.")
    await anext(events)

    site.stop()

    with pytest.raises(RemoteAgentError, match="Lost track of the task"):
        await anext(events)


async def test_the_timeout_cancels_the_task(shop):
    with pytest.raises(TimeoutError, match="within 2 s") as error:
        await RemoteAgent(shop.url, timeout=2).ask("wait")

    assert isinstance(error.value, RemoteAgentError)
    await until(lambda: shop.cancelled)


@pytest.mark.parametrize("stalled", ["card", "message"])
async def test_the_timeout_covers_an_agent_that_never_responds(saying, stalled):
    site = saying("Hello.")
    if stalled == "card":
        site.app = stalling
    site.faults.append(lambda app: stalling)

    with pytest.raises(TimeoutError):
        await RemoteAgent(site.url, timeout=0.3).ask("Hi.")


async def test_a_task_whose_id_comes_after_the_cancel_is_still_cancelled(shop):
    arrived, let_through = threading.Event(), threading.Event()

    def held_up(app):
        async def answer(*request):
            arrived.set()
            await until(let_through.is_set)
            await app(*request)

        return answer

    shop.site.faults.append(held_up)
    call = asyncio.create_task(RemoteAgent(shop.url).ask("wait"))
    await until(arrived.is_set)
    call.cancel()
    await asyncio.wait([call])
    let_through.set()

    await until(lambda: "CancelTask" in shop.site.methods)


async def test_the_breaker_opens_and_closes(saying, monkeypatch):
    site = saying("Hello.")
    agent = RemoteAgent(site.url)
    site.faults += [responds(500)] * (resilience.FAILURES_TO_OPEN + 1)
    for _ in range(resilience.FAILURES_TO_OPEN):
        await agent.card()
        with pytest.raises(RemoteAgentError, match="may have arrived"):
            await agent.ask("Hi.")

    with pytest.raises(RemoteAgentError, match=r"left alone.*HTTP 500"):
        await agent.ask("Hi.")
    assert len(site.messages) == resilience.FAILURES_TO_OPEN

    class Clock:
        ahead = 0

        def monotonic(self):
            return time.monotonic() + self.ahead

    monkeypatch.setattr(resilience, "time", clock := Clock())
    clock.ahead += resilience.OPEN_SECONDS
    with pytest.raises(RemoteAgentError, match="may have arrived"):
        await agent.ask("Still down?")
    with pytest.raises(RemoteAgentError, match="left alone"):
        await agent.ask("Hi.")

    clock.ahead += resilience.OPEN_SECONDS
    assert [(await agent.ask("Back?")).text for _ in range(2)] == ["Hello."] * 2


async def test_failed_tasks_do_not_open_the_breaker(shop):
    agent = RemoteAgent(shop.url)
    for _ in range(resilience.FAILURES_TO_OPEN + 1):
        with pytest.raises(RemoteAgentError, match="rejected"):
            await agent.ask("fail No.")


async def test_a_conversation_stays_with_the_fallback_that_holds_it(site, shop):
    agent = RemoteAgent(site.url, retries=0, fallbacks=[shop.url])
    first = await agent.ask("a")
    assert (await agent.card()).name == "Shop"

    site.serve(scripted(card_for(site.url), HELLO))

    assert (await agent.ask("b", after=first)).text == "a / b"
    assert (await agent.ask("New.")).text == "Hello."


async def test_a_conversation_does_not_move_to_a_fallback(shop, saying):
    spare = saying("Spare.")
    agent = RemoteAgent(shop.url, retries=0, fallbacks=[spare.url])
    first = await agent.ask("a")
    shop.site.stop()

    with pytest.raises(RemoteAgentError, match=shop.url):
        await agent.ask("b", after=first)

    assert spare.seen == []
    assert (await agent.ask("New.")).text == "Spare."


async def test_a_stalled_or_busy_agent_leaves_time_for_its_fallbacks(saying, monkeypatch):
    monkeypatch.setattr("any2a.client.transport.calls._FALLBACK_SECONDS", 0.5)
    stalled, busy, spare = saying("Stalled."), saying("Busy."), saying("Spare.")
    stalled.app = stalling
    busy.faults.append(responds(503, headers={"Retry-After": "60"}))

    agent = RemoteAgent(stalled.url, fallbacks=[busy.url, spare.url])

    assert (await agent.ask("Hi.")).text == "Spare."


async def test_a_refusal_is_not_hidden_by_a_fallback(saying):
    site, spare = saying("Hello."), saying("Spare.")
    site.faults.append(responds(401))

    with pytest.raises(RemoteAgentError, match="Check the token"):
        await RemoteAgent(site.url, fallbacks=[spare.url]).ask("Hi.")


async def test_when_all_are_down_each_is_named(new_site):
    first, second = new_site(), new_site()

    with pytest.raises(RemoteAgentError, match=f"{first.url}.*{second.url}"):
        await RemoteAgent(first.url, retries=0, fallbacks=[second.url]).ask("Hi.")
