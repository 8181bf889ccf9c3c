"""Structured values as parts, each with its media type and the name of its class."""

from dataclasses import is_dataclass
from typing import Any

from a2a.types import Part
from pydantic import BaseModel

from any2a.adapter import Data
from any2a.wire import TYPE_KEY
from any2a.wire.parts import data_part, to_json


def as_data(value: Any) -> list[Data]:
    """A `Data`, a list of them or any other value, as one `Data` of plain JSON for each part."""
    several = isinstance(value, list | tuple) and value and all(isinstance(v, Data) for v in value)
    return [_plain(each) for each in (value if several else [value])]


def _plain(value: Any) -> Data:
    if isinstance(value, Data):
        metadata = to_json(dict(value.metadata))
        return Data(to_json(value.value), media_type=value.media_type, metadata=metadata)
    # The fields alone cannot tell the members of a union apart.
    typed = isinstance(value, BaseModel) or is_dataclass(value)
    return Data(to_json(value), metadata={TYPE_KEY: type(value).__name__} if typed else {})


def part_of(data: Data) -> Part:
    part = data_part(data.value, dict(data.metadata) or None)
    part.media_type = data.media_type
    return part


def data_parts(value: Any) -> list[Part]:
    return [part_of(data) for data in as_data(value)]
