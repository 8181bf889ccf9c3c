"""What is taken and written beyond the letter of the specification."""

import re

import pytest

from any2a import Answer, RemoteAgent, to_a2a
from tests.client.rigs import Site
from tests.support import Wire, message

NUMBERS = {"count": 3, "price": 2.5, "sizes": [1, {"deep": -40}], "text": "3.0,"}
NEW = {"message": message("hi")}
OLD = {"message": message({"kind": "text", "text": "hi"}, role="user")}
OLD_REST = {"message": {"messageId": "1", "role": "ROLE_USER", "content": [{"text": "hi"}]}}
REQUESTS = [
    ("1.0", "SendMessage", NEW),
    ("1.0", "SendStreamingMessage", NEW),
    ("0.3", "message/send", OLD),
    ("0.3", "message/stream", OLD),
    ("1.0", "/message:send", NEW),
    ("1.0", "/message:stream", NEW),
    ("0.3", "/v1/message:send", OLD_REST),
    ("0.3", "/v1/message:stream", OLD_REST),
]


def counts(text):
    return Answer("Counted.", data=NUMBERS, metadata=NUMBERS)


async def reply_to(server, version, method, params, **envelope):
    is_rest = method.startswith("/")
    body = params if is_rest else {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    wire = Wire(server, headers={"A2A-Version": version})
    return (await wire.http("POST", method if is_rest else "/", json=body | envelope)).text


@pytest.mark.parametrize(("version", "method", "params"), REQUESTS)
async def test_whole_numbers_are_written_whole(served, version, method, params):
    text = await reply_to(served(counts), version, method, params)

    assert re.findall(r'"(?:count|deep)":([^,}]+)', text).count("3") == 2
    assert '"sizes":[1,{"deep":-40}]' in text
    assert '"price":2.5' in text
    assert '"3.0,"' in text


@pytest.mark.parametrize(("version", "method", "params"), REQUESTS)
async def test_unknown_keys_in_the_envelope_are_ignored(served, version, method, params):
    assert "Counted." in await reply_to(served(counts), version, method, params, stream=True)


async def test_the_client_writes_whole_numbers_too():
    site = Site().serve(to_a2a(counts))
    try:
        async with RemoteAgent(site.url) as agent:
            reply = await agent.ask(data=NUMBERS, metadata=NUMBERS, message_metadata=NUMBERS)
    finally:
        site.close()

    params = site.seen[-1].body["params"]
    sent = [
        params["metadata"],
        params["message"]["metadata"],
        params["message"]["parts"][0]["data"],
    ]
    for numbers in (*sent, reply.data, reply.metadata):
        assert repr(sorted(numbers.items())) == repr(sorted(NUMBERS.items()))
