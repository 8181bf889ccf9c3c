"""Who a call is made as."""

import asyncio
import re
import threading

import pytest

from any2a import AuthRequired, Paused, RemoteAgent, RemoteAgentError, RemoteTool, State, Turn
from any2a.adapter import Relay
from any2a.auth import Jwt, Tokens
from tests.auth.issuer import running_issuer
from tests.client.rigs import Shop, until
from tests.support import ROOT

TOKENS = Tokens({"ann-1": "ann", "ann-2": "ann", "bob-1": "bob"})


def relaying(remote):
    tool = RemoteTool(remote, name="shop", description="Sells.")

    async def desk(turn: Turn):
        if turn.resumes:
            step = await tool.decide(turn.load(bytes.decode), turn.answers["relay"])
        else:
            step = await tool.call(turn.text)
        turn.save(step.link.encode())
        return Paused([Relay(step.link, id="relay")]) if step.approvals else step.text

    return desk


def tokens_of(site, method):
    sent = [each.headers["authorization"] for each in site.seen if each.method == method]
    return [header.removeprefix("Bearer ") for header in sent]


@pytest.fixture
def chain(served):
    """A shop behind a desk that forwards its caller's token."""
    shop = Shop()
    shop.site = served(shop.agent, auth=TOKENS)
    remote = RemoteAgent(shop.site.url, token=lambda turn: turn.token)
    desk = served(relaying(remote), auth=TOKENS)
    return shop, lambda token: RemoteAgent(desk.url, token=token)


async def test_nothing_is_forwarded_by_default(served, shop):
    desk = served(relaying(shop.url), auth=TOKENS)

    caller = RemoteAgent(desk.url, token="ann-1", headers={"X-Tenant": "acme"})
    await caller.ask("Hi.", metadata={"tenant": "acme"})

    assert not re.search("ann|acme", str([(each.headers, each.body) for each in shop.site.seen]))


@pytest.mark.parametrize("is_async", [False, True])
async def test_concurrent_callers_each_go_down_as_themselves(served, is_async):
    callers, arrived = [f"user-{number}" for number in range(12)], []

    async def far(turn: Turn):
        arrived.append(turn)
        await until(lambda: len(arrived) == len(callers))
        return f"{turn.text} {turn.token} {turn.headers['x-user']} {turn.metadata['user']}"

    def of(read):
        async def later(turn):
            await asyncio.sleep(0)
            return read(turn)

        return later if is_async else read

    remote = RemoteAgent(
        served(far).url,
        token=of(lambda turn: turn.token),
        headers=of(lambda turn: {"X-User": turn.caller}),
        metadata=of(lambda turn: {"user": turn.caller}),
    )
    desk = served(relaying(remote), auth=Tokens({name: name for name in callers}))

    calls = (RemoteAgent(desk.url, token=name).ask(name) for name in callers)
    replies = await asyncio.gather(*calls)

    assert [reply.text.split() for reply in replies] == [[name] * 4 for name in callers]


async def test_a_relayed_decision_has_the_token_that_made_it(chain):
    shop, caller = chain
    paused = await caller("ann-1").ask("order lamp")

    await caller("ann-2").ask("yes", after=paused)

    assert tokens_of(shop.site, "SendStreamingMessage") == ["ann-1", "ann-2"]
    assert shop.orders == ["lamp"]


@pytest.mark.parametrize("text", ["order lamp", "wait"])
async def test_a_relayed_cancel_has_the_token_that_made_it(chain, text):
    shop, caller = chain
    job = await caller("ann-1").submit(text)
    await (until(lambda: shop.waiting) if text == "wait" else caller("ann-1").wait(job))

    await caller("ann-2").cancel(job)

    await until(lambda: "CancelTask" in shop.site.methods)
    assert tokens_of(shop.site, "CancelTask") == ["ann-2"]


async def test_an_approval_that_new_input_gives_up_is_canceled_with_the_new_token(chain):
    shop, caller = chain
    paused = await caller("ann-1").ask("order lamp")

    await caller("ann-2").ask("Never mind.", after=paused)

    assert tokens_of(shop.site, "CancelTask") == ["ann-2"]


