"""JSON with a line for each message of a session's history, so that a turn converts few of them."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from types import NoneType
from typing import Any
from uuid import uuid4

from agent_framework import AgentSession, Content, Message

from any2a.adapter import ParsedMessages, encode_state

_BYTES_PER_MESSAGE = 1000  # However short its text, a message has some fifty attributes.
_MESSAGE_FIELDS = vars(Message("user")).keys()
_BARE_TEXT_FIELDS = {"type", "text", "additional_properties"}
_GAP = uuid4().hex
"""Holds the place of the history while the rest is encoded."""
_ENCODED_GAP = encode_state(_GAP)
_END = (object(),)
"""Follows each view, so that a value which moves to the next one is a change too."""


class _Line:
    """A parsed message. Compaction, middleware and tools may all change one in place."""

    def __init__(self, text: bytes) -> None:
        self.text, self.message = text, Message.from_dict(json.loads(text))
        self._views = list(_views(self.message))
        self._as_parsed = list(chain(*self._views))

    def is_unchanged(self) -> bool:
        return list(chain(*self._views)) == self._as_parsed


_parsed = ParsedMessages[_Line]()


class HistoryLines:
    """Owns the lines that a session's history was loaded from."""

    def __init__(self) -> None:
        self._by_id: dict[int, _Line] = {}

    def read(self, state: bytes) -> tuple[AgentSession, dict[str, Any]]:
        """The session, and the fields that were stored beside it."""
        head, _, rest = state.partition(b"\n")
        history, _, tail = rest.rpartition(b"\n")
        fields = json.loads(head + tail)
        session = AgentSession.from_dict(fields["session"])
        if history:
            texts = history.split(b",\n")
            lines = [
                line if line and line.is_unchanged() else _Line(text)
                for text, line in zip_longest(texts, _parsed.take(texts))
            ]
            _parsed.keep(texts, lines, len(state) + _BYTES_PER_MESSAGE * len(texts))
            self._by_id = {id(line.message): line for line in lines}
            session.state[fields["source"]]["messages"] = [line.message for line in lines]
        return session, fields

    def write(self, session: AgentSession, fields: dict[str, Any]) -> bytes:
        if (source := _history_in(session)) is None:
            return encode_state({"session": session.to_dict(), **fields})
        held = session.state[source]
        rest = AgentSession(
            session_id=session.session_id, service_session_id=session.service_session_id
        )
        rest.state = session.state | {source: held | {"messages": [_GAP]}}
        around = encode_state({"session": rest.to_dict(), "source": source, **fields})
        head, tail = around.split(_ENCODED_GAP)
        return b"\n".join([head, b",\n".join(map(self._encode, held["messages"])), tail])

    def _encode(self, message: Message) -> bytes:
        if (line := self._by_id.get(id(message))) and line.is_unchanged():
            return line.text
        return encode_state(_to_dict(message))


def _to_dict(message: Message) -> dict[str, Any]:
    """`Message.to_dict` walks each value several times, which bare text does not need."""
    contents = list(map(_given_fields, message.contents))
    if not (_is_bare(message) and all(map(_is_bare_text, contents))):
        return message.to_dict()
    return {"type": "message", **_given_fields(message), "contents": contents}


def _given_fields(value: Message | Content) -> dict[str, Any]:
    """Those that `to_dict` writes. It leaves out `informational_only` when that is false."""
    fields = {name: v for name, v in vars(value).items() if v is not None and v is not False}
    fields.pop("raw_representation", None)
    return fields


def _is_bare(message: Message) -> bool:
    names = message.role, message.author_name, message.message_id
    is_plain = vars(message).keys() == _MESSAGE_FIELDS and not message.additional_properties
    return is_plain and set(map(type, names)) <= {str, NoneType}


def _is_bare_text(fields: dict[str, Any]) -> bool:
    is_plain = fields.keys() == _BARE_TEXT_FIELDS and not fields["additional_properties"]
    return is_plain and isinstance(fields["text"], str)


def _history_in(session: AgentSession) -> str | None:
    """The `source_id` of its `InMemoryHistoryProvider`, which is the owner's to choose."""
    for source, held in session.state.items():
        messages = held.get("messages") if type(held) is dict else None
        # A subclass is left to the session, which knows those that the owner has registered.
        if isinstance(messages, list) and set(map(type, messages)) == {Message}:
            return source
    return None


def _views(value: object) -> Iterator[Iterable[object]]:
    """Live views of all that can change in a message that was parsed from JSON."""
    held: Iterable[object]
    if isinstance(value, Message | Content):
        held = vars(value).values()
    elif isinstance(value, dict):
        yield value
        held = value.values()
    elif isinstance(value, list):
        held = value
    else:
        return
    yield from (held, _END)
    for each in held:
        if each is not None:
            yield from _views(each)
