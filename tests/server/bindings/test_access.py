"""Signing in, keeping callers apart, and web pages on other origins."""

import json
import logging

import grpc
import pytest
from a2a import types
from a2a.types.a2a_pb2_grpc import A2AServiceStub
from google.protobuf.json_format import ParseDict

from any2a import to_a2a
from any2a.auth import ApiKeys, Tokens
from tests.support import RpcError, Wire, answer, free_port, message, state

CALLERS = Tokens({"alice-s3cret": "alice", "bob-s3cret": "bob"})


def who(turn):
    return turn.caller or "nobody"


async def refusal(wire):
    with pytest.raises(RpcError) as error:
        await wire.send("hi")
    return error.value


async def test_any_listed_scheme_signs_in_and_the_public_card_declares_them(served):
    server = served(who, auth=[CALLERS, ApiKeys({"k3y": "billing"}, header="X-Key")])
    assert answer(await Wire(server, "bob-s3cret").send("hi")) == "bob"
    assert answer(await Wire(server, headers={"x-key": "k3y"}).send("hi")) == "billing"

    card = await Wire(server).card()
    assert [list(need["schemes"]) for need in card["securityRequirements"]] == [
        ["bearer"],
        ["apiKey"],
    ]
    assert card["securitySchemes"]["apiKey"]["apiKeySecurityScheme"]["name"] == "X-Key"


@pytest.mark.parametrize(
    ("header", "challenge"),
    [
        (None, 'Bearer realm="a2a"'),
        ("Bearer", 'Bearer realm="a2a"'),
        ("Basic alice-s3cret", 'Bearer realm="a2a"'),
        ("Bearer alice-s3cre", 'Bearer realm="a2a", error="invalid_token"'),
        (b"Bearer \xff", 'Bearer realm="a2a", error="invalid_token"'),
    ],
)
async def test_missing_or_wrong_credentials_get_401(served, header, challenge):
    error = await refusal(
        Wire(served(who, auth=CALLERS), headers=header and {"Authorization": header})
    )
    assert (error.status, error.headers["WWW-Authenticate"]) == (401, challenge)


async def test_only_the_card_the_page_and_health_are_public(served):
    app = to_a2a(who, auth=CALLERS)
    wire, open_paths = Wire(served(app)), set()
    for route in app.routes:
        for method in route.methods - {"HEAD"}:
            if (await wire.http(method, route.path_format)).status_code != 401:
                open_paths.add((method, route.path.split("/")[1]))
    public = ("", ".well-known", "health", "ping", "playground")
    assert open_paths == {("GET", name) for name in public}


async def test_the_environment_can_require_a_token(served, monkeypatch):
    monkeypatch.setenv("A2A_TOKEN", "s3cret\n")
    server = served(who)
    assert (await refusal(Wire(server))).status == 401
    assert answer(await Wire(server, "s3cret").send("hi")) == "A2A_TOKEN"

    monkeypatch.setenv("A2A_TOKEN", "")
    with pytest.raises(ValueError, match="A2A_TOKEN is set but empty"):
        to_a2a(who)


@pytest.mark.parametrize("callers", [{}, {"": "a"}, {None: "a"}, {"hush\n": "a"}, ["hush"]])
def test_secrets_that_could_never_match_are_refused_without_being_shown(callers):
    with pytest.raises(ValueError, match="secret") as error:
        Tokens(callers)
    assert "hush" not in str(error.value)


async def test_secrets_are_never_logged(served, clerk, caplog, hook):
    caplog.set_level(logging.DEBUG)
    server = served(clerk.clerk, auth=CALLERS, webhooks=["127.0.0.1"])
    await Wire(server, "alice-s3cret").send("fail", configuration=hook.configuration)
    await refusal(Wire(server, "wrong-s3cret"))
    server.stop()
    assert "is failed" in caplog.text
    assert "s3cret" not in caplog.text
    assert "t0ken" not in caplog.text


async def test_a_context_id_gives_nothing_of_another_callers_history(served, clerk, store):
    server = served(clerk.clerk, auth=CALLERS, store=store)
    alice, bob = Wire(server, "alice-s3cret"), Wire(server, "bob-s3cret")
    task = await alice.send("mine", messageId="m")
    other = await bob.send("hi", after=task, messageId="m")
    assert answer(other) == "hi"
    for filters in ({}, {"contextId": task["contextId"]}):
        assert [t["id"] for t in (await bob.call("ListTasks", **filters))["tasks"]] == [other["id"]]


