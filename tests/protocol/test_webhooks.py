"""Push notifications: setting them up, what they hold, and how they are delivered."""

import logging
import threading
import time
from itertools import pairwise

import httpx
import pytest

from any2a.server.webhooks import delivery as webhooks
from tests.protocol.bindings import BINDINGS, JsonRpc
from tests.protocol.rigs import Receiver, desk, fails, site_of
from tests.support import RpcError, Wire, eventually, message, state, text_of

SECRETS = {"token": "hush-token", "authentication": {"scheme": "Basic", "credentials": "hush-pass"}}
CREATE, GET, LIST, DELETE = (
    "CreateTaskPushNotificationConfig",
    "GetTaskPushNotificationConfig",
    "ListTaskPushNotificationConfigs",
    "DeleteTaskPushNotificationConfig",
)


def pushing_to(receiver, **fields):
    return {"taskPushNotificationConfig": {"url": receiver.url, **fields}}


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(webhooks, "FIRST_WAIT_SECONDS", 0.001)


@pytest.fixture
def gate():
    gate = threading.Event()
    yield gate
    gate.set()


async def test_a_webhook_is_created_read_replaced_and_deleted(client, receiver):
    task = {"taskId": (await client.send("order"))["id"]}

    made = await client.call(CREATE, **task, url=receiver.url, **SECRETS)
    await client.call(CREATE, **task, id="mine", url=f"{receiver.url}/old")
    mine = await client.call(CREATE, **task, id="mine", url=f"{receiver.url}/new")

    assert made == {**task, "id": made["id"], "url": receiver.url, **SECRETS}
    assert await client.call(GET, **task, id=made["id"]) == made
    assert (await client.call(LIST, **task))["configs"] == [made, mine]
    for _ in range(2):
        await client.call(DELETE, **task, id="mine")
    assert (await client.call(LIST, **task))["configs"] == [made]
    with fails(client, "TASK_NOT_FOUND"):
        await client.call(GET, **task, id="mine")


async def test_states_and_the_answer_arrive_in_order_with_the_credentials(client, receiver):
    task = await client.send("order", configuration=pushing_to(receiver, **SECRETS))
    await client.send("yes", taskId=task["id"])

    await receiver.hears("completed")

    assert receiver.news == ["working", "input-required", "working", "answer", "completed"]
    assert text_of(receiver.posts[3].body["artifactUpdate"]["artifact"]) == "Ordered."
    for post in receiver.posts:
        (update,) = post.body.values()
        assert update["taskId"] == task["id"]
        assert post.headers["content-type"] == "application/a2a+json"
        assert post.headers["x-a2a-notification-token"] == "hush-token"
        assert post.headers["authorization"] == "Basic hush-pass"


async def test_the_callers_own_credentials_are_not_passed_on(rpc, receiver):
    await rpc.send("a", configuration=pushing_to(receiver))
    await receiver.hears("completed")

    assert not {"authorization", "x-a2a-notification-token"} & set(receiver.posts[0].headers)


async def test_tokens_are_not_sent_one_by_one(rpc, receiver):
    options = pushing_to(receiver)
    await rpc.call("SendStreamingMessage", message=message("count"), configuration=options)

    await receiver.hears("completed")

    assert receiver.news == ["working", "answer", "completed"]
    whole = text_of(receiver.posts[1].body["artifactUpdate"]["artifact"])
    assert whole.split() == [str(number) for number in range(500)]


@pytest.mark.parametrize(
    ("text", "ending"), [("fail", "failed"), ("reject", "rejected"), ("sign in", "auth-required")]
)
async def test_every_ending_is_sent(rpc, receiver, text, ending):
    await rpc.send(text, configuration=pushing_to(receiver))

    await receiver.hears(ending)

    assert receiver.news == ["working", ending]


