"""Makes the stored messages whole before new input, so that a provider takes them."""

from collections.abc import Iterator, Mapping
from typing import Any
from uuid import uuid4

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolCall,
    ToolMessage,
    convert_to_messages,
)
from langgraph.channels import LastValue
from langgraph.types import Command, Overwrite, StateSnapshot

from any2a.adapter import DENIED, INTERRUPTED, UNKEPT_RESULT
from any2a_langchain.messages import is_blank
from any2a_langgraph.calls import unanswered
from any2a_langgraph.state import Thread


async def reopen(thread: Thread, graph_input: Any, note: str) -> Any:
    """New input, with a result for every open call, and without what the provider refuses."""
    channel = thread.graph.channels.get("messages")
    replaces = isinstance(channel, LastValue)  # With no reducer, input replaces the history.
    if channel is None or thread.previous is None or not isinstance(graph_input, Mapping):
        return graph_input
    if thread.is_whole and not replaces:
        return graph_input
    snapshot = await thread.graph.aget_state(thread.previous, subgraphs=True)
    stored = messages_of(snapshot)
    history = await _closed_history(thread, snapshot, note)
    if thread.before.refused:
        history = _without_unread(history, notes=(note, DENIED, INTERRUPTED))
    history = [message for message in history if not is_blank(message)]

    new = graph_input.get("messages", [])
    new = new if isinstance(new, list) else [new]
    if replaces:
        return {**graph_input, "messages": [*history, *new]}
    if history == stored:
        return graph_input
    if history[: len(stored)] == stored:
        return {**graph_input, "messages": [*history[len(stored) :], *new]}
    return {**graph_input, "messages": Overwrite([*history, *_as_reduced(new, stored)])}


def _without_unread(history: list[Any], notes: tuple[str, ...]) -> list[Any]:
    """Of what came after the model last spoke, results become a note and the caller's words go."""
    spoken = (n for n, m in enumerate(history, 1) if isinstance(m, AIMessage) and not is_blank(m))
    read = max(spoken, default=0)
    unread = [
        m.model_copy(update={"content": UNKEPT_RESULT})
        if isinstance(m, ToolMessage) and m.content not in notes
        else m
        for m in history[read:]
        if not isinstance(m, HumanMessage)
    ]
    return [*history[:read], *unread]


def _as_reduced(new: list[Any], stored: list[Any]) -> list[Any]:
    """`Overwrite` bypasses the reducer, which would have made messages of these, with ids."""
    if not all(isinstance(message, BaseMessage) for message in stored):
        return new
    return [m.model_copy(update={"id": m.id or str(uuid4())}) for m in convert_to_messages(new)]


async def _closed_history(thread: Thread, snapshot: StateSnapshot, note: str) -> list[Any]:
    # New input discards unfinished tasks, and with them the results that they already have.
    history = list(messages_of(snapshot))
    for task in snapshot.tasks:
        if isinstance(task.state, StateSnapshot) and task.state.tasks:
            known = {getattr(message, "id", None) for message in history}
            messages = await _closed_history(thread, task.state, note)
            new = [m for m in messages if getattr(m, "id", None) not in known]
            # Not those of a subgraph that has a history of its own, or that a tool runs.
            if len(new) < len(messages) and not open_calls(history):
                history += new
    if calls := open_calls(history):
        saved = await thread.saver.aget_tuple(snapshot.config)
        written = [value for _, _, value in saved.pending_writes or ()] if saved else []
        results = {result.tool_call_id: result for result in _tool_results(written)}
        history += [results.get(call["id"] or "") or unanswered(call, note) for call in calls]
    return history


def _tool_results(written: Any) -> Iterator[ToolMessage]:
    match written:
        case ToolMessage():
            yield written
        case list(values) | Command(update={"messages": values}):
            for value in values:
                yield from _tool_results(value)


async def last_message_id(thread: Thread) -> str | None:
    if thread.previous is None or "messages" not in thread.graph.channels:
        return None
    messages = messages_of(await thread.graph.aget_state(thread.previous))
    # Blank responses and the caller's words may be taken out before the new input.
    kept = (m for m in reversed(messages) if isinstance(m, AIMessage | ToolMessage))
    return next((message.id for message in kept if not is_blank(message)), None)


def after_message(output: Any, id: str | None) -> Any:
    """The output without that message and those before it."""
    match output:
        case {"messages": list(messages)} if id:
            ids = [getattr(message, "id", None) for message in messages]
            if id in ids:
                return {**output, "messages": messages[ids.index(id) + 1 :]}
    return output


def ends_on_call(output: Any) -> bool:
    match output:
        case {"messages": list(messages)}:
            return bool(open_calls(messages))
    return False


def messages_of(snapshot: StateSnapshot) -> list[Any]:
    match snapshot.values:
        case {"messages": list(messages)}:
            return messages
    return []


def open_calls(messages: list[Any]) -> list[ToolCall]:
    answered = set()
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return [call for call in message.tool_calls if call["id"] not in answered]
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
    return []
