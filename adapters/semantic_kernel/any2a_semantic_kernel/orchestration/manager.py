"""A stand-in for a group chat's manager, whose decisions go through the gate."""

import json
from contextlib import suppress
from copy import copy, deepcopy
from functools import cache, partial
from typing import Any

from pydantic import PydanticUserError, TypeAdapter
from pydantic_core import PydanticSerializationError
from semantic_kernel import Kernel
from semantic_kernel.agents import (
    Agent,
    BooleanResult,
    GroupChatManager,
    MessageResult,
    StringResult,
)
from semantic_kernel.connectors.ai.chat_completion_client_base import ChatCompletionClientBase
from semantic_kernel.contents import AuthorRole, ChatMessageContent
from semantic_kernel.services.ai_service_client_base import AIServiceClientBase

from any2a_semantic_kernel.model import stand_in
from any2a_semantic_kernel.orchestration.steps import Steps


class Manager:
    """A group chat's manager, which counts rounds and may ask a model, so each run has a copy."""

    def __init__(self, manager: GroupChatManager, steps: Steps) -> None:
        self._steps = steps
        self._codecs = _codecs(manager)
        self._manager = manager.model_copy()
        for name, value in _attributes(manager).items():
            if isinstance(value, ChatCompletionClientBase):
                self._set(name, stand_in(value, steps.scope.turn))
            elif name in self._codecs:
                self._set(name, deepcopy(value))
            elif isinstance(value, list | dict | set):
                self._set(name, copy(value))
        self.human_response_function = manager.human_response_function and steps.ask_user

    def __getattr__(self, name: str) -> Any:
        return getattr(self._manager, name)

    async def should_request_user_input(self, history: Any) -> BooleanResult:
        return BooleanResult(**await self._decide("should_request_user_input", False, history))

    async def should_terminate(self, history: Any) -> BooleanResult:
        return BooleanResult(**await self._decide("should_terminate", True, history))

    async def select_next_agent(self, history: Any, members: dict[str, str]) -> StringResult:
        decision = StringResult(**await self._decide("select_next_agent", "", history, members))
        if decision.result not in members and not self._steps.stopped:
            raise ValueError(f"The manager chose {decision.result!r}, who is not a member.")
        return decision

    async def filter_results(self, history: Any) -> MessageResult:
        if self._steps.stopped:
            return MessageResult(
                result=ChatMessageContent(AuthorRole.ASSISTANT, content=""), reason=""
            )
        return await self._manager.filter_results(history)

    async def _decide(self, method: str, filler: object, *arguments: object) -> dict[str, Any]:
        """A decision is stored with what it changed in the manager, which a replay sets again."""
        replayed = True

        async def decide() -> str:
            nonlocal replayed
            replayed, before = False, self._dump()
            decision = await getattr(self._manager, method)(*arguments)
            changed = {name: now for name, now in self._dump().items() if now != before.get(name)}
            return json.dumps([decision.result, decision.reason, changed])

        step = partial(self._steps.gate.call, invoke=decide, label="")
        if (decided := await self._steps.take("<manager>", step)) is None:
            return {"result": filler, "reason": ""}
        result, reason, changed = json.loads(decided)
        for name in changed.keys() & self._codecs.keys() if replayed else ():
            self._set(name, self._codecs[name].validate_python(changed[name]))
        return {"result": result, "reason": reason}

    def _dump(self) -> dict[str, Any]:
        dumped = {}
        for name, codec in self._codecs.items():
            with suppress(PydanticSerializationError):
                dumped[name] = codec.dump_python(getattr(self._manager, name), mode="json")
        return dumped

    def _set(self, name: str, value: object) -> None:
        # Past validation, which would run the owner's validators and refuse a frozen field.
        private = self._manager.__pydantic_private__ or {}
        (private if name in private else vars(self._manager))[name] = value


def _attributes(manager: GroupChatManager) -> dict[str, Any]:
    return vars(manager) | (manager.__pydantic_private__ or {})


def _codecs(manager: GroupChatManager) -> dict[str, TypeAdapter[Any]]:
    """For each attribute that is data. A service or a function is not the run's to change."""
    fields, codecs = type(manager).model_fields, {}
    for name, value in _attributes(manager).items():
        if callable(value) or isinstance(value, AIServiceClientBase | Kernel | Agent):
            continue
        undeclared = Any if value is None else type(value)
        with suppress(PydanticUserError, PydanticSerializationError, TypeError):
            annotation: Any = fields[name].annotation if name in fields else undeclared
            codec = _codec(annotation)
            codec.dump_python(value, mode="json")
            codecs[name] = codec
    return codecs


@cache
def _codec(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)
