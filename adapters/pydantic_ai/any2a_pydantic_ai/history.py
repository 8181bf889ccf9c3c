"""A conversation's messages, as `ChatAdapter` edits them and as they are stored."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic_ai import (
    ConversationTypeAdapter,
    DeferredToolRequests,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    RetryFeedbackPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)

from any2a.adapter import ParsedMessages, ToolCall, Turn, encode_state
from any2a_pydantic_ai.content import user_message
from any2a_pydantic_ai.ended_calls import EndedCalls

_REQUESTS = TypeAdapter[DeferredToolRequests | None](DeferredToolRequests | None)
_parsed = ParsedMessages[ModelMessage]()


class _Extras(BaseModel):
    """What is stored beside a `Conversation`'s own fields. Only add fields, each with a default."""

    kept_deps: dict[str, Any] = {}
    ended_calls: dict[str, Any] = {}


class Messages:
    """The `History` of a Pydantic AI agent.

    It is stored as JSON that `ConversationTypeAdapter` reads, with each message on a line of its
    own, so that a turn encodes only the messages that it adds or replaces, and parses few more.
    One that `may_be_edited` in place is parsed and encoded whole.
    """

    def __init__(self, state: bytes | None, *, may_be_edited: bool = False) -> None:
        self._may_be_edited = may_be_edited
        self.messages: list[ModelMessage] = []
        self.waiting: DeferredToolRequests | None = None
        """The calls that the last run paused for."""
        self.answered: Collection[str] = ()
        """The ids of the calls whose results are the caller's answers in this turn."""
        self._encoded: dict[int, tuple[ModelMessage, bytes]] = {}
        extras = _Extras() if state is None else self._read(state)
        self.kept_deps = extras.kept_deps
        self.ended_calls = EndedCalls(extras.ended_calls)
        self._before_input: list[ModelMessage] | None = None
        self._last_spoke = self._when_model_spoke()

    def _read(self, state: bytes) -> _Extras:
        opening, *lines = state.split(b"\n")
        known = _parsed.take(lines[:-1])
        stored = ConversationTypeAdapter.validate_json(b"".join([opening, *lines[len(known) :]]))
        self.messages, self.waiting = known + stored.messages, stored.deferred_tool_requests
        if not lines:  # The first release wrote one line.
            return _Extras()
        settled = self._settled()
        _parsed.keep(lines[: len(settled)], settled, len(state))
        for message, line in zip(settled, lines, strict=False):
            self._encoded[id(message)] = message, line.removesuffix(b",")
        return _Extras.model_validate_json(b"{" + lines[-1].removeprefix(b"],"))

    def encode(self) -> bytes:
        known, settled = self._encoded, self._settled()
        for message in settled:
            if id(message) not in known:
                known[id(message)] = message, _encode(message)
        lines = [known[id(message)][1] for message in settled]
        lines += map(_encode, self.messages[len(settled) :])
        rest = {
            "deferred_tool_requests": _REQUESTS.dump_python(
                self.waiting, mode="json", fallback=repr
            ),
            "kept_deps": self.kept_deps,
            "ended_calls": self.ended_calls.records,
        }
        return b'{"messages":[\n%b\n],%b' % (b",\n".join(lines), encode_state(rest)[1:])

    def _settled(self) -> list[ModelMessage]:
        """The messages before the model's last. Later ones may still be changed in place."""
        return [] if self._may_be_edited else self.messages[: max(self._after_model() - 1, 0)]

    def open_calls(self) -> Sequence[ToolCall]:
        place = self._after_model()
        parts = [part for message in self.messages[max(place - 1, 0) :] for part in message.parts]
        closed = {part.tool_call_id for part in parts if isinstance(part, ToolReturnPart)}
        return [
            ToolCall(part.tool_call_id, part.tool_name)
            for part in parts
            if isinstance(part, ToolCallPart) and part.tool_call_id not in closed
        ]

    def add_result(self, call: ToolCall, text: str) -> None:
        # A process that died for good may have finished the call.
        part = self.ended_calls.result_of(call) or ToolReturnPart(
            call.name, text, call.id, outcome="interrupted"
        )
        self.messages.append(ModelRequest([part]))

    def add_input(self, turn: Turn) -> None:
        self.next_round()
        self._before_input = self.without_unsent_input()
        self.messages.append(ModelRequest([UserPromptPart(user_message(turn))]))

    def next_round(self) -> None:
        """Forget the calls of the model's last response, which all have results now."""
        self.waiting = None
        self.ended_calls.records.clear()

    def without_unsent_input(self) -> list[ModelMessage]:
        messages = list(self.messages)
        while messages and _is_unsent_input(messages[-1]):
            messages.pop()
        return messages

    def unsent_input(self) -> str | list[UserContent] | None:
        """The prompt for the run. A turn that needed a sign-in first may have left part of it."""
        unsent = self.messages[len(self.without_unsent_input()) :]
        said = [p.content for m in unsent for p in m.parts if isinstance(p, UserPromptPart)]
        items = [item for each in said for item in ([each] if isinstance(each, str) else each)]
        return said[0] if len(said) == 1 and isinstance(said[0], str) else items or None

    def drop_unanswered_input(self) -> None:
        unanswered = self._when_model_spoke() == self._last_spoke
        if unanswered and self._before_input is not None:
            self.messages = self._before_input
            return
        answers = self.answered if unanswered else ()
        self._rewrite_unread(
            [
                part
                for part in self._unread()
                if not (isinstance(part, ToolReturnPart) and part.tool_call_id in answers)
                and not (isinstance(part, RetryFeedbackPart) and part.retry.cause == "no_output")
            ]
        )

    def replace_unread_results(self, text: str) -> None:
        self._rewrite_unread(
            [
                ToolReturnPart(part.tool_name, text, part.tool_call_id, metadata=part.metadata)
                # The others are Pydantic AI's words or ours, such as a denial.
                if isinstance(part, ToolReturnPart)
                and part.outcome not in ("denied", "interrupted")
                else part
                for part in self._unread()
                if not isinstance(part, UserPromptPart)  # A tool's `ToolReturn.content`.
            ]
        )

    def _unread(self) -> list[Any]:
        """The parts of the requests since the model last said anything."""
        later = self.messages[self._after_model() :]
        return [part for each in later if isinstance(each, ModelRequest) for part in each.parts]

    def _rewrite_unread(self, parts: list[Any]) -> None:
        """This also takes out the empty responses that failed requests have left."""
        place = self._after_model()
        requests = [each for each in self.messages[place:] if isinstance(each, ModelRequest)]
        self.messages = self.messages[:place] + [
            replace(r, parts=parts) for r in requests[:1] if parts
        ]

    def _after_model(self) -> int:
        """The index after the model's last response that says anything, or 0."""
        for place in range(len(self.messages), 0, -1):
            if isinstance(message := self.messages[place - 1], ModelResponse) and speaks(message):
                return place
        return 0

    def _when_model_spoke(self) -> object:
        place = self._after_model()
        return self.messages[place - 1].timestamp if place else None


def speaks(response: ModelResponse) -> bool:
    return any(
        not isinstance(part, ThinkingPart) and getattr(part, "content", True)
        for part in response.parts
    )


def _is_unsent_input(message: ModelMessage) -> bool:
    """A run stamps each request that it makes."""
    return message.timestamp is None and all(isinstance(p, UserPromptPart) for p in message.parts)


def _encode(message: ModelMessage) -> bytes:
    # `dump_json` would fail the turn over a lone surrogate from the model.
    [fields] = ModelMessagesTypeAdapter.dump_python([message], mode="json", fallback=repr)
    return encode_state(fields)
