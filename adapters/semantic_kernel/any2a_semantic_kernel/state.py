"""A conversation as it is stored between turns."""

import json
from itertools import takewhile
from typing import Literal
from uuid import uuid4

from pydantic import BaseModel, Field, PrivateAttr
from semantic_kernel.contents import (
    AuthorRole,
    ChatHistory,
    ChatMessageContent,
    FunctionCallContent,
    FunctionResultContent,
)


class Pause(BaseModel):
    """A call that waits for an answer."""

    call: FunctionCallContent
    kind: Literal["approval", "question", "relay", "agent"]
    # Not the call's id, which some providers leave out or repeat.
    id: str = Field(default_factory=lambda: uuid4().hex)
    link: str = ""
    """For a relay: the remote conversation."""
    inner: "Conversation | None" = None
    """For an agent used as a plugin: its own conversation, which holds the pauses."""


class Conversation(BaseModel):
    """A chat history, whose last calls have no result if they paused or were cut short."""

    history: ChatHistory = Field(default_factory=ChatHistory)
    pauses: list[Pause] = []
    _input: list[ChatMessageContent] = PrivateAttr(default_factory=list)
    """What the caller has said in this turn, since the model last spoke."""

    def add(self, message: ChatMessageContent) -> None:
        # A result's metadata holds the KernelArguments, secrets included. A call's must stay:
        # some providers want their signature back.
        for content in (message, *message.items):
            if content.metadata and not isinstance(content, FunctionCallContent):
                content.metadata = {}
        self.history.add_message(message)
        if message.role == AuthorRole.ASSISTANT:
            self._input.clear()

    def add_input(self, message: ChatMessageContent) -> None:
        self.add(message)
        self._input.append(message)

    def drop_unanswered_input(self) -> None:
        """The model may have refused it, and would in every later turn."""
        dropped = set(map(id, self._input))
        self.history.messages = [m for m in self.history.messages if id(m) not in dropped]

    def tool_rounds(self) -> int:
        """How often the model has called tools since the user's last message."""
        latest = takewhile(lambda m: m.role != AuthorRole.USER, reversed(self.history.messages))
        return sum(any(isinstance(item, FunctionCallContent) for item in m.items) for m in latest)

    def close_open_calls(self, note: str) -> None:
        self.pauses = []
        answered: list[str | None] = []
        for message in reversed(self.history.messages):
            for item in message.items:
                if isinstance(item, FunctionResultContent):
                    answered.append(item.id)
                elif isinstance(item, FunctionCallContent):
                    try:
                        answered.remove(item.id or "unknown")
                    except ValueError:
                        self.add(result_message(item, note))
            if message.role != AuthorRole.TOOL:
                break

    def encode(self) -> bytes:
        fields = self.model_dump(exclude_none=True)
        # Pydantic's own writer refuses lone surrogates, which a model's stream can hold.
        return json.dumps(fields, ensure_ascii=False, default=str).encode(errors="replace")


def result_message(call: FunctionCallContent, result: object) -> ChatMessageContent:
    content = FunctionResultContent.from_function_call_content_and_result(call, result)
    return content.to_chat_message_content()
