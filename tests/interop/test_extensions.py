"""A2UI and x402, spoken with `Data` and metadata alone, against peers that are not any2a."""

import pytest
from a2a.types import AgentExtension

from any2a import Answer, Data, Paused, Question, RemoteAgent, State, Turn
from tests.client import rigs
from tests.client.rigs import Site, card_for, scripted
from tests.support import RpcError, Wire, answer, message, state

A2UI = "https://a2ui.org/a2a-extension/a2ui/v0.8"
A2UI_TYPE = {"mimeType": "application/json+a2ui"}
BUTTON = {"Button": {"child": "label", "action": {"name": "order"}}}
SURFACE = [
    {"surfaceUpdate": {"surfaceId": "s", "components": [{"id": "buy", "component": BUTTON}]}},
    {"beginRendering": {"surfaceId": "s", "root": "buy"}},
]
CLICK = {"userAction": {"name": "order", "surfaceId": "s", "context": {"count": 3}}}

X402 = "https://github.com/google-agentic-commerce/a2a-x402/blob/main/spec/v0.2"
PRICE = {
    "x402.payment.status": "payment-required",
    "x402.payment.required": {"x402Version": 1, "accepts": [{"maxAmountRequired": "4800"}]},
}
PAYMENT = {
    "x402.payment.status": "payment-submitted",
    "x402.payment.payload": {"x402Version": 1, "payload": {"signature": "0x1"}},
}
RECEIPT = {"x402.payment.status": "payment-completed", "x402.payment.receipts": [{"success": True}]}


def declaring(uri, *, required=False):
    return lambda card: card.capabilities.extensions.append(
        AgentExtension(uri=uri, required=required)
    )


def as_a2ui(value):
    return Data(value, media_type=A2UI_TYPE["mimeType"], metadata=A2UI_TYPE)


@pytest.fixture
def site():
    yield (site := Site())
    site.close()


async def test_a_renderer_gets_a_surface_and_sends_a_click(served):
    def shop(turn: Turn):
        if turn.data:
            return f"Ordered {turn.data[0]['userAction']['context']['count']!r}."
        return Answer("Here is the form.", data=[as_a2ui(each) for each in SURFACE])

    server = served(shop, card=declaring(A2UI))
    wire = Wire(server, headers={"A2A-Version": "0.3", "X-A2A-Extensions": f"{A2UI}, urn:other"})

    async def send(part):
        params = {"message": message(part, role="user")}
        body = {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": params}
        response = await wire.http("POST", json=body)
        assert response.headers["X-A2A-Extensions"] == A2UI
        return response.json()["result"]

    parts = (await send({"kind": "text", "text": "Lamps?"}))["artifacts"][0]["parts"]
    assert [part["data"] for part in parts if part.get("metadata") == A2UI_TYPE] == SURFACE
    assert (
        answer(await send({"kind": "data", "data": CLICK, "metadata": A2UI_TYPE})) == "Ordered 3."
    )


async def test_a_caller_gets_a_surface_and_sends_a_click(site):
    parts = [{"kind": "data", "data": each, "metadata": A2UI_TYPE} for each in SURFACE]
    surface = {"kind": "message", "role": "agent", "messageId": "m", "parts": parts}
    site.serve(scripted(card_for(site.url, streaming=False, version="0.3"), surface))

    async with RemoteAgent(site.url) as shop:
        reply = await shop.ask("Lamps?", extensions=[A2UI])
        await shop.ask(data=as_a2ui(CLICK), after=reply, extensions=[A2UI])

    assert list(reply.data_parts) == [as_a2ui(each) for each in SURFACE]
    click = site.seen[-1]
    assert click.headers["X-A2A-Extensions"] == A2UI
    [part] = click.body["params"]["message"]["parts"]
    assert part == {"kind": "data", "data": CLICK, "metadata": A2UI_TYPE}


def merchant(turn: Turn):
    if turn.metadata.get("x402.payment.payload") == PAYMENT["x402.payment.payload"]:
        return Answer("Your lamp.", metadata=RECEIPT)
    return Paused([Question("Payment is required.")], metadata=PRICE)


async def test_a_wallet_is_told_the_price_pays_and_gets_a_receipt(served):
    server = served(merchant, card=declaring(X402, required=True))
    wallet = Wire(server, headers={"A2A-Extensions": X402})

    priced = await wallet.send("A lamp.")
    paid = await wallet.send("Here is the payment.", after=priced, metadata=PAYMENT)

    assert (state(priced), priced["status"]["message"]["metadata"]) == ("input-required", PRICE)
    assert (answer(paid), paid["status"]["message"]["metadata"]) == ("Your lamp.", RECEIPT)
    with pytest.raises(RpcError, match="x402"):
        await Wire(server).send("A lamp.")


async def test_a_caller_is_told_the_price_pays_and_gets_a_receipt(site):
    priced = rigs.task("input_required", "Payment is required.")
    priced["status"]["message"]["metadata"] = PRICE
    paid = rigs.task("completed", "Paid.", artifacts=[rigs.artifact("a", "Your lamp.")])
    paid["status"]["message"]["metadata"] = RECEIPT
    replies = {"task": priced}, {"task": rigs.task("working")}, paid
    site.serve(scripted(card_for(site.url, streaming=False), *replies))

    async with RemoteAgent(site.url) as shop:
        price = await shop.ask("A lamp.", extensions=[X402])
        lamp = await shop.ask("Paying.", after=price, message_metadata=PAYMENT, extensions=[X402])

    assert (price.state, price.metadata) == (State.INPUT_REQUIRED, PRICE)
    assert (lamp.text, lamp.metadata) == ("Your lamp.", RECEIPT)
    assert (site.messages[-1]["metadata"], site.messages[-1]["taskId"]) == (PAYMENT, "t")
    assert site.methods[-1] == "GetTask"
    assert {each.headers["A2A-Extensions"] for each in site.seen if each.method} == {X402}
