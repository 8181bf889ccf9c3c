"""Cards at a platform's own path, addresses with a query, and proxies."""

import logging

import pytest

from any2a import RemoteAgent, RemoteAgentError, RemoteTool
from tests.client.rigs import CARD_PATH, card_for, message, responds, scripted, task

HELLO = [{"message": message("Hello.", contextId="c")}]
FOUNDRY = "/agents/a/endpoint/protocols/a2a/agentCard/v1.0"
AGENT_ENGINE = "/reasoningEngines/1/a2a/v1/card"


@pytest.mark.parametrize("path", [FOUNDRY, AGENT_ENGINE, "/cards/shop.json", CARD_PATH])
@pytest.mark.parametrize("query", ["", "?api-version=2026-01&key=a%2Fb"])
async def test_a_card_is_found_at_any_path_and_the_query_goes_with_every_request(site, path, query):
    site.serve(scripted(card_for(site.url), HELLO, path=path))

    assert (await RemoteAgent(site.url + path + query).ask("Hi.")).text == "Hello."
    assert {each.query for each in site.seen} == {query[1:]}


async def test_a_query_is_in_no_log_error_reply_or_link(site, new_site, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "httpx")  # Some frameworks quiet it when they are imported.
    caplog.set_level(logging.WARNING, "uvicorn.access")
    caplog.handler.setLevel(logging.DEBUG)
    site.serve(scripted(card_for(site.url), HELLO, [{"task": task("failed")}]))
    agent = RemoteAgent(f"{site.url}?key=s3cret", retries=0)
    tool = RemoteTool(agent)
    shown = [agent, agent.url, tool, await tool.call("Hi.")]

    away = responds(302, headers={"Location": new_site().url})
    for fault in (None, responds(500), responds(401), away):
        site.faults += [fault] if fault else []
        with pytest.raises(RemoteAgentError) as caught:
            await agent.ask("Hi.")
        shown += [
            caught.getrepr(style="native"),
            caught.value.reply and caught.value.reply.to_json(),
        ]

    assert "HTTP Request" in caplog.text
    assert "s3cret" not in caplog.text + "".join(map(str, shown))


async def test_a_query_stays_with_its_origin(site, saying):
    other = saying("Hello.")
    site.serve(scripted(card_for(other.url)))

    await RemoteAgent(f"{site.url}?key=s3cret", allow_origins=[other.url]).ask("Hi.")

    assert [each.query for each in other.seen] == [""]


async def test_agents_that_differ_only_in_their_query_keep_their_conversations_apart(saying):
    url = saying("Hello.").url
    reply = await RemoteAgent(f"{url}?assistant_id=1").ask("Hi.")

    with pytest.raises(ValueError, match="stays with the agent"):
        await RemoteAgent(f"{url}?assistant_id=2").ask("Hi.", after=reply)


@pytest.fixture
def proxy(new_site, monkeypatch):
    proxy = new_site().serve(responds(502)(None))
    for name in ("NO_PROXY", "ALL_PROXY", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    return proxy


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_a_call_to_this_machine_goes_past_the_proxy(shop, proxy, monkeypatch, variable, host):
    monkeypatch.setenv(variable, proxy.url)

    reply = await RemoteAgent(f"http://{host}:{shop.site.port}", token="s3cret").ask("Hi.")

    assert (reply.text, proxy.seen) == ("Hi.", [])


async def test_any_other_call_goes_through_it(shop, proxy, monkeypatch):
    monkeypatch.setattr("any2a.client.transport.connections.is_this_machine", lambda host: False)
    monkeypatch.setenv("HTTP_PROXY", proxy.url)

    with pytest.raises(RemoteAgentError, match="HTTP 502"):
        await RemoteAgent(shop.url, retries=0).ask("Hi.")

    assert (len(proxy.seen), shop.site.seen) == (1, [])