async def test_no_binding_lets_a_caller_touch_anothers_task(served, clerk, store):
    port = free_port()
    server = served(clerk.clerk, auth=CALLERS, store=store, webhooks=["127.0.0.1"], grpc_port=port)
    alice, bob = Wire(server, "alice-s3cret"), Wire(server, "bob-s3cret")
    task = await alice.send("order chairs")
    id, hook = task["id"], {"id": "h", "url": f"{server.url}/health"}
    await alice.call("CreateTaskPushNotificationConfig", taskId=id, **hook)
    yes, hooks = {"message": message("yes", after=task)}, f"/tasks/{id}/pushNotificationConfigs"
    one_hook = {"taskId": id, "id": "h"}
    attempts = [
        ("GetTask", {"id": id}, "GET", f"/tasks/{id}"),
        ("CancelTask", {"id": id}, "POST", f"/tasks/{id}:cancel"),
        ("SubscribeToTask", {"id": id}, "GET", f"/tasks/{id}:subscribe"),
        ("SendMessage", yes, "POST", "/message:send"),
        ("SendStreamingMessage", yes, "POST", "/message:stream"),
        ("CreateTaskPushNotificationConfig", {"taskId": id, **hook}, "POST", hooks),
        ("ListTaskPushNotificationConfigs", {"taskId": id}, "GET", hooks),
        ("GetTaskPushNotificationConfig", one_hook, "GET", f"{hooks}/h"),
        ("DeleteTaskPushNotificationConfig", one_hook, "DELETE", f"{hooks}/h"),
    ]
    methods = types.a2a_pb2.DESCRIPTOR.services_by_name["A2AService"].methods_by_name
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        for method, params, verb, path in attempts:
            with pytest.raises(RpcError, match="Task not found"):
                await bob.call(method, **params)

            response = await bob.http(verb, path, json=params if verb == "POST" else None)
            assert "Task not found" in response.json()["error"]["message"]

            request = ParseDict(params, getattr(types, methods[method].input_type.name)())
            call = getattr(A2AServiceStub(channel), method)
            outcome = call(request, metadata=[("authorization", "Bearer bob-s3cret")])
            assert await outcome.code() == grpc.StatusCode.NOT_FOUND

    old = Wire(server, "bob-s3cret", {"A2A-Version": "0.3"})
    for method in ("tasks/get", "tasks/cancel", "tasks/pushNotificationConfig/list"):
        with pytest.raises(RpcError, match="Task not found"):
            await old.call(method, id=id)
    assert (await old.http("GET", f"/v1/tasks/{id}")).status_code == 404
    assert state(await alice.get(task)) == "input-required"
    assert clerk.notes() == []


@pytest.mark.parametrize(
    "content_type",
    ["text/plain", "application/x-www-form-urlencoded", "text/plain; application/json", None],
)
async def test_a_form_post_cannot_drive_the_agent(served, clerk, content_type):
    wire = Wire(served(clerk.clerk), headers={"Origin": "http://page.example"})
    headers = {"Content-Type": content_type} if content_type else {}
    body = json.dumps({"message": message("hi")})
    for path, content in [("/message:send", body), ("/", body), ("/tasks/x:cancel", "")]:
        assert (await wire.http("POST", path, content=content, headers=headers)).status_code == 415
    preflight = await wire.http("OPTIONS", headers={"Access-Control-Request-Method": "POST"})
    assert "access-control-allow-origin" not in preflight.headers
    assert clerk.notes() == []


@pytest.mark.parametrize("host", ["page.example", "localhost.page.example:80", "127.0.0.1.example"])
async def test_a_foreign_host_is_refused_without_auth(served, host):
    error = await refusal(Wire(served(who), headers={"Host": host}))
    assert (error.status, "url=" in str(error)) == (403, True)
    for options in ({"url": f"https://{host}"}, {"auth": CALLERS}):
        wire = Wire(served(who, **options), "bob-s3cret", {"Host": host})
        assert state(await wire.send("hi")) == "completed"
