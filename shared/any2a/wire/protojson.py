"""A2A's messages to and from JSON values, with the same results as protobuf's `json_format`.

That module is general, and written in Python: it was a quarter of the cost of a quick call. These
functions do the plain fields themselves, and leave the others to it.
"""

from base64 import b64encode
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar

from a2a.types import Task
from a2a.utils.proto_utils import parse_lenient
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.timestamp_pb2 import Timestamp

M = TypeVar("M", bound=Message)

_A2A = Task.DESCRIPTOR.file
_JSON_TYPES: dict[int, type] = {
    FieldDescriptor.TYPE_STRING: str,
    FieldDescriptor.TYPE_ENUM: str,
    FieldDescriptor.TYPE_BOOL: bool,
    FieldDescriptor.TYPE_MESSAGE: dict,
}


def to_dict(message: Message) -> Any:
    """For a task, an event or a webhook's configuration. It knows no maps, which cards have."""
    fields = {}
    for field, value in message.ListFields():
        fields[field.json_name] = value if isinstance(value, str) else _writer(field)(value)
    return fields


@cache
def _writer(field: FieldDescriptor) -> Callable[[Any], Any]:
    write = _value_writer(field)
    return (lambda items: list(map(write, items))) if _is_list(field) else write


def _value_writer(field: FieldDescriptor) -> Callable[[Any], Any]:
    if kind := field.message_type:
        if kind is Timestamp.DESCRIPTOR:
            return Timestamp.ToJsonString
        return to_dict if kind.file is _A2A else MessageToDict
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, number)
    if field.type == FieldDescriptor.TYPE_BYTES:
        return lambda data: b64encode(data).decode()
    return lambda value: value


def _is_list(field: Any) -> bool:
    """Protobuf's versions have no attribute in common that tells."""
    return hasattr(getattr(GetMessageClass(field.containing_type)(), field.name), "extend")


def from_dict(fields: dict[str, Any], kind: type[M]) -> M:
    """Unknown fields are ignored. Raises whatever `json_format` does for the wrong ones."""
    try:
        return kind(**_keywords(fields, kind.DESCRIPTOR))
    except (LookupError, TypeError, ValueError):
        return parse_lenient(fields, kind())


class _Field(NamedTuple):
    name: str
    json_type: type[Any]
    """Of its value, or of each item."""
    is_list: bool
    kind: Descriptor | None


def _keywords(fields: dict[str, Any], kind: Any) -> dict[str, Any]:
    """A message's constructor is laxer than JSON's rules, so each value's type is checked."""
    plain, keywords = _plain_fields(kind), {}
    for key, value in fields.items():
        field = plain[key]
        if field.is_list is not isinstance(value, list):
            raise TypeError(key)
        keywords[field.name] = (
            [_keyword(item, field) for item in value] if field.is_list else _keyword(value, field)
        )
    return keywords


def _keyword(value: Any, field: _Field) -> Any:
    if not isinstance(value, field.json_type):
        raise TypeError(field.name)
    return _keywords(value, field.kind) if field.kind else value


@cache
def _plain_fields(kind: Descriptor) -> dict[str, _Field]:
    """By JSON name. Of a `oneof` there is only the first, so that no two can clash."""
    plain = {}
    for field in kind.fields:
        is_foreign = field.message_type and field.message_type.file is not _A2A
        is_first = not field.containing_oneof or field.containing_oneof.fields[0] is field
        if field.type in _JSON_TYPES and is_first and not is_foreign:
            plain[field.json_name] = _Field(
                field.name, _JSON_TYPES[field.type], _is_list(field), field.message_type
            )
    return plain
