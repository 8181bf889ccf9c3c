"""Token counts as agents report them."""

from dataclasses import astuple
from typing import Any

from google.protobuf.struct_pb2 import Struct

from any2a.adapter import Usage
from any2a.wire import USAGE_KEY
from any2a.wire.parts import read_struct


def stated_usage(metadata: Struct) -> Usage | None:
    """An any2a server's count, for the whole task so far."""
    if USAGE_KEY not in metadata.fields:
        return None
    counts = read_struct(metadata.fields[USAGE_KEY].struct_value)
    return Usage(*(count(counts.get(key)) for key in ("inputTokens", "outputTokens", "requests")))


def count(value: Any) -> int:
    return value if type(value) is int and value > 0 else 0


def spent_since(earlier: Usage | None, now: Usage) -> Usage:
    pairs = zip(astuple(now), astuple(earlier or Usage()), strict=True)
    return Usage(*(max(0, total - counted) for total, counted in pairs))
