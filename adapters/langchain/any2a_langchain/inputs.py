"""How a turn and the history become a runnable's input, unless the owner says."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, get_origin

from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    get_buffer_string,
    trim_messages,
)
from langchain_core.prompts import BasePromptTemplate, ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnableAssign, RunnableParallel, RunnablePassthrough
from langchain_core.runnables.history import RunnableWithMessageHistory

from any2a.adapter import Rejected, Turn
from any2a_langchain.messages import content_of, human_message
from any2a_langchain.structure import AnyRunnable, is_classic, made_keys, reachable, steps_of

_TEXT_KEYS = ("input", "question", "query", "message", "text")
_HISTORY_KEYS = ("chat_history", "history")
_SCRATCHPAD = "agent_scratchpad"


class _Talk(list[BaseMessage]):
    """Messages for a step to word. If it only passes them on or cuts them, they word themselves."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return _Talk(found) if isinstance(index, slice) else found

    def __str__(self) -> str:
        return get_buffer_string(_only_talk(self))


class Inputs:
    """Knows where a runnable takes the caller's text, and where the history.

    `memory` is that of a classic chain, which is served without it. If `mapped`, the owner's
    function makes the input.
    """

    def __init__(self, runnable: AnyRunnable, memory: Any, *, mapped: bool) -> None:
        first = steps_of(runnable)[0]
        parts = list(reachable(runnable, into_tools=False))
        prompts = [part for part in parts if isinstance(part, BasePromptTemplate)]
        self._memory = memory
        self._instructions = _instructions_in(memory)
        self._only_messages = _takes_messages(first)
        self._slots = [name for name in _placeholders(prompts) if name != _SCRATCHPAD]

        # A prompt that words one retrieved document is filled from that document.
        filled = (each for each in prompts if "page_content" not in each.input_variables)
        named = [name for prompt in filled for name in prompt.input_variables]
        made = made_keys(parts)
        keys = list(dict.fromkeys(_declared_keys(first) or named))
        usual_history = [key for key in [*self._slots, *keys] if key in _HISTORY_KEYS]
        self.history_key: str | None = next(iter([*usual_history, *self._slots]), None)
        if memory is not None:
            self.history_key = memory.memory_variables[0]
        inner = {self.history_key, _SCRATCHPAD, *made.difference(_TEXT_KEYS)}
        self._keys = [key for key in keys if key not in inner]
        if isinstance(first, RunnableWithMessageHistory):
            self.history_key = None
            self._keys = [key for key in self._keys if key != first.history_messages_key]
        if not (mapped or _takes_dict(first)):
            self._keys, self.history_key = [], None
        usual = [key for key in _TEXT_KEYS if key in self._keys]
        # A step that writes such a key either passes the text on, or replaces it.
        self._text_keys = [key for key in usual if key in made]
        self._text_keys += [key for key in usual if key not in made][:1]
        words_history = self.history_key in made or _words_history(first)
        self._as_text = not (words_history or self.history_key in self._slots)
        self._as_pairs = words_history and _declares_pairs(runnable, self.history_key)
        self.are_known = bool(self._keys or self.history_key) or not _takes_dict(first)

    @property
    def remembers(self) -> bool:
        return self._only_messages or self.history_key is not None

    @property
    def take_media(self) -> bool:
        """In a text variable, an image would reach the model as a Python `repr`."""
        is_plain = self._memory is None and not self._as_pairs
        return self._only_messages or (self.history_key in self._slots and is_plain)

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
        if turn.text:
            given = dict.fromkeys(self._text_keys, turn.text) | given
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
            held = InMemoryChatMessageHistory(messages=[*self._instructions, *_only_talk(messages)])
            memory = self._memory.model_copy(update={"chat_memory": held})
            history = memory.load_memory_variables({})[self.history_key]
        elif self._as_pairs:
            talk = pairwise(_only_talk(messages))
            history = [(one.text, other.text) for one, other in talk if other.type == "ai"]
        elif self._as_text:
            history = str(_Talk(messages))
        elif self.history_key not in self._slots:
            history = _Talk(messages)
        return {self.history_key: history, **given}


def _placeholders(prompts: Sequence[object]) -> list[str]:
    """Those that the owner has not filled."""
    return [
        slot.variable_name
        for chat in prompts
        if isinstance(chat, ChatPromptTemplate)
        for slot in chat.messages
        if isinstance(slot, MessagesPlaceholder)
        and not chat.partial_variables.get(slot.variable_name)
    ]


def _declared_keys(first: Any) -> list[str]:
    """All that a chain takes, if its first step can tell. Later prompts get what steps make."""
    if isinstance(first, BasePromptTemplate):
        return first.input_variables
    return first.input_keys if is_classic(first, "Chain") else []


def _words_history(first: Any) -> bool:
    return is_classic(first, "BaseConversationalRetrievalChain") and not first.get_chat_history


def _declares_pairs(runnable: AnyRunnable, key: str | None) -> bool:
    """Whether `with_types` asks for (human, AI) pairs, as LangChain's templates do."""
    with suppress(TypeError):  # It does not say.
        hint = getattr(runnable.InputType, "__annotations__", {}).get(key)
        return "tuple[str, str]" in str(hint).lower()
    return False


def _instructions_in(memory: Any) -> list[BaseMessage]:
    """What the owner put in a memory for every conversation. The rest of it may be somebody's."""
    held = getattr(memory, "chat_memory", None)
    messages = held.messages if isinstance(held, InMemoryChatMessageHistory) else []
    return [message for message in messages if isinstance(message, SystemMessage)]


def _takes_messages(first: AnyRunnable) -> bool:
    """A model does, and `trim_messages` and its kin, which would split a text into letters."""
    function = getattr(getattr(first, "func", None), "func", None)
    module = getattr(function, "__module__", None)
    return isinstance(first, BaseChatModel) or module == trim_messages.__module__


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