@pytest.mark.parametrize("running", [True, False], ids=["running", "waiting"])
async def test_a_cancel_is_sent_once(receiver, hold, running):
    with site_of(webhooks=["127.0.0.1"]) as site:
        client, options = JsonRpc(site), {**pushing_to(receiver), "returnImmediately": running}
        task = await client.send(hold.text if running else "order", configuration=options)
        await client.call("CancelTask", id=task["id"])
        await receiver.hears("canceled")

    assert receiver.news.count("canceled") == 1


async def test_a_task_that_a_newer_message_replaces_says_so(rpc, receiver):
    task = await rpc.send("order", configuration=pushing_to(receiver))

    await rpc.send("Something else, please", contextId=task["contextId"])

    await receiver.hears("canceled")


async def test_a_shutdown_sends_the_failure_that_it_causes(receiver, hold):
    with site_of(webhooks=["127.0.0.1"]) as site:
        await JsonRpc(site).send(
            hold.text, configuration={**pushing_to(receiver), "returnImmediately": True}
        )

    assert receiver.news == ["working", "failed"]


async def test_a_webhook_that_comes_too_late_still_gets_the_ending(rpc, receiver):
    task = await rpc.send("a")

    await rpc.call(CREATE, taskId=task["id"], url=receiver.url)

    await receiver.hears("completed")
    assert receiver.news == ["answer", "completed"]


async def test_a_late_webhook_does_not_repeat_the_ending_to_the_others(served, store, receiver):
    server = served(desk, store=store, webhooks=["127.0.0.1"])
    task = await Wire(server).send("a", configuration=pushing_to(receiver))
    await receiver.hears("completed")

    with Receiver() as late:
        for count in (2, 4):
            await Wire(server).call(CREATE, taskId=task["id"], url=late.url)
            await eventually(lambda count=count: len(late.posts) >= count)
        server.stop()

    assert receiver.news.count("completed") == 1
    assert late.news == ["answer", "completed"] * 2


@pytest.fixture
def replicas(served, sql_store):
    return [served(desk, store=sql_store, webhooks=["127.0.0.1"]) for _ in range(2)]


@pytest.mark.parametrize("status", [204, 503])
@pytest.mark.parametrize("held", ["working", "input-required"])
async def test_a_request_that_another_replica_overtakes_is_followed_by_the_true_state(
    replicas, receiver, gate, quick_retries, held, status
):
    first, second = replicas
    handled = []

    def reply(post):
        late = post is next((p for p in receiver.posts if p.news == held), None) and gate.wait()
        handled.append(post.news)
        return status if late else 204

    receiver.reply = reply
    task = await Wire(first).send("order", configuration=pushing_to(receiver))
    await eventually(lambda: held in receiver.news)
    await Wire(second).send("yes", taskId=task["id"])
    await eventually(lambda: "completed" in handled)

    gate.set()
    first.stop()

    assert handled[handled.index("completed") :] == ["completed", held, "answer", "completed"]


async def test_a_stuck_address_leaves_sockets_for_others_on_its_host(receiver, gate, monkeypatch):
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 600)
    receiver.socket.listen(100)
    receiver.reply = lambda post: ("stuck" not in post.path or gate.wait()) and 204
    with site_of(webhooks=["127.0.0.1"]) as site:
        client = JsonRpc(site)
        for _ in range(3):
            task = await client.send("reject")
            for number in range(10):
                await client.call(CREATE, taskId=task["id"], url=f"{receiver.url}/stuck?{number}")
        await eventually(lambda: len(receiver.posts) >= 20)

        await client.send("a", configuration=pushing_to(receiver))

        await receiver.hears("completed")
        assert receiver.news.count("rejected") == 20
        gate.set()


async def test_a_stuck_receiver_holds_up_neither_the_caller_nor_others(rpc, receiver, gate):
    receiver.reply = lambda post: gate.wait() and 204
    task = await rpc.send("order", configuration=pushing_to(receiver))
    with Receiver() as other:
        await rpc.call(CREATE, taskId=task["id"], url=other.url)

        assert state(await rpc.send("yes", taskId=task["id"])) == "completed"
        await other.hears("completed")
    assert receiver.news == ["working"]

    gate.set()
    await receiver.hears("completed")
    assert receiver.news == ["working", "input-required", "working", "answer", "completed"]


