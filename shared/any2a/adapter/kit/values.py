"""Small conversions that every adapter needs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from pydantic import TypeAdapter

from any2a.adapter.events import Answer, Question
from any2a.adapter.files import suffix_for

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
"""The images that most providers take, for `Profile.media_types`."""

_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


@dataclass(frozen=True)
class ToolCall:
    """A model's call of a tool."""

    id: str
    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


def encode_state(fields: object) -> bytes:
    """JSON values as bytes for `Turn.save`. Lone surrogates, which a model can send, become `?`."""
    return _COMPACT.encode(fields).encode(errors="replace")


def file_name(name: str, media_type: str) -> str:
    """`name`, with the suffix of its media type if it has none."""
    return name if PurePath(name).suffix else name + suffix_for(media_type)


def json_answer(text: str, output_type: Any = None) -> Answer:
    """A model's JSON as data, of `output_type` if given. Raises `ValueError` if it is broken."""
    parse = json.loads if output_type is None else TypeAdapter(output_type).validate_json
    return Answer(data=parse(text))


def call_as_question(call: ToolCall) -> Question:
    """The question for a call whose result only the caller can give."""
    arguments = json.dumps(call.arguments, ensure_ascii=False, default=str)
    return Question(f"What is the answer to {call.name}({arguments})?", id=call.id)


def review_of(draft: str, *, id: str) -> Question:
    """The question that shows a draft to a person, who accepts it or says what to change."""
    return Question(f'{draft}\n\nAnswer "yes" to go on, or say what to change.', id=id)


def accepts(answer: object) -> bool:
    """Whether the answer to `review_of` lets the draft stand."""
    return answer is True or str(answer).strip(" .!\n").lower() == "yes"
