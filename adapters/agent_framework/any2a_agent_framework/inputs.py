"""A caller's message as the input of a workflow's start executor."""

import json
from contextlib import suppress
from functools import reduce
from operator import or_
from types import UnionType
from typing import Any, Union, get_args, get_origin

from agent_framework import Message, Workflow, WorkflowAgent
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from any2a.adapter import Rejected, Turn
from any2a_agent_framework.state import user_message


class WorkflowInput:
    def __init__(self, served: Workflow | WorkflowAgent) -> None:
        # As an agent it always gets messages, however its handler's type is written.
        handled = [list[Message]] if isinstance(served, WorkflowAgent) else served.input_types
        self._kinds = kinds = [kind for each in handled for kind in _alternatives(each)]
        self.takes_messages = Message in kinds or list[Message] in kinds
        takes_text = self.takes_messages or any(kind in kinds for kind in (str, object, Any))
        self._json = None if takes_text else _parser_of(kinds)

    def of(self, turn: Turn, earlier: list[Message]) -> object:
        if list[Message] in self._kinds:
            return [*earlier, user_message(turn)]
        if not self._json:
            return user_message(turn) if self.takes_messages else turn.prompt
        try:
            if turn.data:
                return self._json.validate_python(turn.data[0])
            return self._json.validate_json(turn.text)
        except ValidationError:
            raise Rejected(f"Send JSON that fits {json.dumps(self._json.json_schema())}.") from None


def _alternatives(kind: Any) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


def _parser_of(kinds: list[Any]) -> TypeAdapter[Any]:
    """An executor also has handlers for the workflow's own messages, which JSON may not express."""
    expressible = []
    for kind in kinds:
        with suppress(PydanticUserError):
            TypeAdapter(kind).json_schema()
            expressible.append(kind)
    if not expressible:
        raise TypeError(
            f"The workflow starts with {' or '.join(map(str, kinds))}, which no caller can send. "
            "Give its start executor a handler for a str, a dataclass or a Pydantic model."
        )
    return TypeAdapter(reduce(or_, expressible))