async def test_a_receiver_that_never_answers_is_timed_out(
    rpc, receiver, gate, quick_retries, monkeypatch
):
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 0.5)
    receiver.reply = lambda post: gate.wait() if post is receiver.posts[0] else 204
    task = await rpc.send("a")

    await rpc.call(CREATE, taskId=task["id"], url=receiver.url)

    await receiver.hears("completed")
    assert receiver.news[:2] == ["answer", "answer"]


@pytest.mark.parametrize("status", [408, 429, 500, 503, None], ids=lambda s: str(s or "hangs up"))
async def test_a_passing_fault_is_retried_and_nothing_is_repeated(
    rpc, receiver, quick_retries, status
):
    receiver.reply = lambda post: status if receiver.news.count("completed") in (1, 2) else 204

    await rpc.send("a", configuration=pushing_to(receiver))

    await eventually(lambda: receiver.news.count("completed") == 3)
    assert receiver.news == ["working", "answer", *["completed"] * 3]


async def test_waits_double_and_then_the_agent_gives_up(rpc, receiver, monkeypatch, caplog):
    monkeypatch.setattr(webhooks, "FIRST_WAIT_SECONDS", 0.004)
    times = []
    receiver.reply = lambda post: times.append(time.monotonic()) or 503
    task = await rpc.send("reject")

    await rpc.call(CREATE, taskId=task["id"], id="down", url=receiver.url)

    await eventually(lambda: "could not reach webhook 'down': HTTP 503" in caplog.text)
    assert receiver.news == ["rejected"] * 8
    for attempt, (before, after) in enumerate(pairwise(times)):
        assert after - before >= 0.004 * 2**attempt


async def test_an_old_state_is_not_retried_once_there_is_a_newer_one(
    rpc, receiver, gate, quick_retries
):
    receiver.reply = lambda post: gate.wait() and (503 if post.news == "working" else 204)
    await rpc.send("a", configuration=pushing_to(receiver))

    gate.set()

    await receiver.hears("completed")
    assert receiver.news == ["working", "answer", "completed"]


@pytest.mark.parametrize(("status", "tries"), [(400, 1), (413, 1), (500, 8)])
async def test_the_final_state_is_sent_though_the_answer_was_refused(
    rpc, receiver, quick_retries, status, tries
):
    receiver.reply = lambda post: status if post.news == "answer" else 204

    await rpc.send("a", configuration=pushing_to(receiver))

    await receiver.hears("completed")
    assert receiver.news == ["working", *["answer"] * tries, "completed"]


@pytest.mark.parametrize("during", ["working", "answer"])
async def test_nothing_is_sent_after_deletion(receiver, gate, during):
    receiver.reply = lambda post: (post.news != during or gate.wait()) and 204
    with site_of(webhooks=["127.0.0.1"]) as site:
        client = JsonRpc(site)
        task = await client.send("a", configuration=pushing_to(receiver, id="mine"))
        await receiver.hears(during)

        await client.call(DELETE, taskId=task["id"], id="mine")
        gate.set()

    # Stopping the server waits for what it still has to send.
    assert receiver.news[-1] == during


async def test_a_0_3_webhook_gets_whole_tasks_in_0_3_form(rpc, receiver):
    del rpc.headers["a2a-version"]
    sent = {"kind": "message", "messageId": "m", "role": "user"}
    hook = {"url": receiver.url, "token": "t"}
    hook["authentication"] = {"schemes": ["Bearer"], "credentials": "c"}

    task = await rpc.call(
        "message/send",
        message={**sent, "parts": [{"kind": "text", "text": "a"}]},
        configuration={"pushNotificationConfig": hook},
    )

    await eventually(lambda: len(receiver.posts) == 2)
    working, completed = receiver.posts
    assert (working.body["kind"], working.body["status"]["state"]) == ("task", "working")
    assert completed.body == task
    assert completed.headers["content-type"] == "application/json"
    assert completed.headers["x-a2a-notification-token"] == "t"
    assert completed.headers["authorization"] == "Bearer c"


