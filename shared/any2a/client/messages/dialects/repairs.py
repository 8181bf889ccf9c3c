"""Responses that a2a-sdk would refuse or skip, rewritten as their authors meant them."""

import json
import re
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from any2a.client.messages.dialects.base import as_object
from any2a.client.messages.dialects.langgraph import AgentServer

_ZONELESS = r"[\d-]{10}[T ][\d:.]{8,18}"
_ODD_TIME = re.compile(rf'"timestamp": ?"{_ZONELESS}"'.encode())
_OLD_FORM = re.compile(rb'"kind": ?"|"(?:state|role)": ?"[a-z]')
_WRAPPERS = {
    "task": "task",
    "message": "message",
    "status-update": "statusUpdate",
    "artifact-update": "artifactUpdate",
}
_FIELDS_OF_EVENTS = {"status", "artifact", "messageId"}


@dataclass
class Oddities:
    """What was noticed in an exchange's responses."""

    dialect: str = ""
    unread: bool = False
    """Whether something came that could not be read."""


noticed: ContextVar[Oddities] = ContextVar("any2a_oddities")


def repaired(payload: bytes, *, version: str | None, is_event: bool) -> bytes:
    """A body or a stream's event. `is_event` is false where a bare task is the right result."""
    has_old_form = version == "1.0" and _OLD_FORM.search(payload)
    may_be_skipped = version == "0.3" and is_event
    if not (has_old_form or may_be_skipped or _ODD_TIME.search(payload)):
        return payload
    start, end = payload.find(b"{"), payload.rfind(b"}") + 1
    try:
        document = json.loads(payload[start:end])
    except ValueError:
        return payload
    oddities = noticed.get(Oddities())
    if "error" in document:
        return payload
    result = as_object(document.get("result", document))
    if may_be_skipped and "result" in document:
        kind = result.get("kind")
        oddities.unread |= not (str(kind) in _WRAPPERS if kind else _FIELDS_OF_EVENTS & set(result))
    if has_old_form and is_event:
        _wrap(result, oddities)
    for holder in _holders(result):
        _drop_zoneless_time(holder, oddities)
        if has_old_form:
            _update(holder)
    return payload[:start] + json.dumps(document).encode() + payload[end:]


def _wrap(result: dict[str, Any], oddities: Oddities) -> None:
    """0.3 names an event in its `kind`, and 1.0 in a wrapper."""
    if wrapper := _WRAPPERS.get(str(result.get("kind"))):
        if str(as_object(result.get("status")).get("state")).startswith("TASK_STATE_"):
            oddities.dialect = AgentServer.name
        event = dict(result)
        result.clear()
        result[wrapper] = event


def _holders(holder: Any) -> Iterator[dict[str, Any]]:
    """The protocol's own objects, and never the agent's data or metadata."""
    if isinstance(holder, dict):
        yield holder
        for key in (*_WRAPPERS.values(), "status", "artifact"):
            yield from _holders(holder.get(key))
        for key in ("artifacts", "history", "parts"):
            for item in holder[key] if isinstance(holder.get(key), list) else ():
                yield from _holders(item)


def _drop_zoneless_time(holder: dict[str, Any], oddities: Oddities) -> None:
    """fasta2a's status times have no zone, and protobuf refuses the whole task for that."""
    if re.fullmatch(_ZONELESS, str(holder.get("timestamp"))):
        oddities.dialect = "fasta2a"
        del holder["timestamp"]


def _update(holder: dict[str, Any]) -> None:
    """0.3's states, roles and files, which a reader of 1.0 would leave out."""
    for key, prefix in (("state", "TASK_STATE_"), ("role", "ROLE_")):
        if isinstance(name := holder.get(key), str) and name.islower():
            holder[key] = prefix + name.upper().replace("-", "_")
    names = {"bytes": "raw", "uri": "url", "name": "filename", "mimeType": "mediaType"}
    file = as_object(holder.pop("file", None))
    holder |= {new: file[old] for old, new in names.items() if file.get(old) is not None}
