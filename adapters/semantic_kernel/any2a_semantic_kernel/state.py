"""A conversation as it is stored between turns."""

from ast import literal_eval
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, Self

from pydantic import BaseModel, Field, PrivateAttr
from semantic_kernel.contents import AuthorRole, ChatHistory, ChatMessageContent
from semantic_kernel.contents.function_call_content import FunctionCallContent
from semantic_kernel.contents.function_result_content import FunctionResultContent

from any2a.adapter import GateState, ParsedMessages, ToolCall, Turn, encode_state
from any2a_semantic_kernel.content import user_message
from any2a_semantic_kernel.upgrade import upgraded

_SIGNATURE = "thought_signature"
_parsed = ParsedMessages[ChatMessageContent]()


class Conversation(BaseModel):
    """A chat history. Results join it once their round is whole; until then the gate has them."""

    history: ChatHistory = Field(default_factory=ChatHistory, exclude=True)
    gate: GateState = Field(default_factory=GateState)
    ending: str | None = None
    """The result with which a filter of the owner's ends the run, once its round is whole."""
    # Pydantic copies these defaults, which costs far less than its call of a default_factory.
    _round: list[FunctionCallContent] = PrivateAttr([])
    _input_at: int | None = PrivateAttr(default=None)
    _stored: dict[int, tuple[ChatMessageContent, Any]] = PrivateAttr({})
    """By `id`, each message and its stored form, so that a long history is converted only once."""

    @classmethod
    def load(cls, state: bytes | None) -> Self:
        fields = upgraded(state) if state else {}
        stored = fields.pop("history", {"messages": []})["messages"]
        self = cls.model_validate(fields)
        messages = _parsed.take(stored)
        messages += map(_message, stored[len(messages) :])
        _parsed.keep(stored, messages, len(state or b""))
        self.history.messages = messages
        self._stored = {id(pair[0]): pair for pair in zip(messages, stored, strict=True)}
        self._round = calls_in(messages[-1]) if messages else []
        return self

    def encode(self) -> bytes:
        known, messages = self._stored, self.history.messages
        known |= {id(each): (each, _fields(each)) for each in messages if id(each) not in known}
        history = {"messages": [known[id(message)][1] for message in messages]}
        return encode_state({"history": history, **self.model_dump(exclude_none=True)})

    def add(self, message: ChatMessageContent) -> None:
        self.history.add_message(message)
        if message.role == AuthorRole.ASSISTANT:
            self._round, self._input_at = calls_in(message), None

    def add_input(self, turn: Turn) -> None:
        self._input_at, self.ending = len(self.history), None
        self.add(user_message(turn))

    def drop_unanswered_input(self) -> None:
        if self._input_at is not None:
            del self.history.messages[self._input_at :]

    def open_calls(self) -> Sequence[ToolCall]:
        """A call goes by its place in the stored round, since some providers repeat ids."""
        calls = calls_in(self.history[-1]) if self.history.messages else []
        return [ToolCall(str(place), call.name or "") for place, call in enumerate(calls)]

    def content_of(self, call: ToolCall) -> FunctionCallContent:
        return self._round[int(call.id)]

    def add_result(self, call: ToolCall, text: str) -> None:
        """`text` stands in for the result of a call that the gate did not see finish."""
        result = text if (finished := self.gate.result_of(call)) is None else finished
        make = FunctionResultContent.from_function_call_content_and_result
        self.add(make(self.content_of(call), result).to_chat_message_content())

    def replace_unread_results(self, text: str) -> None:
        for message in takewhile(
            lambda m: m.role != AuthorRole.ASSISTANT, self.history.messages[::-1]
        ):
            for item in message.items:
                if isinstance(item, FunctionResultContent):
                    item.result = text
                    self._stored.pop(id(message), None)

    def rounds_since_input(self) -> list[ChatMessageContent]:
        """The calls and results that the history ends with."""
        backwards = reversed(self.history.messages)
        return list(takewhile(lambda m: m.role == AuthorRole.TOOL or calls_in(m), backwards))[::-1]


def calls_in(message: ChatMessageContent) -> list[FunctionCallContent]:
    return [item for item in message.items if isinstance(item, FunctionCallContent)]


def _fields(message: ChatMessageContent) -> dict[str, Any]:
    # Metadata can hold the KernelArguments, secrets included. Only a call's is needed again.
    unstored: Any = {"metadata": True, "items": {"__all__": {"metadata"}}}
    fields = message.model_dump(mode="json", exclude=unstored, exclude_none=True)
    for item, stored in zip(message.items, fields["items"], strict=True):
        if isinstance(item, FunctionCallContent):
            stored["metadata"] = {key: str(value) for key, value in item.metadata.items()}
    return fields


def _message(fields: dict[str, Any]) -> ChatMessageContent:
    message = ChatMessageContent.model_validate(fields)
    for item in message.items:
        # Gemini's thought signature is bytes, which are stored as a Python literal.
        if item.metadata.get(_SIGNATURE, "").startswith(("b'", 'b"')):
            item.metadata[_SIGNATURE] = literal_eval(item.metadata[_SIGNATURE])
    return message
