"""What a released version stored opens, whole."""

import pytest

from any2a import Approval
from any2a.adapter.relay import Link
from any2a.store.schema import VERSION
from tests.stored.samples import FOLDER, FRAMEWORKS, restore, shop
from tests.support import answer, said, state


@pytest.mark.parametrize(
    ("version", "framework"), [(n, name) for n in range(1, VERSION + 1) for name in FRAMEWORKS[n]]
)
async def test_a_stored_conversation_goes_on(framework, version, sql_store):
    restore(FOLDER / f"v{version}.{sql_store.partition(':')[0]}.sql", sql_store)
    orders = []
    with shop(framework, sql_store, ["Ordered."], orders) as (wire, model):
        waiting, first = (await wire.call("ListTasks", includeArtifacts=True))["tasks"]
        assert (state(first), answer(first)) == ("completed", "Noted.")
        assert await wire.send("again", contextId="visit", messageId="first") == first
        assert 'place_order({"item": "chair"})' in said(waiting)

        hook = {"taskId": waiting["id"], "id": "hook"}
        assert (await wire.call("GetTaskPushNotificationConfig", **hook))["token"] == "t0ken"
        await wire.call("DeleteTaskPushNotificationConfig", **hook)

        assert answer(await wire.send("yes", after=waiting)) == "Ordered."
    assert orders == ["chair"]
    for remembered in ("My colour is teal.", "fourteen left", "Noted.", "ordered"):
        assert remembered in model.requests[-1].transcript


def test_a_stored_link_to_a_remote_task_is_read():
    stored = (
        '{"url": "https://orders.example.com", "context_id": "c", "task_id": "t", '
        '"approvals": [{"tool": "place_order", "arguments": {"count": 2}, "id": "a"}]}'
    )
    assert Link.decode(stored) == Link(
        url="https://orders.example.com",
        context_id="c",
        task_id="t",
        approvals=(Approval("place_order", {"count": 2}, id="a"),),
    )
