"""Bodies that are too large, too many, too slow or too costly to parse."""

import asyncio
import json

import pytest

from any2a import Limits
from any2a.server.bindings.body import Uploads
from tests.server.bindings.sockets import posting, status_of
from tests.support import RpcError, Wire, answer, eventually, message

JSON = {"Content-Type": "application/json"}


def nested(depth):
    data = 1
    for _ in range(depth):
        data = {"k": data}
    return data


@pytest.mark.parametrize(
    "rest",
    [b"Content-Length: 40000000\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n"],
    ids=["declared", "chunked"],
)
async def test_a_large_body_is_refused_before_it_ends(served, clerk, rest):
    server = served(clerk.clerk)
    reader, writer = await asyncio.open_connection("127.0.0.1", server.url.rpartition(":")[2])
    writer.write(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" + rest)
    if b"chunked" in rest:
        writer.write((b"100000\r\n" + b" " * 2**20 + b"\r\n") * 33)
    assert b" 413 " in await reader.readline()
    assert b"Limits.body_bytes" in await reader.readuntil(b"}}")
    writer.transport.abort()
    assert answer(await Wire(server).send("a")) == "a"


@pytest.mark.parametrize(
    ("part", "limit"),
    [
        ({"data": [1] * 100_001}, "data_values"),
        ({"data": [[]] * 300_000}, "data_values"),
        ({"text": "hi", "metadata": {"k": [1] * 300_000}}, "data_values"),
        *(({"data": nested(depth)}, "data_depth") for depth in (25, 33, 40, 400)),
    ],
)
async def test_data_past_a_limit_is_refused_by_its_name(served, part, limit):
    with pytest.raises(RpcError, match=f"Limits.{limit}"):
        await Wire(served(lambda text: text)).send(part)


@pytest.mark.parametrize("item", [nested(3), [[[1]]]], ids=["objects", "lists"])
async def test_values_without_commas_are_counted_before_they_are_parsed(served, item):
    wire = Wire(served(lambda text: text, limits=Limits(data_values=100)))
    with pytest.raises(RpcError, match=r"Limits\.data_values") as error:
        await wire.send({"data": [item] * 3000})
    assert error.value.status == 413


@pytest.mark.parametrize("item", ["[]", "{ \n}", '[""]', '{"[": {}}'])
async def test_the_early_count_refuses_nothing_within_the_limit(served, item):
    wire = Wire(served(lambda text: "ok", limits=Limits(data_values=12_000)))
    items = ",".join([item] * (12_000 // (1 + len(json.loads(item)))))
    file = {"raw": "aGk=", "filename": "a", "mediaType": "text/plain", "metadata": {}}
    sent = {"message": message({"data": "X"}, *[file] * 999), "configuration": {"historyLength": 0}}
    body = json.dumps(sent).replace('"X"', f"[{items}]")
    reply = await wire.http("POST", "/message:send", content=body, headers=JSON)
    assert answer(reply.json()["task"]) == "ok"


@pytest.mark.parametrize(
    "data", [[1] * 100_000, nested(24), '[{,"\\' * 200_000], ids=["many", "deep", "text"]
)
async def test_data_at_the_limits_gets_through(served, data):
    wire = Wire(served(lambda turn: str(turn.data == (data,))))
    assert answer(await wire.send({"data": data}, configuration={"historyLength": 0})) == "True"


async def test_data_at_the_highest_depth_that_can_be_set_is_stored_and_listed(served):
    wire = Wire(served(lambda turn: turn.data[0], limits=Limits(data_depth=28)))
    task = await wire.send({"data": nested(28)})
    listed = await wire.call("ListTasks", contextId=task["contextId"], includeArtifacts=True)
    assert listed["tasks"][0]["artifacts"][0]["parts"][1]["data"] == nested(28)


@pytest.mark.parametrize("number", ["1e999", "NaN", "-Infinity"])
async def test_a_number_that_cannot_be_sent_back_is_not_stored(wire, number):
    body = json.dumps({"message": message({"data": {"n": 12345}}, contextId="c")})
    reply = await wire.http(
        "POST", "/message:send", content=body.replace(": 12345", f": {number}"), headers=JSON
    )
    assert reply.status_code == 400
    assert (await wire.call("ListTasks", contextId="c"))["tasks"] == []


def upload(size):
    return json.dumps({"message": message("x" * size)}).encode()


async def test_a_body_counts_from_its_first_bytes_until_its_sender_leaves(served, monkeypatch):
    sizes, hold = [0], Uploads.hold
    monkeypatch.setattr(Uploads, "hold", lambda *given: (sizes.append(given[1]), hold(*given))[1])
    wire = Wire(served(lambda text: "ok", limits=Limits(pending_bytes=1_000_000)))
    large = upload(900_000)

    async def second_gets(status):
        reply = await wire.http("POST", "/message:send", content=upload(400_000), headers=JSON)
        return reply.status_code == status and reply.text

    async with posting(wire.url, "/message:send", large, leave_out=1):
        await eventually(lambda: sizes[-1] > 700_000)  # Or the second could take its room.
        assert "Limits.pending_bytes" in await second_gets(503)
        assert answer(await wire.send("small")) == "ok"
    await eventually(lambda: second_gets(200))


async def test_a_body_that_stops_coming_is_given_up(served, monkeypatch):
    monkeypatch.setattr("any2a.server.bindings.body.SILENCE_SECONDS", 0.05)
    server = served(lambda text: "ok")
    async with posting(server.url, "/message:send", upload(10), leave_out=1) as reader:
        assert await status_of(reader) == 408
        assert b"too slowly" in await reader.read()
