"""How a turn and the history become a runnable's input, unless the owner says."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, get_origin

from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, get_buffer_string
from langchain_core.prompts import BasePromptTemplate, ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnableAssign, RunnableParallel, RunnablePassthrough
from langchain_core.runnables.history import RunnableWithMessageHistory

from any2a.adapter import Rejected, Turn
from any2a_langchain.messages import content_of, human_message
from any2a_langchain.structure import AnyRunnable, is_classic, reachable, steps_of

_TEXT_KEYS = ("input", "question", "query", "message", "text")
_HISTORY_KEYS = ("chat_history", "history")
_SCRATCHPAD = "agent_scratchpad"


class Inputs:
    """Knows where a runnable takes the caller's text, and where the history.

    `memory` is that of a classic chain, which is served without it.
    """

    def __init__(self, runnable: AnyRunnable, memory: Any) -> None:
        first = steps_of(runnable)[0]
        parts = list(reachable(runnable, into_tools=False))
        prompts = [part for part in parts if isinstance(part, BasePromptTemplate)]
        self._memory = memory
        self._only_messages = isinstance(first, BaseChatModel)
        self._slots = [name for name in _placeholders(prompts) if name != _SCRATCHPAD]

        # A prompt that words one retrieved document is filled from that document.
        filled = (each for each in prompts if "page_content" not in each.input_variables)
        named = [name for prompt in filled for name in prompt.input_variables]
        declared = getattr(first, "input_keys", None) if is_classic(first, "Chain") else None
        made = {_SCRATCHPAD, *_made_keys(parts)} - set(_TEXT_KEYS)
        keys = [key for key in dict.fromkeys(declared or named) if key not in made]
        in_text = [key for key in keys if key in _HISTORY_KEYS]
        self.history_key: str | None = next(iter([*self._slots, *in_text]), None)
        if memory is not None:
            self.history_key = memory.memory_variables[0]
        self._keys = [key for key in keys if key != self.history_key]
        if isinstance(first, RunnableWithMessageHistory):
            self.history_key = None
            self._keys = [key for key in self._keys if key != first.history_messages_key]
        if not _takes_dict(first):
            self._keys, self.history_key = [], None
        usual = [key for key in _TEXT_KEYS if key in self._keys]
        self._text_key = self._keys[0] if len(self._keys) == 1 else next(iter(usual), None)
        self.are_known = bool(self._keys or self.history_key) or not _takes_dict(first)

    @property
    def remembers(self) -> bool:
        return self._only_messages or self.history_key is not None

    @property
    def take_media(self) -> bool:
        """In a text variable, an image would reach the model as a Python `repr`."""
        return self._only_messages or (self.history_key in self._slots and self._memory is None)

    def said(self, turn: Turn) -> list[BaseMessage]:
        """The turn as the model sees it. Files go before a text variable, in the history."""
        if turn.media and self._keys:
            return [HumanMessage(content_of("", turn.media)), HumanMessage(_text_of(turn))]
        return [human_message(turn)]

    def of(self, turn: Turn) -> Any:
        """The input, but for the history."""
        if not self._keys:
            return {} if self.history_key else turn.prompt
        if len(self._keys) == 1:
            return {self._keys[0]: _text_of(turn)}
        given = dict(_object_in(turn))
        if self._text_key and turn.text:
            given.setdefault(self._text_key, turn.text)
        if missing := [key for key in self._keys if key not in given]:
            raise Rejected(
                f"This agent takes a JSON object, as data or as text, with the keys "
                f"{', '.join(self._keys)}. It lacks {', '.join(missing)}."
            )
        return {key: given[key] for key in self._keys}

    def with_history(self, given: Any, earlier: list[BaseMessage], said: list[BaseMessage]) -> Any:
        if self._only_messages and isinstance(given, str):
            return [*earlier, *said]
        if self.history_key is None or not isinstance(given, Mapping):
            return given
        messages = [*earlier, *(said[:-1] if self._keys else said)]
        history: Any = messages
        if self._memory is not None:
            held = InMemoryChatMessageHistory(messages=_only_talk(messages))
            memory = self._memory.model_copy(update={"chat_memory": held})
            history = memory.load_memory_variables({})[self.history_key]
        elif self.history_key not in self._slots:
            history = get_buffer_string(_only_talk(messages))
        return {self.history_key: history, **given}


def _placeholders(prompts: Sequence[object]) -> list[str]:
    chats = (prompt for prompt in prompts if isinstance(prompt, ChatPromptTemplate))
    slots = (m for chat in chats for m in chat.messages if isinstance(m, MessagesPlaceholder))
    return [slot.variable_name for slot in slots]


def _made_keys(parts: Sequence[object]) -> set[str]:
    return {key for part in parts if isinstance(part, RunnableParallel) for key in part.steps__}


def _takes_dict(first: AnyRunnable) -> bool:
    if isinstance(first, RunnableParallel):
        # As in {"context": retriever, "question": RunnablePassthrough()}.
        starts = [steps_of(branch)[0] for branch in first.steps__.values()]
        return not any(isinstance(start, RunnablePassthrough) for start in starts)
    if isinstance(first, RunnableWithMessageHistory):
        return bool(first.input_messages_key)
    if isinstance(first, BasePromptTemplate | RunnableAssign) or is_classic(first, "Chain"):
        return True
    with suppress(TypeError):  # It does not say.
        return (get_origin(first.InputType) or first.InputType) is dict
    return False


def _text_of(turn: Turn) -> str:
    # Some providers refuse an empty message.
    return turn.prompt or ", ".join(file.name for file in turn.media)


def _object_in(turn: Turn) -> Mapping[str, Any]:
    given = turn.data[0] if turn.data else None
    with suppress(ValueError):
        given = given or json.loads(turn.text)
    return given if isinstance(given, Mapping) else {}


def _only_talk(messages: list[BaseMessage]) -> list[BaseMessage]:
    """What LangChain's own memory keeps: no tool calls, and no results."""
    return [
        message
        for message in messages
        if isinstance(message, HumanMessage)
        or (isinstance(message, AIMessage) and not message.tool_calls)
    ]
