"""An agent's model in one run: it gives stored responses again, and checks each new one."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from copy import copy
from typing import TYPE_CHECKING, Any

from beeai_framework.backend import (
    AssistantMessage,
    ChatModel,
    ChatModelError,
    ChatModelOutput,
    MessageToolCallContent,
)
from beeai_framework.backend.errors import EmptyChatModelResponseError
from beeai_framework.backend.types import ChatModelInput
from beeai_framework.cache import NullCache
from beeai_framework.context import RunContext
from beeai_framework.emitter import EmitterOptions

from any2a.adapter import Failed, Rejected, Usage, check_ending, was_refused

if TYPE_CHECKING:
    from any2a_beeai.run import AgentRun

FINAL_ANSWER = "final_answer"


class ServedModel:
    def __init__(self, run: "AgentRun", model: ChatModel) -> None:
        self._run, self._kind = run, type(model)
        self.copy = own = copy(model)
        # BeeAI reads the answer's pieces from this emitter, where other callers' would arrive too.
        emitter = model.emitter.child(creator=own)
        run.cleanup.callback(emitter.destroy)
        # A provider's class implements the last two, and BeeAI retries and repairs around them.
        replaced = {"run": self._start, "_create": self._whole, "_create_stream": self._pieces}
        # A response from a cache would pass them by, and with them the pauses and the history.
        vars(own).update(replaced, emitter=emitter, cache=NullCache())

    def _start(self, messages: Any, /, **options: Any) -> Any:
        if self._run.emit:
            options.setdefault("stream", True)
        first = EmitterOptions(is_blocking=True, priority=100)
        request = self._kind.run(self.copy, messages, **options)
        return request.on("success", lambda event, _: self._run.record(event.value), first)

    async def _whole(self, input: ChatModelInput, context: RunContext) -> ChatModelOutput:
        response, *more = [piece async for piece in self._pieces(input, context, whole=True)]
        return ChatModelOutput.from_chunks([response, *more]) if more else response

    async def _pieces(
        self, input: ChatModelInput, context: RunContext, *, whole: bool = False
    ) -> AsyncIterator[ChatModelOutput]:
        run, pieces = self._run, []
        try:
            if stored := run.before_request(input.messages):
                yield ChatModelOutput(output=[stored], finish_reason="stop")
                return
            try:
                if whole:
                    pieces.append(await self._kind._create(self.copy, input, context))
                else:
                    async with aclosing(self._read_ahead(input, context)) as stream:
                        async for piece in stream:
                            pieces.append(piece)
                            if not input.response_format:
                                run.stream(piece.get_text_content())
                            yield piece
            finally:
                self._count(pieces)
            text = "".join(piece.get_text_content() for piece in pieces)
            is_text = not input.response_format and not any(p.get_tool_calls() for p in pieces)
            reason = next(filter(None, (piece.finish_reason for piece in pieces)), None)
            run.truncated = check_ending(reason, usable=is_text and bool(text) and run.wants_text)
        except Exception as error:
            if not (isinstance(error, Failed | Rejected) or was_refused(error) or run.gate.stopped):
                raise
            run.error = error  # Asking again would get the same.
            raise ChatModelError("The run is over.", cause=error) from error
        if is_text and not text:
            raise EmptyChatModelResponseError  # BeeAI would answer with two quotation marks.
        if whole:
            yield pieces[0]
        if is_text and run.wants_text and _would_be_misread(text, input):
            arguments = json.dumps({"response": text})
            call = MessageToolCallContent(id="call_answer", tool_name=FINAL_ANSWER, args=arguments)
            yield ChatModelOutput(output=[AssistantMessage(call)])

    async def _read_ahead(
        self, input: ChatModelInput, context: RunContext
    ) -> AsyncGenerator[ChatModelOutput, None]:
        """BeeAI never closes a stream. It ends only if it is canceled while it is being read."""
        pieces: asyncio.Queue[ChatModelOutput | None] = asyncio.Queue()

        async def read() -> None:
            async for piece in self._kind._create_stream(self.copy, input, context):
                pieces.put_nowait(piece)

        reading = asyncio.create_task(read())
        reading.add_done_callback(lambda _: pieces.put_nowait(None))
        self._run.cleanup.callback(reading.cancel)
        try:
            while (piece := await pieces.get()) is not None:
                yield piece
        finally:
            reading.cancel()
        reading.result()

    def _count(self, pieces: list[ChatModelOutput]) -> None:
        if pieces:
            spent = max((piece.usage for piece in pieces), key=lambda usage: usage.total_tokens)
            self._run.turn.add_usage(
                Usage(spent.prompt_tokens, spent.completion_tokens, requests=1)
            )


def _would_be_misread(text: str, input: ChatModelInput) -> bool:
    """BeeAI takes any braces in a plain answer for the arguments of its final answer tool."""
    may_answer = any(tool.name == FINAL_ANSWER for tool in input.tools or ())
    return may_answer and "{" in text and not text.lstrip().startswith('{"response"')
