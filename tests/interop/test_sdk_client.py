"""a2a-sdk 1.x's client, against every adapter."""

import httpx
import pytest
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.types import GetTaskRequest, SendMessageRequest
from a2a.utils.signing import InvalidSignaturesError, create_signature_verifier
from google.protobuf.json_format import MessageToDict, ParseDict

from any2a import RemoteAgent, RemoteAgentError
from any2a.auth import Tokens
from any2a.testing import Fail
from tests.interop.shop import ANSWER
from tests.protocol.bindings import channel_to
from tests.protocol.keys import key_pair
from tests.protocol.rigs import desk, site_of
from tests.support import answer, free_port, message, said, state, text_of


@pytest.fixture(scope="module")
def site(agent):
    with site_of(agent) as site:
        yield site


@pytest.fixture(params=["JSONRPC", "HTTP+JSON", "GRPC"])
def binding(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["blocking", "streamed"])
def streaming(request):
    return request.param


@pytest.fixture
async def client(site, binding, streaming):
    async with httpx.AsyncClient(timeout=60, verify=False) as http:
        config = ClientConfig(
            streaming=streaming,
            supported_protocol_bindings=[binding],
            httpx_client=http,
            grpc_channel_factory=channel_to,
        )
        async with await create_client(site.url, client_config=config) as client:
            yield client


async def send(client, text, after=None):
    """The events of one turn, and the task as it then is."""
    request = ParseDict({"message": message(text, after=after)}, SendMessageRequest())
    events = [MessageToDict(event) async for event in client.send_message(request)]
    task = await client.get_task(GetTaskRequest(id=events[0]["task"]["id"]))
    return events, MessageToDict(task)


async def test_an_answer(client, streaming, shop):
    shop.will_answer()

    events, task = await send(client, "Any lamps?")

    assert (state(task), answer(task)) == ("completed", ANSWER)
    if streaming:
        updates = [event["artifactUpdate"] for event in events if "artifactUpdate" in event]
        *pieces, whole = (text_of(update["artifact"]) for update in updates)
        assert "".join(pieces) == whole == ANSWER
        assert events[-1]["statusUpdate"]["status"] == task["status"]
    else:
        assert events == [{"task": task}]


async def test_an_approval(client, shop):
    shop.will_order()

    _, waiting = await send(client, "Order a lamp.")
    assert (state(waiting), shop.orders) == ("input-required", [])
    assert "place_order" in said(waiting)

    _, task = await send(client, "yes", after=waiting)
    assert (answer(task), shop.orders) == ("That is settled.", ["LAMP"])


async def test_a_follow_up_and_a_failure(client, shop):
    shop.model.play(["Hello, Ann.", "Ann.", Fail(400)])

    _, first = await send(client, "I am Ann.")
    _, second = await send(client, "Who am I?", after=first)
    assert answer(second) == "Ann."
    assert shop.model.requests[-1].texts("user") == ["I am Ann.", "Who am I?"]

    events, failed = await send(client, "Any lamps?", after=second)
    [last] = events[-1].values()
    assert (state(last), state(failed), answer(failed)) == ("failed", "failed", "")


@pytest.mark.parametrize("algorithm", ["ES256", "EdDSA", "RS256"])
async def test_a_signed_card_is_checked_by_a2a_sdk_and_by_remote_agent(served, algorithm):
    (private, public), (_, another) = key_pair(algorithm), key_pair(algorithm)
    port, auth = free_port(), Tokens({"t": "ann"})
    url = served(
        desk, port=port, url=f"http://127.0.0.1:{port}", signing_key=private, auth=auth
    ).url

    async def resolve(key):
        verify = create_signature_verifier(lambda key_id, key_url: key, [algorithm])
        async with httpx.AsyncClient() as http:
            return await A2ACardResolver(http, url).get_agent_card(signature_verifier=verify)

    assert (await resolve(public)).name == "desk"
    with pytest.raises(InvalidSignaturesError):
        await resolve(another)

    async with RemoteAgent(url, token="t", verify_key=public) as remote:
        assert (await remote.ask("who")).text == "ann"
    async with RemoteAgent(url, token="t", verify_key=another) as remote:
        with pytest.raises(RemoteAgentError, match="not signed with verify_key"):
            await remote.ask("who")
