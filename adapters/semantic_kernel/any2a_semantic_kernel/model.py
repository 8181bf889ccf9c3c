"""One request to a model: what it said, what it cost, and why it ended."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from functools import partial, reduce
from operator import add
from traceback import walk_tb
from typing import Any
from uuid import uuid4

from pydantic import BaseModel
from semantic_kernel.connectors.ai.chat_completion_client_base import ChatCompletionClientBase
from semantic_kernel.contents import AuthorRole, ChatMessageContent

from any2a.adapter import Answer, Refused, Turn, Usage, check_ending, json_answer
from any2a_semantic_kernel.content import calls_in


def stand_in(
    service: Any, turn: Turn, for_agent: Callable[..., AsyncIterator[list[Any]]] | None = None
) -> Any:
    """A copy of a chat service that counts each request. Anything else stays as it is.

    `for_agent` takes an agent's requests over. It is called as `ModelResponse.read` is.
    """
    if not isinstance(service, ChatCompletionClientBase):
        return service

    def respond(streaming: bool, *args: Any, **options: Any) -> AsyncIterator[list[Any]]:
        # The owner's code may select a service too. The agent passes its arguments to it.
        read = for_agent if for_agent and "arguments" in options else ModelResponse(turn).read
        return read(service, streaming, *args, **options)

    async def whole(*args: Any, **options: Any) -> list[Any]:
        return [choices async for choices in respond(False, *args, **options)][-1]

    stream = partial(respond, True)
    ours = {"get_chat_message_contents": whole, "get_streaming_chat_message_contents": stream}
    return service.model_copy(update=ours)


class ModelResponse:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._parts: list[Any] = []
        self._output_type: Any = None
        self.truncated = False

    async def read(
        self, service: Any, streaming: bool, chat_history: Any, settings: Any, **options: Any
    ) -> AsyncGenerator[list[Any], None]:
        known = len(chat_history)
        try:
            if streaming:
                chunks = service.get_streaming_chat_message_contents(
                    chat_history, settings, **options
                )
                async with aclosing(chunks):
                    async for choices in chunks:
                        self._parts += (_mended(c) for c in choices if c.choice_index == 0)
                        yield choices
            else:
                choices = await service.get_chat_message_contents(chat_history, settings, **options)
                self._parts += map(_mended, choices[:1])
                yield choices
        except Exception as error:
            _check_unread_ending(error)
            raise
        finally:
            self._count(chat_history.messages[known:])
        self._output_type, reasons = _output_type(settings), filter(None, map(_reason, self._parts))
        is_text = not (self._output_type or any(map(calls_in, self._parts)))
        usable = is_text and any(part.content.strip() for part in self._parts)
        self.truncated = check_ending(next(reasons, None), usable=usable)

    def _count(self, added: list[ChatMessageContent]) -> None:
        """A service that runs calls itself, as for a prompt function, adds each round it asks."""
        requests = [[message] for message in added if calls_in(message)]
        if not (self._parts and self._parts[-1].role == "tool"):  # Or a filter has ended it.
            requests.append(self._parts)
        for parts in requests:
            self._turn.add_usage(_usage(parts))

    def message(self, name: str) -> ChatMessageContent:
        """It has no items if the model said nothing: providers refuse such a message."""
        text = "".join(part.content for part in self._parts)
        message = ChatMessageContent(AuthorRole.ASSISTANT, content=text.strip() and text, name=name)
        if calling := [part for part in self._parts if calls_in(part)]:
            message.items += calls_in(reduce(add, calling))
        return message

    def answer(self, text: str) -> Answer:
        wanted = self._output_type
        return json_answer(text, wanted) if wanted else Answer(text, truncated=self.truncated)


def _output_type(settings: Any) -> Any:
    """The type of the JSON that the settings ask for, or `None` for text."""
    fields = vars(settings)
    wanted = fields.get("response_format") or fields.get("response_schema")
    if wanted in (None, {"type": "text"}):
        return Any if fields.get("response_mime_type") == "application/json" else None
    return wanted if isinstance(wanted, type) and issubclass(wanted, BaseModel) else Any


def _reason(part: Any) -> object:
    """The provider's own word, since Semantic Kernel drops a refusal and most of Gemini's."""
    for choice in getattr(part.inner_content, "choices", ()):
        said = getattr(choice, "delta", None) or getattr(choice, "message", None)
        if getattr(said, "refusal", None):
            return "refusal"
    return part.metadata.get("finish_reason") or part.finish_reason


def _check_unread_ending(error: Exception) -> None:
    """Two connectors crash on an ending that they do not know, so read it from the crash."""
    if isinstance(cause := error.__cause__ or error, KeyError) and cause.args:
        check_ending(cause.args[0], usable=False)  # Anthropic's stop reason.
    for frame, _ in walk_tb(error.__traceback__):
        response = frame.f_locals.get("chunk") or frame.f_locals.get("response")
        if getattr(getattr(response, "prompt_feedback", None), "block_reason", None):
            raise Refused("safety") from error  # Gemini's response has no candidates.


def _mended(part: Any) -> Any:
    """Gemini's connector gives thoughts as text, and would merge two calls of one function."""
    for candidate in getattr(part.inner_content, "candidates", ())[:1]:
        thoughts = [p.text for p in getattr(candidate.content, "parts", None) or () if p.thought]
        part.items = [item for item in part.items if getattr(item, "text", "") not in thoughts]
        for call in calls_in(part):
            call.id = uuid4().hex
    return part


def _usage(parts: list[Any]) -> Usage:
    counts: dict[str, Any] = {}
    for part in parts:
        gemini = getattr(part.inner_content, "usage_metadata", None)
        for usage in filter(None, (part.metadata.get("usage"), gemini)):
            counts |= {name: count for name, count in dict(usage).items() if count}
    read = counts.get("prompt_tokens") or counts.get("input_tokens", 0)
    written = counts.get("completion_tokens") or counts.get("output_tokens", 0)
    return Usage(read, written + counts.get("thoughts_token_count", 0), 1)
