"""Strands' servers, whose pauses are interrupts."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from a2a.types import Part, Task

from any2a.adapter import Approval, Question
from any2a.client.messages.dialects.base import Dialect, as_object, listed_under
from any2a.wire.parts import data_part

_HANDOFF = "strands:handoff-to-user"
_HUMAN_IN_THE_LOOP = re.compile(r'Approve "([^"\n]+)"([^\n]*)\?\n  Input: (.*)', re.DOTALL)
# A hook reads its answer as it likes: as a word, or by its truth. These two suit both.
_DECISIONS = {True: "y", False: ""}


class Strands(Dialect):
    name = "Strands"
    takes_words = False

    def requests(self, task: Task) -> list[Approval | Question]:
        return list(filter(None, map(_request, listed_under("interrupts", task))))

    def must_be_answered(self, task: Task) -> bool:
        return True  # Its agent refuses every other message, even after a cancel.

    def answer(self, task: Task, answers: Mapping[str, Any]) -> list[Part]:
        return [
            data_part({"interruptResponse": {"interruptId": id, "response": _response(answer)}})
            for id, answer in answers.items()
        ]


def _request(interrupt: Any) -> Approval | Question | None:
    """An interrupt does not say whether it guards something, so no model may answer one."""
    match interrupt:
        case {"interruptId": str(id), "name": name, "reason": str(text)} if name == _HANDOFF:
            return Question(text, id=id)
        case {"interruptId": str(id), "name": str(name), "reason": str(text)}:
            with suppress(ValueError, RecursionError):
                if call := _HUMAN_IN_THE_LOOP.fullmatch(text):
                    arguments = as_object(json.loads(call[3]))
                    return Approval(call[1], arguments, id=id, reason=call[2].strip(" —"))
            return Approval(name, id=id, reason=text)
        case {"interruptId": str(id), "name": str(name), **rest}:
            reason = rest.get("reason")
            return Approval(
                name, as_object(reason) or ({"reason": reason} if reason else {}), id=id
            )
    return None


def _response(answer: Any) -> Any:
    return _DECISIONS[answer] if isinstance(answer, bool) else answer
