"""Rolling deploys, as a caller meets them."""

import asyncio
import threading

import pytest

from any2a import Answer, Delta, RemoteAgent, RemoteAgentError, Turn, serve, to_a2a
from any2a.adapter import Adapter, Profile
from tests.client.rigs import Shop, drops_after, responds, until
from tests.support import free_port


def answers_into_the_void(app):
    async def answer(scope, receive, send):
        async def drop(message):
            pass

        await app(scope, receive, drop)
        await responds(502)(app)(scope, receive, send)

    return answer


FAULTS = [responds(502), drops_after(0), answers_into_the_void]


@pytest.fixture
def stored(site, tmp_path):
    shop = Shop()
    shop.site = site.serve(to_a2a(shop.agent, store=f"sqlite:///{tmp_path}/a.db"))
    return shop


def ids_sent(site):
    return [(each["messageId"], each.get("contextId")) for each in site.messages]


@pytest.mark.parametrize("fault", FAULTS, ids=["unseen", "cut", "done"])
async def test_a_message_and_an_answer_are_sent_again_with_their_ids_and_run_once(stored, fault):
    agent, site = RemoteAgent(stored.site.url), stored.site

    site.faults.append(fault)
    paused = await agent.ask("order lamp")
    site.faults.append(fault)
    done = await agent.ask("yes", after=paused)

    assert (done.text, stored.orders, len(stored.turns)) == ("Ordered ['lamp']", ["lamp"], 2)
    first, again, answer, answer_again = ids_sent(site)
    assert first == again != answer == answer_again


async def test_a_job_is_submitted_once(stored):
    stored.site.faults.append(answers_into_the_void)
    agent = RemoteAgent(stored.site.url)

    assert (await agent.wait(await agent.submit("Hi."))).text == "Hi."
    assert len(stored.turns) == 1


async def test_a_message_that_may_have_arrived_goes_to_no_fallback(stored, saying):
    spare = saying("Spare.")
    stored.site.faults += [responds(502), responds(503, headers={"Retry-After": "0"})]

    with pytest.raises(RemoteAgentError, match="may have arrived"):
        await RemoteAgent(stored.site.url, retries=1, fallbacks=[spare.url]).ask("Hi.")

    assert spare.seen == []


async def test_a_server_that_would_forget_is_not_asked_again(shop):
    shop.site.faults.append(responds(502))

    with pytest.raises(RemoteAgentError, match="may have arrived"):
        await RemoteAgent(shop.url).ask("Hi.")

    assert len(shop.site.messages) == 1


@pytest.mark.parametrize("how", ["ask", "stream", "wait"])
async def test_a_task_is_followed_into_the_process_that_takes_it_over(tmp_path, how):
    began, steps = threading.Event(), []

    class Counter(Adapter):
        state_format = "counter/1"

        async def describe(self):
            return Profile(name="counter", resumable=True)

        async def run(self, turn: Turn):
            steps.append(turn.recovers)
            yield Delta("Three ")
            while not turn.recovers:
                await turn.checkpoint(lambda: b"counted")
                began.set()
                await asyncio.sleep(0.02)
            yield Delta("lamps.")
            yield Answer("Three lamps.")

    options = {"port": free_port(), "store": f"sqlite:///{tmp_path}/a.db", "durable": True}
    old = serve(Counter(), **options)
    agent = RemoteAgent(old.url)

    async def call():
        if how == "stream":
            *events, reply = [event async for event in agent.stream("Count.")]
            assert "".join(each.text for each in events if isinstance(each, Delta)) == reply.text
            return reply
        return await (agent.ask("Count.") if how == "ask" else agent.wait(await agent.submit("Go")))

    calling = asyncio.create_task(call())
    await until(began.is_set)
    await asyncio.to_thread(old.stop)

    with serve(Counter(), **options):
        assert (await calling).text == "Three lamps."
    assert steps == [False, True]