async def test_outside_a_server_a_function_gets_none_and_may_give_none(shop):
    given = []

    await RemoteAgent(shop.url, token=given.append, metadata=lambda turn: {"a": 1, "b": 1}).ask(
        "Hi.", metadata={"b": 2}
    )

    assert given == [None]
    assert "authorization" not in shop.site.seen[-1].headers
    assert shop.turns[0].metadata == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("option", "function", "cause"),
    [
        ("token", lambda turn: turn.token, "raised AttributeError. Outside a server"),
        ("token", lambda turn: {}["s3cret"], "raised KeyError"),
        ("token", lambda turn: "s3cret\nX: 1", "one line of ASCII"),
        ("token", lambda turn: {"access_token": "s3cret"}, "must be a string"),
        ("headers", lambda turn: "s3cret", "Nothing was sent"),
        ("metadata", lambda turn: "s3cret", "must be a mapping"),
    ],
)
async def test_a_function_that_fails_sends_nothing_and_shows_no_secret(
    shop, option, function, cause
):
    with pytest.raises(RemoteAgentError, match=cause) as caught:
        await RemoteAgent(shop.url, **{option: function}).ask("Hi.")

    assert "s3cret" not in str(caught.value)
    assert shop.site.methods == []


async def test_a_function_may_ask_the_caller_to_sign_in(served, shop):
    def token(turn):
        raise AuthRequired("Link your shop account.")

    desk = served(relaying(RemoteAgent(shop.url, token=token)))

    reply = await RemoteAgent(desk.url).ask("Hi.")

    assert (reply.state, reply.text) == (State.AUTH_REQUIRED, "Link your shop account.")


async def test_a_function_that_blocks_holds_up_no_other_call(shop):
    began, go_on = threading.Event(), threading.Event()
    slow = RemoteAgent(shop.url, token=lambda turn: (began.set(), go_on.wait(30), "t")[-1])
    call = asyncio.create_task(slow.ask("First."))
    await until(began.is_set)

    assert (await RemoteAgent(shop.url).ask("Second.")).text == "Second."
    assert not call.done()
    go_on.set()
    assert (await call).text == "First."


async def test_a_long_call_asks_for_a_new_token(shop, monkeypatch):
    monkeypatch.setattr("any2a.client.transport.identity.RENEW_SECONDS", 0)
    token = "old"
    agent = RemoteAgent(shop.url, token=lambda turn: token)
    events = agent.stream("wait")
    await anext(events)

    token = "new"
    await events.aclose()

    await until(lambda: shop.cancelled)
    assert tokens_of(shop.site, "CancelTask") == ["new"]


@pytest.fixture(scope="module")
def manual():
    """The names that the manual's examples of OAuth define."""
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/calling.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(block for block in blocks if "OAuth2Client" in block), names)
    return names


@pytest.fixture
def issuer():
    with running_issuer() as issuer:
        yield issuer


@pytest.fixture
def books(served, issuer):
    def whoever(turn: Turn):
        return f"{turn.caller} by {turn.claims.get('act', {}).get('sub')}"

    return served(whoever, auth=Jwt(issuer.url, audience="books", scopes=["read"]))


async def test_the_manuals_client_credentials(manual, issuer, books):
    token = manual["client_credentials"](issuer.token_url, "desk", "desk-secret", scope="read")
    agent = RemoteAgent(books.url, token=token)

    issuer.lifetime = 30  # So near its end that Authlib does not use it twice.
    assert (await agent.ask("Who?")).text == "desk by None"
    issuer.lifetime = 3600
    for _ in range(3):
        assert (await agent.ask("Who?")).text == "desk by None"

    assert issuer.grants == ["client_credentials"] * 2
    wrong = manual["client_credentials"](issuer.token_url, "desk", "wrong", scope="read")
    with pytest.raises(RemoteAgentError, match="token= raised OAuthError"):
        await RemoteAgent(books.url, token=wrong).ask("Who?")


async def test_the_manuals_token_exchange(manual, issuer, books, served):
    def desk_with(token):
        desk = relaying(RemoteAgent(books.url, token=token))
        return served(desk, auth=Jwt(issuer.url, audience="desk")).url

    async def ask(url, name):
        return (await RemoteAgent(url, token=issuer.token(sub=name, aud="desk")).ask("Who?")).text

    url = desk_with(manual["token_exchange"](issuer.token_url, "desk", "desk-secret", "books"))

    assert await asyncio.gather(ask(url, "ann"), ask(url, "bob")) == ["ann by desk", "bob by desk"]
    assert "HTTP 401" in await ask(desk_with(lambda turn: turn.token), "ann")
