"""A workflow's checkpoint as JSON. The framework's own encoding holds pickles."""

import dataclasses
import sys
from enum import Enum
from functools import reduce
from operator import or_
from types import UnionType
from typing import Any, Union, get_args, get_origin

from agent_framework import AgentResponse, ChatResponse, Content, Message, WorkflowEvent
from pydantic import BaseModel, TypeAdapter

_WITH_DICTS = (AgentResponse, ChatResponse, Content, Message)
_COLLECTIONS = (tuple, set, frozenset)
_VALUE_MODULES = ("datetime", "decimal", "pathlib", "uuid")


def to_json(value: Any) -> Any:
    """Lists and scalars stay as they are. Anything else is its class's name and its content."""
    kind = type(value)
    if value is None or kind in (str, int, float, bool):
        return value
    if kind is list:
        return [to_json(item) for item in value]
    if origin := get_origin(value):
        generic = None if origin in (Union, UnionType) else origin
        return {"generic": to_json([generic, *get_args(value)])}
    if isinstance(value, type):
        return {"class": None if value is type(None) else _name(value)}
    return {"instance": _name(kind), "of": _content(value)}


def _content(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return [to_json([key, item]) for key, item in value.items()]
    if kind in _COLLECTIONS:
        return to_json(list(value))
    if kind in _WITH_DICTS:
        return value.to_dict()
    if kind is WorkflowEvent:
        return to_json(
            [value.request_id, value.source_executor_id, value.data, value.response_type]
        )
    if dataclasses.is_dataclass(value):
        return {f.name: to_json(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if _is_value(kind):
        return TypeAdapter(kind).dump_python(value, mode="json", by_alias=True, round_trip=True)
    raise TypeError(
        f"The workflow holds a {kind.__name__}, which cannot be stored as JSON. Keep its state "
        "and messages in JSON values, dataclasses and Pydantic models."
    )


def from_json(stored: Any) -> Any:
    match stored:
        case list():
            return [from_json(item) for item in stored]
        case {"generic": parts}:
            origin, *arguments = from_json(parts)
            return origin[tuple(arguments)] if origin else reduce(or_, arguments)
        case {"class": name}:
            return _class(name) if name else type(None)
        case {"instance": name, "of": content}:
            return _instance(_class(name), content)
    return stored


def _instance(kind: Any, content: Any) -> Any:
    if kind is dict or kind in _COLLECTIONS:
        return kind(from_json(content))
    if kind in _WITH_DICTS:
        return kind.from_dict(content)
    if kind is WorkflowEvent:
        return WorkflowEvent.request_info(*from_json(content))
    if dataclasses.is_dataclass(kind) and isinstance(kind, type):
        instance = object.__new__(kind)
        for name, value in content.items():
            object.__setattr__(instance, name, from_json(value))
        return instance
    if _is_value(kind):
        return TypeAdapter(kind).validate_python(content)
    raise TypeError(f"A checkpoint cannot hold a {kind.__name__}.")


def _is_value(kind: type) -> bool:
    return issubclass(kind, BaseModel | Enum) or kind.__module__ in _VALUE_MODULES


def _name(kind: type) -> str:
    if "<locals>" in kind.__qualname__:
        raise TypeError(f"To be stored, {kind.__name__} must be defined outside any function.")
    return f"{kind.__module__}:{kind.__qualname__}"


def _class(name: str) -> Any:
    """Imports nothing: the workflow has been built, so its classes are loaded."""
    module, _, path = name.partition(":")
    return reduce(getattr, path.split("."), sys.modules[module])
