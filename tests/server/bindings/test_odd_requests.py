"""Odd and malformed requests: no 500, no hang, and the next request works."""

import json
from urllib.parse import quote

import httpx
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from any2a import Question, serve
from tests.support import answer, message

OLD = {"A2A-Version": "0.3"}

seeded = settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

texts = st.text(max_size=8) | st.sampled_from(["\0", "\ud800", "yes", "x" * 300, "%", "'; --", ""])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts | st.just(10**400),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
objects = st.dictionaries(texts, values, max_size=2)


def mostly(usual):
    return st.integers(0, 9).flatmap(lambda roll: usual if roll < 9 else values)


def fields(always=None, **sometimes):
    return st.fixed_dictionaries(
        {name: mostly(value) for name, value in (always or {}).items()},
        optional={name: mostly(value) for name, value in sometimes.items()},
    )


parts = st.one_of(
    fields({"text": texts, "kind": st.just("text")}, metadata=objects),
    fields({"data": values | st.fixed_dictionaries({"answers": values}), "kind": st.just("data")}),
    fields({"raw": st.sampled_from(["aGk=", "//4=", "!"])}, mediaType=texts, filename=texts),
    fields({"url": texts}, mediaType=texts),
)
encoded = st.sampled_from(["aGk=", "YUdrPQ==", "YQ==", "//4=", "a", "é"])
wrapped = st.just({"data_part_compat": True}) | objects
old_files = fields({"bytes": encoded}, mimeType=texts, name=texts) | fields({"uri": texts})
old_parts = st.one_of(
    fields({"kind": st.just("text"), "text": texts}, metadata=objects),
    fields({"kind": st.just("data"), "data": objects}, metadata=wrapped),
    fields({"kind": st.just("file"), "file": old_files}, metadata=objects),
)
old_rest_parts = st.one_of(
    fields(text=texts, metadata=objects),
    fields({"data": fields(data=objects)}, metadata=wrapped),
    fields({"file": fields(fileWithBytes=encoded, mimeType=texts) | fields(fileWithUri=texts)}),
)
task_ids = texts | st.just("WAITING")


def messages(role, parts=parts, key="parts"):
    always = {"messageId": st.uuids().map(str), "role": st.just(role)}
    always[key] = st.lists(parts, min_size=1, max_size=2)
    return fields(always, contextId=texts, taskId=task_ids, metadata=objects)


lengths = st.integers(-1, 3) | st.just(2**40)
configurations = fields(historyLength=lengths, acceptedOutputModes=st.lists(texts, max_size=2))
lookups = fields(
    {"id": task_ids},
    taskId=task_ids,
    contextId=texts,
    historyLength=lengths,
    metadata=objects,
    pageSize=st.integers(-1, 200),
    pageToken=texts | st.just("eyJ0cyI6MWU5OTksImlkIjoiXHUwMDAwIn0"),
    status=st.integers(0, 12),
    statusTimestampAfter=st.sampled_from(["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"]),
)
sends = fields({"message": messages("ROLE_USER")}, configuration=configurations)
old_sends = fields(
    {"message": messages("user", old_parts)}, configuration=configurations, metadata=objects
)
old_rest_sends = fields(
    {"message": messages("ROLE_USER", old_rest_parts, "content")},
    configuration=configurations,
    metadata=objects,
)
old_calls = st.one_of(
    st.tuples(st.sampled_from(["message/send", "message/stream"]), old_sends),
    st.tuples(st.sampled_from(["tasks/get", "tasks/cancel"]), lookups),
)
calls = st.one_of(
    st.tuples(st.sampled_from(["SendMessage", "SendStreamingMessage"]), sends),
    st.tuples(
        st.sampled_from(["message/send", "message/stream"]), fields({"message": messages("user")})
    ),
    st.tuples(
        st.sampled_from(["GetTask", "ListTasks", "CancelTask", "tasks/get"]) | texts,
        mostly(lookups),
    ),
)


def agent(turn):
    return Question("What?") if turn.text == "ask" else turn.prompt or "resumed"


@pytest.fixture
def client():
    """For the forms that differ only in how they are parsed."""
    yield from _client(None)


@pytest.fixture
def stored_client(store):
    yield from _client(store)


def _client(store):
    with serve(agent, store=store) as server, httpx.Client(base_url=server.url, timeout=30) as http:
        http.headers.update({"A2A-Version": "1.0", "Content-Type": "application/json"})
        yield http


def send(client, text):
    return client.post("/message:send", json={"message": message(text)}).json()["task"]


def survives(client, method, path, body, **options):
    if b"WAITING" in body:
        body = body.replace(b"WAITING", send(client, "ask")["id"].encode())
    response = client.request(method, path, content=body, **options)
    assert response.status_code < 500, response.text
    assert "-32603" not in response.text
    assert "TASK_STATE_FAILED" not in response.text
    assert answer(send(client, "next")) == "next"


@seeded
@given(call=calls, id=mostly(st.integers()))
@example(call=("GetTask", {"id": "x"}), id="\ud800")
@example(call=("SendMessage", {"message": {"role": "\ud800"}}), id=1)
def test_json_rpc(stored_client, call, id):
    method, params = call
    body = json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
    version = {"A2A-Version": "0.3" if "/" in method else "1.0"}
    survives(stored_client, "POST", "/", body.encode(), headers=version)


@seeded
@given(path=st.sampled_from(["/message:send", "/message:stream"]), body=mostly(sends))
def test_rest_bodies(client, path, body):
    survives(client, "POST", path, json.dumps(body).encode())


@seeded
@given(call=old_calls)
def test_0_3_json_rpc(client, call):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": call[0], "params": call[1]})
    survives(client, "POST", "/", body.encode(), headers=OLD)


@seeded
@given(path=st.sampled_from(["/v1/message:send", "/v1/message:stream"]), body=old_rest_sends)
def test_0_3_rest_bodies(client, path, body):
    survives(client, "POST", path, json.dumps(body).encode(), headers=OLD)


@seeded
@given(id=st.text(max_size=5), query=lookups)
def test_rest_queries(stored_client, id, query):
    pairs = "&".join(f"{k}={quote(str(v), errors='surrogatepass')}" for k, v in query.items())
    survives(stored_client, "GET", f"/tasks/{quote(id, safe='')}".rstrip("/") + f"?{pairs}", b"")


@seeded
@given(path=st.sampled_from(["/", "/message:send", "/v1/message:send"]), data=st.data())
def test_damaged_bytes(client, path, data):
    params = {"message": message("hi", {"data": {"n": [1]}}, messageId="m")}
    rpc = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params}
    body = json.dumps(rpc if path == "/" else params).encode()
    cut = data.draw(st.integers(0, len(body)))
    junk = data.draw(st.binary(max_size=3) | st.sampled_from([b"[" * 5000, b"9" * 5000]))
    damaged = body[:cut] + junk + body[cut + data.draw(st.sampled_from([0, 1, 999])) :]
    survives(
        client, "POST", path, damaged, headers={"A2A-Version": "0.3" if "v1" in path else "1.0"}
    )
