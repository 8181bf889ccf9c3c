"""Signing in, keeping callers apart, and web pages on other origins."""

import json
import logging
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import jwt
import pytest
from a2a import types
from a2a.types.a2a_pb2_grpc import A2AServiceStub
from cryptography.hazmat.primitives.asymmetric import ec
from google.protobuf.json_format import ParseDict

from any2a import to_a2a
from any2a.auth import ApiKeys, Jwt, Tokens
from any2a.auth import issuer as issuer_module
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


class Issuer:
    """An OpenID or OAuth issuer on loopback."""

    def __init__(self, url):
        self.url, self.up, self.fetches = url, True, 0
        self.discovery = "/tenant/.well-known/openid-configuration"
        self.instead = {}
        """Documents to serve in place of the right ones, by path."""
        self.rotate("first")

    def rotate(self, key_id):
        self.key_id, self.key = key_id, ec.generate_private_key(ec.SECP256R1())

    def document(self, path):
        if path == self.discovery:
            return {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        if path != "/tenant/keys":
            return None
        self.fetches += 1
        key = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        return {"keys": [{**key, "kid": self.key_id}]}

    def token(self, key=None, algorithm="ES256", **changes):
        claims = {"iss": self.url, "aud": "stock", "sub": "alice", "exp": time.time() + 300}
        claims = {k: v for k, v in (claims | {"scope": "read write"} | changes).items() if v}
        key = None if algorithm == "none" else key or self.key
        return jwt.encode(claims, key, algorithm, {"kid": self.key_id})


@pytest.fixture
def issuer():
    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            document = issuer.up and issuer.document(self.path)
            self.send_response(200 if document else 404 if issuer.up else 500)
            self.end_headers()
            document = issuer.instead.get(self.path, document)
            self.wfile.write(json.dumps(document).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        issuer = Issuer(f"http://127.0.0.1:{server.server_port}/tenant")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield issuer
        server.shutdown()


@pytest.fixture
def guarded(served, issuer):
    return served(who, auth=Jwt(issuer.url, audience="stock", scopes=["write"]))


@pytest.mark.parametrize(
    "discovery",
    ["/tenant/.well-known/openid-configuration", "/.well-known/oauth-authorization-server/tenant"],
)
async def test_a_token_of_a_discovered_issuer_signs_in(guarded, issuer, discovery):
    issuer.discovery = discovery
    for token in (issuer.token(), issuer.token(scope=None, scp=["write"], aud=["x", "stock"])):
        assert answer(await Wire(guarded, token).send("hi")) == "alice"
    assert issuer.fetches == 1
    card = await Wire(guarded).card()
    assert card["securityRequirements"] == [{"schemes": {"openId": {"list": ["write"]}}}]


async def test_a_token_that_is_not_valid_gets_401(guarded, issuer):
    for token in [
        issuer.token(exp=time.time() - 100),
        issuer.token(exp=None),
        issuer.token(nbf=time.time() + 100),
        issuer.token(aud="pricing"),
        issuer.token(aud=None),
        issuer.token(iss=f"{issuer.url}/other"),
        issuer.token(sub=None),
        issuer.token(key=ec.generate_private_key(ec.SECP256R1())),
        issuer.token(key="x" * 32, algorithm="HS256"),
        issuer.token(algorithm="none"),
        "a.b.c",
    ]:
        assert (await refusal(Wire(guarded, token))).status == 401


async def test_a_claim_of_the_wrong_type_gets_401(guarded, issuer):
    for wrong in (True, float("inf"), [["write"]], {"write": 1}):
        for claim in ("scope", "scp", "sub", "client_id", "aud", "exp"):
            without = {"scp": {"scope": None}, "client_id": {"sub": None}}.get(claim, {})
            token = issuer.token(**without, **{claim: wrong})
            assert (await refusal(Wire(guarded, token))).status == 401, (claim, wrong)
    for claims in ({"scope": 5}, {"sub": 5}, {"nbf": [1]}, {"iat": float("inf")}):
        assert (await refusal(Wire(guarded, issuer.token(**claims)))).status == 401, claims


async def test_an_issuer_that_serves_nonsense_gets_503(guarded, issuer, monkeypatch):
    monkeypatch.setattr(issuer_module, "REFETCH_PAUSE_SECONDS", 0)
    wire, junk = Wire(guarded, issuer.token()), [None, [], [{}], 5, "keys", {}]
    key_sets = [*junk, *({"keys": keys} for keys in [*junk, [5], [{"kty": []}]])]
    urls = [*junk, "http://127.0.0.1:port/", "http://127.0.0.1:99999/"]
    discoveries = [*junk, *({"issuer": issuer.url, "jwks_uri": url} for url in urls)]
    for path, documents in [("/tenant/keys", key_sets), (issuer.discovery, discoveries)]:
        for document in documents:
            issuer.instead = {path: document}
            assert (await refusal(wire)).status == 503, document
    issuer.instead = {}
    assert answer(await wire.send("hi")) == "alice"


async def test_a_token_without_the_scope_gets_403(guarded, issuer):
    error = await refusal(Wire(guarded, issuer.token(scope="read writer")))
    assert error.status == 403
    assert 'error="insufficient_scope", scope="write"' in error.headers["WWW-Authenticate"]


async def test_a_new_key_is_picked_up_and_the_old_one_dropped(guarded, issuer, monkeypatch):
    monkeypatch.setattr(issuer_module, "REFETCH_PAUSE_SECONDS", 0)
    old = issuer.token()
    await Wire(guarded, old).send("hi")
    issuer.rotate("second")
    assert answer(await Wire(guarded, issuer.token()).send("hi")) == "alice"
    assert (await refusal(Wire(guarded, old))).status == 401


async def test_unknown_key_ids_do_not_flood_the_issuer(guarded, issuer, monkeypatch):
    monkeypatch.setattr(issuer_module, "REFETCH_PAUSE_SECONDS", 600)
    for number in range(5):
        token = jwt.encode({"iss": issuer.url}, issuer.key, "ES256", {"kid": str(number)})
        assert (await refusal(Wire(guarded, token))).status == 401
    assert issuer.fetches == 1


async def test_while_the_issuer_is_down_known_keys_still_work(guarded, issuer, monkeypatch):
    monkeypatch.setattr(issuer_module, "REFETCH_PAUSE_SECONDS", 0)
    monkeypatch.setattr(issuer_module, "KEYS_LAST_SECONDS", 0)
    wire = Wire(guarded, issuer.token())
    issuer.up = False
    assert (await refusal(wire)).status == 503
    for issuer.up in (True, False):
        assert answer(await wire.send("hi")) == "alice"


async def test_a_token_without_the_callers_claim_gets_401(served, issuer):
    auth = Jwt(issuer.url, audience="stock", caller=lambda claims: claims["oid"])
    server = served(who, auth=auth)
    assert answer(await Wire(server, issuer.token(oid="7")).send("hi")) == "7"
    assert (await refusal(Wire(server, issuer.token()))).status == 401


async def test_the_callers_id_is_always_text(served, issuer):
    auth = Jwt(issuer.url, audience="stock", caller=lambda claims: claims["user"]["id"])
    server = served(lambda turn: repr(turn.caller), auth=auth)
    assert answer(await Wire(server, issuer.token(user={"id": 7})).send("hi")) == "'7'"
    for user in ("alice", {"id": ["alice"]}):
        assert (await refusal(Wire(server, issuer.token(user=user)))).status == 401


def test_unsafe_jwt_settings_are_refused():
    with pytest.raises(ValueError, match="https"):
        Jwt("http://login.example.com", audience="stock")
    issuers = [Jwt(f"https://{name}.example.com", audience="stock") for name in "ab"]
    with pytest.raises(ValueError, match="same 'sub'"):
        to_a2a(who, auth=issuers)
