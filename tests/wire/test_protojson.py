"""The shortcuts give what protobuf's own `json_format` does."""

from copy import deepcopy
from functools import partial
from itertools import product

import pytest
from a2a.types import SendMessageRequest, Task, TaskArtifactUpdateEvent, TaskPushNotificationConfig
from a2a.utils.proto_utils import parse_lenient
from google.protobuf.json_format import MessageToDict, ParseDict
from hypothesis import given, settings
from hypothesis import strategies as st

from any2a.wire import protojson
from any2a.wire.protojson import from_dict, to_dict

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
words = st.sampled_from(["", "a", "é", "aGk=", "ROLE_USER"])
metadata = st.sampled_from([{}, {"n": 3, "deep": {"list": [None, "a"]}}])


def some_of(**fields):
    return st.fixed_dictionaries({}, optional=fields)


parts = st.lists(
    st.sampled_from(
        [
            {"text": ""},
            {"text": "é", "mediaType": "text/plain"},
            {"raw": "/+8=", "filename": "a.bin"},
            {"url": "https://example.com/a"},
            {"data": [1, {"a": None}], "metadata": {"a": True}},
            {"data": None},
        ]
    ),
    max_size=2,
)
messages = some_of(
    messageId=words,
    role=st.sampled_from(["ROLE_AGENT", 7]),
    parts=parts,
    metadata=metadata,
    extensions=st.lists(words, max_size=2),
)
artifacts = some_of(artifactId=words, parts=parts, metadata=metadata)
statuses = some_of(
    state=st.just("TASK_STATE_WORKING"),
    message=messages,
    timestamp=st.just("2026-01-02T03:04:05.006Z"),
)
written = st.one_of(
    st.tuples(
        st.just(Task),
        some_of(
            id=words,
            status=statuses,
            history=st.lists(messages, max_size=2),
            artifacts=st.lists(artifacts, max_size=2),
        ),
    ),
    st.tuples(st.just(TaskArtifactUpdateEvent), some_of(artifact=artifacts, append=st.booleans())),
    st.tuples(
        st.just(TaskPushNotificationConfig),
        some_of(url=words, authentication=some_of(scheme=words)),
    ),
)


@seeded
@given(written)
def test_a_message_is_written_the_same(example):
    kind, fields = example
    message = ParseDict(fields, kind())

    assert repr(to_dict(message)) == repr(MessageToDict(message))


PLAIN = {
    "message": {
        "messageId": "1",
        "role": "ROLE_USER",
        "parts": [{"text": "a", "mediaType": "text/plain"}],
        "extensions": ["a"],
    },
    "configuration": {"acceptedOutputModes": ["text"], "returnImmediately": True},
}
ODD = [
    None,
    True,
    0,
    1,
    2.5,
    "",
    "ab",
    "1",
    "ROLE_AGENT",
    [],
    ["a"],
    [1],
    [["a"]],
    [{}],
    {},
    {"text": "a"},
]
HOLDERS = [(), ("message",), ("message", "parts", 0), ("configuration",)]
KEYS = [
    *("message", "configuration", "tenant", "metadata", "messageId", "message_id", "role", "parts"),
    *("extensions", "text", "raw", "url", "data", "acceptedOutputModes", "returnImmediately"),
    *("historyLength", "taskPushNotificationConfig", "unknown"),
]


def outcome(parse):
    try:
        return parse().SerializeToString(deterministic=True)
    except Exception as error:
        return repr(error)


@pytest.mark.filterwarnings("ignore:Bool value")
@pytest.mark.parametrize("path", HOLDERS)
def test_a_request_is_read_or_refused_the_same(path):
    for key, value in product(KEYS, ODD):
        holder = fields = deepcopy(PLAIN)
        for step in path:
            holder = holder[step]
        holder[key] = value

        ours = outcome(partial(from_dict, fields, SendMessageRequest))

        assert ours == outcome(partial(parse_lenient, fields, SendMessageRequest())), fields


def test_a_plain_request_takes_the_shortcut(monkeypatch):
    monkeypatch.delattr(protojson, "parse_lenient")

    assert from_dict(PLAIN, SendMessageRequest) == ParseDict(PLAIN, SendMessageRequest())
