"""The JSON that peers send and get, where they differ from the specification's examples."""

import json

import pytest

from any2a import Answer
from tests.support import Wire, message

DATA = {"count": 3, "sizes": [1, 2.5, -4], "price": 1e300, "note": "3.0, or [3.0]"}
OLD = {"role": "user", "messageId": "m", "parts": [{"kind": "data", "data": DATA}]}
OLD_REST = {"role": "ROLE_USER", "messageId": "m", "content": [{"data": {"data": DATA}}]}
NEW = message({"data": DATA})


def rpc(method, sent, **more):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"message": sent}, **more}


@pytest.mark.parametrize(
    ("version", "path", "body"),
    [
        ("1.0", "/", rpc("SendMessage", NEW)),
        ("1.0", "/", rpc("SendStreamingMessage", NEW)),
        ("1.0", "/message:send", {"message": NEW}),
        ("1.0", "/message:stream", {"message": NEW}),
        ("0.3", "/", rpc("message/send", OLD)),
        ("0.3", "/", rpc("message/stream", OLD)),
        ("0.3", "/v1/message:send", {"message": OLD_REST, "configuration": {"blocking": True}}),
        ("0.3", "/v1/message:stream", {"message": OLD_REST}),
    ],
)
async def test_whole_numbers_have_no_point_for_the_agent_or_the_caller(served, version, path, body):
    def mirror(turn):
        assert json.dumps(turn.data, sort_keys=True) == json.dumps([DATA], sort_keys=True)
        return Answer("Same.", data={"back": turn.data[0]})

    wire = Wire(served(mirror), headers={"A2A-Version": version})
    text = (await wire.http("POST", path, json=body)).text
    back, _ = json.JSONDecoder().raw_decode(text.rpartition('"back":')[2])
    assert json.dumps(back, sort_keys=True) == json.dumps(DATA, sort_keys=True)


@pytest.mark.parametrize(
    ("version", "method", "sent"),
    [
        ("1.0", "SendMessage", NEW),
        ("1.0", "SendStreamingMessage", NEW),
        ("", "message/send", OLD),
        ("", "message/stream", OLD),
    ],
)
async def test_unknown_keys_in_the_envelope_are_ignored(served, version, method, sent):
    """LiteLLM puts `stream` there."""
    wire = Wire(served(lambda turn: "Three lamps."), headers={"A2A-Version": version})
    reply = await wire.http("POST", json=rpc(method, sent, stream=True, metadata={"a": 1}))
    assert "Three lamps." in reply.text


async def test_a_silent_stream_is_kept_open_by_pings(served, clerk, monkeypatch):
    monkeypatch.setattr("any2a.server.bindings.outbox.TICK_SECONDS", 0.01)
    monkeypatch.setattr("any2a.server.bindings.replies.PING_SECONDS", 0.02)
    async with (
        Wire(served(clerk.clerk)).client() as client,
        client.stream("POST", "/message:stream", json={"message": message("hold")}) as response,
    ):
        async for last in response.aiter_lines():
            if last == ": ping":
                clerk.release()
            elif "COMPLETED" in last:
                break
    assert "COMPLETED" in last