async def test_a_0_3_webhook_needs_no_id(rpc, receiver):
    task_id = (await rpc.send("order"))["id"]
    del rpc.headers["a2a-version"]

    for url in (f"{receiver.url}/old", receiver.url):
        config = {"taskId": task_id, "pushNotificationConfig": {"url": url}}
        made = await rpc.call("tasks/pushNotificationConfig/set", **config)

    assert await rpc.call("tasks/pushNotificationConfig/get", id=task_id) == made
    assert await rpc.call("tasks/pushNotificationConfig/list", id=task_id) == [made]


@pytest.mark.parametrize(
    "fields",
    [
        {"token": "a\r\nX-Other: b"},
        {"token": "é"},
        {"token": "t" * 20_000},
        {"authentication": {"scheme": "Bearer\n", "credentials": "c"}},
    ],
    ids=["line break", "not ASCII", "too long", "scheme"],
)
async def test_credentials_that_fit_no_header_are_refused(rpc, receiver, fields):
    with fails(rpc, "INVALID_PARAMS"):
        await rpc.send("a", configuration=pushing_to(receiver, **fields))


async def test_a_task_has_at_most_ten_webhooks(rpc, receiver):
    hook = {"taskId": (await rpc.send("order"))["id"], "url": receiver.url}
    for _ in range(10):
        await rpc.call(CREATE, **hook)

    with fails(rpc, "INVALID_PARAMS", match="10 webhooks"):
        await rpc.call(CREATE, **hook)


@pytest.fixture
def whole_log(caplog):
    """Gives all that the server's threads have logged, down to DEBUG."""
    caplog.set_level(logging.DEBUG)
    here = threading.get_ident()
    return lambda: "\n".join(caplog.handler.format(r) for r in caplog.records if r.thread != here)


async def test_credentials_stay_out_of_the_log(receiver, quick_retries, whole_log, tmp_path):
    receiver.url += "?key=hush-query"
    receiver.reply = lambda post: 500 if len(receiver.posts) % 2 else 403
    with site_of(webhooks=["127.0.0.1"], store=f"sqlite:///{tmp_path}/a.db") as site:
        for binding in BINDINGS:
            client, options = binding(site), pushing_to(receiver, **SECRETS)
            first, *_ = await client.call(
                "SendStreamingMessage", message=message("a"), configuration=options
            )
            await client.call(LIST, taskId=first["task"]["id"])
            with pytest.raises(RpcError):
                await client.send("a", configuration=pushing_to(receiver, token="hush-token\n"))

    assert "could not reach webhook" in whole_log()
    assert "hush-" not in whole_log()


@pytest.mark.parametrize(
    ("version", "path", "body"),
    [
        ("1.0", "/", {"method": CREATE, "params": {"authentication": ["hush-pass"]}}),
        ("1.0", "/", {"method": CREATE, "params": {"token": ["hush-token"]}}),
        ("1.0", "/", {"method": CREATE, "params": {}, "token": "hush-token"}),
        ("1.0", "/tasks/a/pushNotificationConfigs", {"authentication": ["hush-pass"]}),
        (
            "0.3",
            "/",
            {
                "method": "tasks/pushNotificationConfig/set",
                "params": {"taskId": "a", "pushNotificationConfig": {"token": "hush-token"}},
            },
        ),
    ],
)
def test_credentials_in_a_malformed_request_stay_out_of_the_log(
    site, token, whole_log, version, path, body
):
    headers = {"A2A-Version": version, "Authorization": f"Bearer {token}"}

    reply = httpx.post(site.url + path, json={"jsonrpc": "2.0", "id": 1, **body}, headers=headers)

    assert "error" in reply.json()
    assert "hush-" not in whole_log()
