"""What a run's models and tools do, seen through callbacks. The LangGraph adapter uses this too."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, Generation, LLMResult

from any2a.adapter import (
    Answer,
    Delta,
    Emit,
    Progress,
    Refused,
    Turn,
    Usage,
    check_ending,
    explain_model_error,
    was_refused,
)
from any2a_langchain.messages import is_blank

# OpenAI's client raises these for structured output, in place of giving the response.
_REASON_OF_ERROR = {
    "LengthFinishReasonError": "length",
    "ContentFilterFinishReasonError": "content_filter",
}


@contextmanager
def explain_cut_off() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        check_ending(_REASON_OF_ERROR.get(type(error).__name__), usable=False)
        raise


@dataclass
class ModelCall:
    """One request to a model."""

    messages: Sequence[BaseMessage]
    metadata: Mapping[str, Any]
    tags: Sequence[str]
    has_tools: bool
    in_tool: bool
    streams: bool | None = None
    """Settled by the first text."""


class Watch(BaseCallbackHandler):
    """Owns one turn's deltas, progress and usage, and stops it at a response that is no answer."""

    run_inline = raise_error = True

    def __init__(self, turn: Turn, emit: Emit, *, reports_own_tools: bool = True) -> None:
        self.tool_started = False
        self.saw_blank = False
        """Whether a response was empty or only reasoning."""
        self._turn, self._emit = turn, emit
        self._reports_own_tools = reports_own_tools
        self._task = asyncio.current_task()
        self._calls: dict[UUID, ModelCall] = {}
        self._in_tools: set[UUID | None] = set()
        self._refused: ModelCall | None = None
        self._cut_texts: list[str] = []

    def streams(self, call: ModelCall) -> bool:
        """Whether a call that is in no tool writes the answer."""
        return False

    @property
    def refused(self) -> bool:
        """Whether the provider refused the agent's latest request, as it would in later turns."""
        return self._refused is not None and not self._refused.in_tool

    def was_cut_off(self, answer: Answer) -> bool:
        """Whether its text, or a field of its data, ends where a model ran out of tokens."""
        fields = answer.data.values() if isinstance(answer.data, Mapping) else ()
        texts = (each for each in (answer.text, *fields) if isinstance(each, str))
        return any(text.rstrip().endswith(tuple(self._cut_texts)) for text in texts)

    def explain(self, error: BaseException) -> BaseException:
        """An error that tells the caller why the model gave no answer, or else `error`."""
        if self._refused is None or not was_refused(error):
            return error
        call = self._refused
        sizes = [len(str(message.content)) for message in call.messages]
        spoken = (n for n, message in enumerate(call.messages, 1) if isinstance(message, AIMessage))
        # A tool's own conversation ends with the tool, so it is never the one that is too long.
        read = 0 if call.in_tool else max(spoken, default=0)
        return explain_model_error(error, dropped=sum(sizes[read:]), kept=sum(sizes[:read]))

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        if run.get("parent_run_id") in self._in_tools:
            self._in_tools.add(run["run_id"])

    def on_retriever_start(self, serialized: Any, query: str, **run: Any) -> None:
        self._in_tools.add(run["run_id"])  # A model that it asks writes queries, not the answer.

    def on_tool_start(
        self, serialized: dict[str, Any], *args: Any, run_id: UUID, **kwargs: Any
    ) -> None:
        self._stop_if_canceled()
        self.tool_started = True
        self._in_tools.add(run_id)
        if self._reports_own_tools or kwargs.get("parent_run_id") in self._in_tools:
            self._emit(Progress.using(serialized["name"]))

    def on_chat_model_start(
        self,
        serialized: dict[str, Any],
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        tags: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        self._stop_if_canceled()
        self._calls[run_id] = ModelCall(
            messages[0],
            metadata or {},
            tags or (),
            has_tools=bool((kwargs.get("invocation_params") or {}).get("tools")),
            in_tool=parent_run_id in self._in_tools,
        )

    def on_llm_start(
        self, serialized: dict[str, Any], prompts: list[str], *, run_id: UUID, **kwargs: Any
    ) -> None:
        self.on_chat_model_start(serialized, [[]], run_id=run_id, **kwargs)

    def on_llm_new_token(
        self, token: Any, *, chunk: Any = None, run_id: UUID, **kwargs: Any
    ) -> None:
        self._stop_if_canceled()
        call = self._calls[run_id]
        text = str(chunk.message.text if hasattr(chunk, "message") else token)
        if call.streams is None and text.strip():
            call.streams = not (call.in_tool or _is_json(text)) and self.streams(call)
        if call.streams and text:
            self._emit(Delta(text))

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        call = self._calls.pop(run_id)
        self._refused = None
        if not any(response.generations):
            return
        generation = response.generations[0][0]
        said = generation.message if isinstance(generation, ChatGeneration) else None
        message = said if isinstance(said, AIMessage) else AIMessage(generation.text)
        spent: Mapping[str, Any] = message.usage_metadata or {}
        self._turn.add_usage(Usage(spent.get("input_tokens", 0), spent.get("output_tokens", 0), 1))
        self.saw_blank |= is_blank(message)
        text = message.text.strip()
        is_text = not (message.tool_calls or message.invalid_tool_calls or _is_json(text))
        try:
            reasons = _stop_reasons(generation, message, response.llm_output or {})
            cut_off = [check_ending(each, usable=bool(text) and is_text) for each in reasons]
        except Refused:
            self._refused = call
            raise
        if any(cut_off):
            self._cut_texts.append(text)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if (call := self._calls.pop(run_id, None)) and was_refused(error):
            self._refused = call

    def _stop_if_canceled(self) -> None:
        # Cancelling does not reach code in a thread. On Python 3.11 it is also lost if a chunk
        # arrives at the same moment, in the wait_for that ChatOpenAI uses.
        if self._task and self._task.cancelling():
            raise asyncio.CancelledError


def _is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "```json"))


def _stop_reasons(
    generation: Generation, message: AIMessage, output: Mapping[str, Any]
) -> list[object]:
    """From wherever a model class puts them. The provider's own word comes first."""
    told = {**output, **(generation.generation_info or {}), **message.response_metadata}
    blocks = [block for block in message.content if isinstance(block, dict)]
    refusal = message.additional_kwargs.get("refusal") or any(
        block.get("type") == "refusal" for block in blocks
    )
    return [
        "safety" if (told.get("prompt_feedback") or {}).get("block_reason") else None,
        (told.get("incomplete_details") or {}).get("reason"),
        *(told.get(key) for key in ("finish_reason", "stop_reason", "stopReason", "done_reason")),
        "refusal" if refusal else told.get("normalized_finish_reason"),
    ]
