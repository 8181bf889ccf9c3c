"""Past each limit: a refusal that names it, and a server that goes on."""

import pytest

from any2a import Limits
from any2a.auth import Tokens
from tests.support import RpcError, Wire, answer, message, said, state


async def test_an_id_that_is_too_long_is_refused(served, clerk):
    with pytest.raises(RpcError, match="at most 256 characters"):
        await Wire(served(clerk.clerk)).send("a", contextId="x" * 257)


async def test_a_turn_that_takes_too_long_is_stopped(served, clerk):
    wire = Wire(served(clerk.clerk, limits=Limits(turn_seconds=0.5)))
    task = await wire.send("hold")
    assert (state(task), "Limits.turn_seconds" in said(task)) == ("failed", True)
    assert clerk.notes() == ["holding hold", "stopped hold"]


async def test_turns_past_the_running_limit_queue_and_then_are_refused(served, clerk):
    wire = Wire(served(clerk.clerk, limits=Limits(running_turns=1, queued_turns=2)))
    _, dropped, kept = [await wire.start(text) for text in ("hold", "dropped", "kept")]
    with pytest.raises(RpcError, match=r"Limits\.queued_turns") as full:
        await wire.send("refused")
    assert (full.value.status, full.value.headers["Retry-After"]) == (503, "1")
    rest = await wire.http("POST", "/message:stream", json={"message": message("refused")})
    assert (rest.status_code, rest.json()["error"]["status"]) == (503, "UNAVAILABLE")

    await wire.cancel(dropped)
    clerk.release()
    await wire.settled(kept)
    assert clerk.notes() == ["holding hold", "heard 'kept'"]


async def test_one_conversation_cannot_fill_the_queue_for_everyone(served, clerk):
    wire = Wire(served(clerk.clerk))
    first = await wire.start("hold")
    for _ in range(100):
        await wire.start("more", after=first)
    with pytest.raises(RpcError, match="100 messages queued"):
        await wire.start("more", after=first)
    assert answer(await wire.send("a")) == "a"


async def test_the_messages_in_hand_are_bounded_in_bytes(served, clerk):
    wire = Wire(served(clerk.clerk, limits=Limits(pending_bytes=1000)))
    held = await wire.start("hold " + "x" * 600)
    with pytest.raises(RpcError, match=r"Limits\.pending_bytes"):
        await wire.send("x" * 600)
    clerk.release()
    await wire.settled(held)
    assert state(await wire.send("x" * 600)) == "completed"


@pytest.mark.parametrize(
    ("media_type", "modes", "problem"),
    [
        ("text/plain" + ";" * 300, [], "at most 256"),
        ("", ["*" * 300], "at most 256"),
        ("", ["text/plain"] * 101, "can list 100"),
    ],
)
async def test_media_types_that_are_slow_to_read_are_refused(served, media_type, modes, problem):
    part, configuration = {"raw": "aGk=", "mediaType": media_type}, {"acceptedOutputModes": modes}
    with pytest.raises(RpcError, match=problem):
        await Wire(served(lambda text: text)).send(part, configuration=configuration)


async def test_a_page_of_large_tasks_ends_early_and_loses_none(served):
    wire = Wire(served(lambda text: "ok"))
    ids = [(await wire.send("x" * 400_000, contextId="c"))["id"] for _ in range(3)]
    first = await wire.call("ListTasks", contextId="c")
    rest = await wire.call("ListTasks", contextId="c", pageToken=first["nextPageToken"])
    assert [[task["id"] for task in page["tasks"]] for page in (first, rest)] == [
        ids[:0:-1],
        ids[:1],
    ]


async def test_webhooks_that_pile_up_hold_back_new_ones(served, clerk, hook, monkeypatch):
    monkeypatch.setattr("any2a.server.webhooks.delivery.MOST_OWED", 1)
    wire, hook.up = Wire(served(clerk.clerk, webhooks=["127.0.0.1"])), False
    await wire.send("a", configuration=hook.configuration)
    with pytest.raises(RpcError, match="webhooks are still to be sent"):
        await wire.send("b", configuration=hook.configuration)
    hook.up = True
    assert answer(await wire.send("c")) == "c"


async def test_each_caller_has_a_rate_of_its_own(served, clerk):
    auth, limits = Tokens({"a": "alice", "b": "bob"}), Limits(requests_per_minute=2)
    server = served(clerk.clerk, auth=auth, limits=limits)
    for _ in range(2):
        await Wire(server, "a").send("hi")
    with pytest.raises(RpcError, match=r"Limits\.requests_per_minute") as error:
        await Wire(server, "a").send("hi")
    assert error.value.status == 429
    assert 0 < int(error.value.headers["Retry-After"]) <= 30
    assert state(await Wire(server, "b").send("hi")) == "completed"


@pytest.mark.parametrize(
    "wrong", [{"tasks": 0}, {"turn_seconds": -1}, {"body_bytes": "1 MB"}, {"data_depth": 40}]
)
def test_a_limit_that_makes_no_sense_is_refused(wrong):
    with pytest.raises(ValueError, match=f"Limits.{next(iter(wrong))}"):
        Limits(**wrong)
