"""gRPC is a second door to the same agent, with the same locks."""

import socket

import grpc
import pytest
from a2a.compat.v0_3 import a2a_v0_3_pb2 as old
from a2a.compat.v0_3.a2a_v0_3_pb2_grpc import A2AServiceStub

from any2a import Limits, serve, to_a2a
from any2a.auth import ApiKeys, Tokens
from tests.protocol.bindings import Grpc, JsonRpc, channel_to
from tests.protocol.rigs import desk, fails, site_of
from tests.support import answer


async def send_in_0_3(site, *metadata):
    sent = old.Message(message_id="m", role=old.ROLE_USER, content=[old.Part(text="who")])
    request = old.SendMessageRequest(request=sent, configuration={"blocking": True})
    async with channel_to(site.grpc) as channel:
        reply = await A2AServiceStub(channel).SendMessage(request, metadata=metadata)
    return reply.task.artifacts[0].parts[0].text


async def test_the_agent_knows_the_caller(client, token):
    assert answer(await client.send("who")) == token.replace("token", "caller")


async def test_the_0_3_service_is_behind_the_same_auth(site):
    assert await send_in_0_3(site, ("authorization", "Bearer token-1998")) == "caller-1998"

    with pytest.raises(grpc.aio.AioRpcError) as caught:
        await send_in_0_3(site)
    assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED


@pytest.mark.parametrize("method", ["SendMessage", "SendStreamingMessage"])
@pytest.mark.parametrize("part", [{}, {"file": {"file_with_bytes": b"a"}}], ids=["empty", "bytes"])
async def test_a_malformed_0_3_message_is_the_callers_fault(plain_site, method, part):
    sent = old.Message(message_id="m", role=old.ROLE_USER, content=[part])
    async with channel_to(plain_site.grpc) as channel:
        call = getattr(A2AServiceStub(channel), method)(old.SendMessageRequest(request=sent))

        assert await call.code() == grpc.StatusCode.INVALID_ARGUMENT


async def test_an_api_key_comes_as_metadata():
    with site_of(auth=ApiKeys({"k3y": "ann"})) as site:
        client = Grpc(site)
        client.headers["x-api-key"] = "k3y"

        assert answer(await client.send("who")) == "ann"


@pytest.mark.parametrize("token", [None, "a"], ids=["by address", "by caller"])
async def test_http_and_grpc_draw_on_one_rate_limit(token):
    auth = Tokens({token: "ann"}) if token else None
    with site_of(auth=auth, limits=Limits(requests_per_minute=1)) as site:
        await JsonRpc(site, token).send("a")

        client = Grpc(site, token)
        with fails(client, "TOO_MANY", match="requests_per_minute") as caught:
            await client.send("b")
        assert int(caught.value.headers["retry-after"]) > 0


@pytest.fixture(scope="module")
def small_site():
    limits = Limits(body_bytes=5000, data_values=10, data_depth=3)
    with site_of(limits=limits) as site:
        yield site


async def test_the_size_limits_hold_on_every_binding(binding, small_site):
    client = binding(small_site)

    with fails(client, "TOO_LARGE"):
        await client.send("a" * 5001)
    with fails(client, "INVALID_PARAMS", match="data_values"):
        await client.send(parts=[{"data": list(range(11))}])
    with fails(client, "INVALID_PARAMS", match="data_depth"):
        await client.send(parts=[{"data": [[[[1]]]]}])


async def test_a_full_agent_says_to_come_back(binding, hold):
    with site_of(limits=Limits(running_turns=1, queued_turns=0)) as site:
        client = binding(site)
        await client.start(hold.text)

        with fails(client, "UNAVAILABLE", match="running_turns"):
            await client.send("a")
        hold.release()


def test_a_port_in_use_stops_the_start(plain_site):
    with pytest.raises(OSError, match=f"Cannot serve gRPC on {plain_site.grpc}"):
        serve(desk, grpc_port=int(plain_site.grpc.rpartition(":")[2]))


def test_stopping_frees_the_port():
    with site_of() as site:
        address = ("127.0.0.1", int(site.grpc.rpartition(":")[2]))
        with pytest.raises(OSError, match="in use"):
            socket.create_server(address)

    socket.create_server(address).close()


@pytest.mark.parametrize("port", [0, -1, 65536])
def test_the_port_must_be_one_that_a_card_can_name(port):
    with pytest.raises(ValueError, match="grpc_port"):
        to_a2a(desk, grpc_port=port)
