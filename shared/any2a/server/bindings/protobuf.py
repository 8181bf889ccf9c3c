"""Parsing a gRPC message, and refusing one that would be costly to parse."""

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from any2a._limits import Limits
from any2a.server.bindings.body import check_parts, most_values, unreadable
from any2a.server.errors import Refusal
from any2a.server.messages.intake import too_many_values

_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_FIELDS_PER_VALUE = 4
"""A value in an object takes the most: its entry, its key, its holder and itself."""


def parse_message(raw: bytes, kind: Descriptor, limits: Limits) -> Message:
    try:
        _check_shape(raw, kind, limits)
        request = GetMessageClass(kind).FromString(raw)
    except (DecodeError, IndexError):
        raise unreadable(ValueError("It is damaged, or its data is nested too deep.")) from None
    # In 0.3 the message is `request`, and its parts are `content`.
    check_parts(len(getattr(getattr(request, "request", None), "content", ())))
    return request


def _check_shape(raw: bytes, kind: Descriptor, limits: Limits) -> None:
    """Count fields without building them, and stop at the limit. Parsed, two bytes can take 200."""
    most = most_values(limits)
    if len(raw) < 2 * most:
        return
    values = fields = at = 0
    inside = [(kind, len(raw))]
    while at < len(raw):
        while at >= inside[-1][1]:
            inside.pop()
        tag, at = _varint(raw, at)
        field = inside[-1][0].fields_by_number.get(tag >> 3)
        if (form := tag & 7) == _BYTES:
            size, at = _varint(raw, at)
            if field and field.message_type:
                inside.append((field.message_type, at + size))
            else:
                at += size
        elif form == _VARINT:
            _, at = _varint(raw, at)
        elif form in _FIXED_SIZES:
            at += _FIXED_SIZES[form]
        else:
            raise DecodeError
        fields += 1
        values += bool(field and field.is_repeated)
        if values > most or fields > _FIELDS_PER_VALUE * most:
            raise Refusal(413, too_many_values(limits.data_values))


def _varint(raw: bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        byte, at = raw[at], at + 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, at
    raise DecodeError
