"""Errors, capabilities and versions, with the specification's codes."""

import json

import httpx
import pytest

from tests.protocol.bindings import Grpc, JsonRpc, Rest
from tests.protocol.rigs import fails, site_of
from tests.support import answer, message

EXTENSION = "https://example.com/citations/v2"


def on_task(task_id):
    """Every operation that names a task."""
    hook = {"taskId": task_id, "id": "hook"}
    return {
        "SendMessage": {"message": message("yes", taskId=task_id)},
        "SendStreamingMessage": {"message": message("yes", taskId=task_id)},
        "GetTask": {"id": task_id},
        "CancelTask": {"id": task_id},
        "SubscribeToTask": {"id": task_id},
        "CreateTaskPushNotificationConfig": {**hook, "url": "http://127.0.0.1:0/"},
        "GetTaskPushNotificationConfig": hook,
        "ListTaskPushNotificationConfigs": {"taskId": task_id},
        "DeleteTaskPushNotificationConfig": hook,
    }


async def test_an_unknown_task_and_anothers_task_look_the_same(client, site):
    theirs = await JsonRpc(site, "token-1999").send("order")

    for operation in on_task(""):
        said = set()
        for task_id in ("unknown", theirs["id"]):
            with fails(client, "TASK_NOT_FOUND") as caught:
                await client.call(operation, **on_task(task_id)[operation])
            said.add(str(caught.value))
        assert len(said) == 1


@pytest.mark.parametrize("token", [None, "wrong"])
async def test_every_operation_needs_credentials(client):
    for operation, params in {**on_task("a"), "ListTasks": {}, "GetExtendedAgentCard": {}}.items():
        with fails(client, "UNAUTHENTICATED") as caught:
            await client.call(operation, **params)
        assert caught.value.headers["www-authenticate"].startswith("Bearer")


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"message": message("a", messageId="")},
        {"message": message("a", role="ROLE_UNSPECIFIED")},
        {"message": message(parts=[])},
        {"message": message(parts=[{}])},
        {"message": message("a", contextId="c" * 257)},
        {"message": message("a"), "configuration": {"historyLength": -1}},
    ],
    ids=["no message", "no id", "no role", "no parts", "empty part", "long context", "history"],
)
async def test_a_bad_message_is_refused_and_makes_no_task(client, params):
    for operation in ("SendMessage", "SendStreamingMessage"):
        with fails(client, "INVALID_PARAMS"):
            await client.call(operation, **params)

    assert not (await client.call("ListTasks")).get("tasks")


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("{", -32700),
        ("[]", -32600),
        ('{"jsonrpc": "1.0", "id": 1, "method": "GetTask"}', -32600),
        ('{"jsonrpc": "2.0", "id": 1}', -32600),
        ('{"jsonrpc": "2.0", "id": 1, "method": "Dance"}', -32601),
        ('{"jsonrpc": "2.0", "id": 1, "method": "GetTask"}', -32602),
        ('{"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": {"id": 5}}', -32602),
    ],
)
def test_json_rpcs_own_errors(plain_site, body, code):
    headers = {"Content-Type": "application/json", "A2A-Version": "1.0"}

    error = httpx.post(plain_site.url, content=body, headers=headers).json()["error"]

    assert error["code"] == code
    assert all("@type" in detail for detail in error.get("data", []))


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/message:send", "{"),
        ("/message:send", "[]"),
        ("/message:send", '{"message": 5}'),
        ("/message:stream", "{"),
        ("/tasks?pageSize=many", None),
        ("/tasks?statusTimestampAfter=today", None),
    ],
)
def test_a_malformed_rest_request_is_the_callers_fault(plain_site, path, body):
    headers = {"Content-Type": "application/a2a+json", "A2A-Version": "1.0"}

    response = httpx.request(
        "POST" if body else "GET", plain_site.url + path, content=body, headers=headers
    )

    assert (response.status_code, response.json()["error"]["status"]) == (400, "INVALID_ARGUMENT")


def sending_in_0_3(part):
    return {"message": {"messageId": "m", "role": "user", "parts": [part]}}


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("message/send", sending_in_0_3({"file": {"bytes": "a"}})),
        ("message/stream", sending_in_0_3({"file": {"bytes": "a"}})),
        ("message/send", sending_in_0_3({"data": {"a": 10**400}})),
        ("message/send", sending_in_0_3({"data": {}, "metadata": {"data_part_compat": True}})),
        ("tasks/get", {"id": "a", "historyLength": 2**40}),
        ("tasks/cancel", {"id": "a", "metadata": {"a": 10**400}}),
    ],
)
def test_a_malformed_0_3_call_is_the_callers_fault(plain_site, caplog, method, params):
    call = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}

    reply = json.loads(httpx.post(plain_site.url, json=call).text.removeprefix("data: "))

    assert (reply["id"], reply["error"]["code"]) == (7, -32602)
    assert "Traceback" not in caplog.text


