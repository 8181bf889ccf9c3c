"""Python values to and from the parts of a message."""

import json
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import pydantic_core
from a2a.types import Part
from google.protobuf.struct_pb2 import Struct, Value

from any2a.adapter import File

# Protobuf holds every number as a double, which is exact for whole numbers up to here.
_LARGEST_EXACT = 2**53


class Content(NamedTuple):
    text: str
    data: tuple[Any, ...]
    files: tuple[File, ...]


def read_parts(parts: Iterable[Part], *, separator: str = "\n") -> Content:
    texts, data, files = [], [], []
    for part in parts:
        match part.WhichOneof("content"):
            case "text":
                texts.append(part.text)
            case "data":
                data.append(read_value(part.data))
            case "raw":
                files.append(File(part.filename or "file", part.raw, media_type=part.media_type))
            case "url":
                name = part.filename or part.url.partition("?")[0].rpartition("/")[2] or "file"
                files.append(File(name, url=part.url, media_type=part.media_type))
    return Content(separator.join(texts), tuple(data), tuple(files))


def read_value(value: Value) -> Any:
    """The JSON value, with whole numbers as `int`."""
    match value.WhichOneof("kind"):
        case "number_value":
            number = value.number_value
            return int(number) if number.is_integer() and abs(number) <= _LARGEST_EXACT else number
        case "string_value":
            return value.string_value
        case "bool_value":
            return value.bool_value
        case "struct_value":
            return read_struct(value.struct_value)
        case "list_value":
            return [read_value(item) for item in value.list_value.values]
    return None


def read_struct(struct: Struct) -> dict[str, Any]:
    # Protobuf forgets the order of keys; sorting gives a model the same text each time.
    return {key: read_value(struct.fields[key]) for key in sorted(struct.fields)}


def to_json(value: Any) -> Any:
    """Plain JSON values that protobuf can carry. Numbers that it would spoil become text."""
    return _carriable(pydantic_core.to_jsonable_python(value, bytes_mode="base64"))


def _carriable(value: Any) -> Any:
    match value:
        case dict():
            return {encodable(key): _carriable(item) for key, item in value.items()}
        case list():
            return [_carriable(item) for item in value]
        case str():
            return encodable(value)
        case int() if abs(value) > _LARGEST_EXACT:
            return str(value)
        case float() if not math.isfinite(value):
            return json.dumps(value)
    return value


def write_json(value: Any) -> bytes:
    """JSON for the wire. Protobuf has made 3 into 3.0, which a typed peer may refuse as a count."""
    text = pydantic_core.to_json(value)
    if b".0," in text or b".0}" in text or b".0]" in text:
        return pydantic_core.to_json(whole_numbers(value))
    return text


def whole_numbers(value: Any) -> Any:
    """The JSON value, with whole numbers as `int`."""
    match value:
        case dict():
            return {key: whole_numbers(item) for key, item in value.items()}
        case list():
            return [whole_numbers(item) for item in value]
        case float() if value.is_integer() and abs(value) <= _LARGEST_EXACT:
            return int(value)
    return value


def encodable(text: str) -> str:
    """Replace lone surrogates, which a model's stream can hold and protobuf cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def text_part(text: str) -> Part:
    return Part(text=encodable(text))


def data_part(data: Any, metadata: dict[str, Any] | None = None) -> Part:
    holder = Struct()
    holder["data"] = to_json(data)
    return Part(data=holder.fields["data"], media_type="application/json", metadata=metadata)


def file_part(file: File) -> Part:
    name = encodable(file.name)
    return Part(raw=file.content, url=file.url, filename=name, media_type=file.media_type)
