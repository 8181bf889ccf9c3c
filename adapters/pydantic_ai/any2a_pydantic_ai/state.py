"""A conversation between turns."""

import json
from collections.abc import Container
from dataclasses import replace

from pydantic_ai import (
    Conversation,
    ConversationTypeAdapter,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    RunUsage,
    ToolCallPart,
    ToolReturnPart,
)

from any2a.adapter import Turn


def load(turn: Turn) -> Conversation:
    """The conversation to run on. For new input, its open calls are closed."""
    saved = turn.load(ConversationTypeAdapter.validate_json) or Conversation()
    # Usage that was carried over would count every turn against one limit.
    saved = replace(saved, usage=RunUsage(), conversation_id=turn.conversation_key)
    if turn.resumes:
        return saved
    closed = [
        ToolReturnPart(call.tool_name, turn.closing_note, call.tool_call_id, outcome="interrupted")
        for call in _open_calls(saved.messages)
    ]
    messages = [*saved.messages, ModelRequest(closed)] if closed else saved.messages
    return replace(saved, messages=messages, deferred_tool_requests=None)


def save(turn: Turn, conversation: Conversation) -> None:
    """Store the messages and the pause, in the form that `ConversationTypeAdapter` reads.

    Its own writer would fail the turn over a tool's metadata that JSON cannot hold, or over a
    lone surrogate from the model.
    """
    fields = ConversationTypeAdapter.dump_python(
        conversation, mode="json", include={"deferred_tool_requests"}, fallback=repr
    )
    fields["messages"] = ModelMessagesTypeAdapter.dump_python(
        conversation.messages, mode="json", fallback=repr
    )
    turn.save(
        json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    )


def without_results(conversation: Conversation, calls: Container[str]) -> Conversation:
    """The conversation with these calls of the model's last response open again."""
    messages = list(conversation.messages)
    kept: list[ModelRequestPart] = []
    # A request that failed leaves an empty response behind it.
    while messages and (isinstance(messages[-1], ModelRequest) or not messages[-1].parts):
        if isinstance(request := messages.pop(), ModelRequest):
            kept[:0] = [p for p in request.parts if getattr(p, "tool_call_id", "") not in calls]
    return replace(conversation, messages=[*messages, ModelRequest(kept)] if kept else messages)


def _open_calls(messages: list[ModelMessage]) -> list[ToolCallPart]:
    answered: set[str] = set()
    for message in reversed(messages):
        if isinstance(message, ModelResponse):
            return [call for call in message.tool_calls if call.tool_call_id not in answered]
        answered.update(p.tool_call_id for p in message.parts if isinstance(p, ToolReturnPart))
    return []