@pytest.mark.parametrize(
    ("path", "part"),
    [
        ("/v1/message:send", {}),
        ("/v1/message:stream", {}),
        ("/v1/message:send", {"file": {"fileWithBytes": "//4="}}),
        (f"/v1/tasks/a?historyLength={2**40}", None),
    ],
)
def test_a_malformed_0_3_rest_request_is_the_callers_fault(plain_site, path, part):
    body = {"message": {"messageId": "m", "role": "ROLE_USER", "content": [part]}}

    response = httpx.request("GET" if part is None else "POST", plain_site.url + path, json=body)

    assert (response.status_code, response.json()["error"]["status"]) == (400, "INVALID_ARGUMENT")


@pytest.mark.parametrize("binding", [JsonRpc, Rest])
async def test_fields_from_a_later_version_are_ignored(client):
    task = await client.send("a", configuration={"patience": 3}, mood="fine")

    assert answer(task) == "You said: a"


async def test_webhooks_and_the_extended_card_are_off_by_default(binding, plain_site):
    client = binding(plain_site)
    task = await client.send("order")

    for operation, params in on_task(task["id"]).items():
        if "Push" in operation:
            with fails(client, "PUSH_NOTIFICATION_NOT_SUPPORTED"):
                await client.call(operation, **params)
    with fails(client, "PUSH_NOTIFICATION_NOT_SUPPORTED"):
        await client.send(
            "a", configuration={"taskPushNotificationConfig": {"url": plain_site.url}}
        )
    with fails(client, "UNSUPPORTED_OPERATION"):
        await client.call("GetExtendedAgentCard")


@pytest.fixture(scope="module")
def edited_site():
    def edit(card):
        card.capabilities.streaming = False
        card.capabilities.push_notifications = False
        card.capabilities.extended_agent_card = True
        card.capabilities.extensions.add(uri=EXTENSION, required=True)

    with site_of(card=edit, webhooks=["127.0.0.1"]) as site:
        yield site


async def test_the_server_keeps_to_an_edited_card(binding, edited_site):
    client = binding(edited_site)
    client.headers["a2a-extensions"] = f"https://example.com/unknown/v1, {EXTENSION}"
    task = await client.send("order")

    for operation in ("SendStreamingMessage", "SubscribeToTask"):
        with fails(client, "UNSUPPORTED_OPERATION"):
            await client.call(operation, **on_task(task["id"])[operation])
    with fails(client, "EXTENDED_AGENT_CARD_NOT_CONFIGURED"):
        await client.call("GetExtendedAgentCard")
    with fails(client, "PUSH_NOTIFICATION_NOT_SUPPORTED"):
        await client.call("ListTaskPushNotificationConfigs", taskId=task["id"])


@pytest.mark.parametrize("declared", ["", EXTENSION.replace("v2", "v1")])
async def test_a_required_extension_must_be_declared(binding, edited_site, declared):
    client = binding(edited_site)
    client.headers["a2a-extensions"] = declared

    with fails(client, "EXTENSION_SUPPORT_REQUIRED"):
        await client.send("a")


@pytest.mark.parametrize("version", ["0.3", "1.1", "2.0", "10.0", "latest"])
async def test_a_version_that_the_interface_does_not_speak_is_refused(client, version):
    client.headers["a2a-version"] = version

    for operation in ("SendMessage", "SendStreamingMessage"):
        with fails(client, "VERSION_NOT_SUPPORTED"):
            await client.call(operation, message=message("a"))


async def test_a_patch_number_does_not_count(client):
    client.headers["a2a-version"] = "1.0.7"

    assert answer(await client.send("a")) == "You said: a"


async def test_no_version_means_0_3_except_where_the_service_has_it_in_its_name(client):
    del client.headers["a2a-version"]

    if isinstance(client, Grpc):
        assert answer(await client.send("a")) == "You said: a"
    else:
        with fails(client, "VERSION_NOT_SUPPORTED"):
            await client.send("a")


def test_the_version_may_come_in_the_query(plain_site):
    response = httpx.post(
        f"{plain_site.url}/message:send?A2A-Version=1.0", json={"message": message("a")}
    )

    assert answer(response.json()["task"]) == "You said: a"
    assert response.headers["content-type"] == "application/a2a+json"
