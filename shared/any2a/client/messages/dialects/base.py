"""An agent that asks in words alone, and any2a's own form."""

from collections.abc import Iterator, Mapping
from typing import Any

from a2a.types import Part, Task

from any2a.adapter import Approval, Question
from any2a.wire.parts import data_part, read_value, text_part
from any2a.wire.pauses import answers_part, request_from_json


class Dialect:
    name = ""
    takes_words = True
    """False if only an answer in the dialect's own form resumes a task."""
    restates_pauses = True
    """False if the stored task does not say what it waits for."""

    def requests(self, task: Task) -> list[Approval | Question]:
        """What a waiting task asks for in this dialect's form."""
        return []

    def must_be_answered(self, task: Task) -> bool:
        """True if neither a cancel nor new input frees the conversation of this pause."""
        return False

    def answer(self, task: Task, answers: Mapping[str, Any]) -> list[Part]:
        """`answers` has one for each request."""
        match answers[task.id]:
            case bool(decision):
                return [text_part("yes" if decision else "no")]
            case str(text):
                return [text_part(text)]
            case value:
                return [data_part(value)]


class Any2a(Dialect):
    name = "any2a"

    def requests(self, task: Task) -> list[Approval | Question]:
        return list(filter(None, map(request_from_json, listed_under("requests", task))))

    def answer(self, task: Task, answers: Mapping[str, Any]) -> list[Part]:
        return [answers_part(answers)]


def listed_under(key: str, task: Task) -> Iterator[Any]:
    """The items of the list that a data part of the task's status has under this key."""
    for part in task.status.message.parts:
        if key in part.data.struct_value.fields:
            yield from map(read_value, part.data.struct_value.fields[key].list_value.values)


def decision(id: str, answer: Any) -> bool:
    if not isinstance(answer, bool):
        raise ValueError(f"The answer to the approval {id!r} must be True or False.")
    return answer


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
