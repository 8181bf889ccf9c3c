"""OpenAI's chat completions, also as Azure serves them."""

import time
from collections.abc import Iterator
from uuid import uuid4

from any2a.testing.apis import common, openai_errors
from any2a.testing.apis.base import (
    CUT_ARGUMENTS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    REFUSAL,
    Account,
    Api,
    HttpError,
    Json,
)
from any2a.testing.apis.uploads import with_uploads_inline
from any2a.testing.script import Call, Fail, StopReason, Think, offered_name

_PART_TYPES = ("text", "image_url", "input_audio", "file", "refusal")
_FINISH_REASONS = {"length": "length", "malformed_call": "length", "filter": "content_filter"}
_USAGE = {
    "prompt_tokens": INPUT_TOKENS,
    "completion_tokens": OUTPUT_TOKENS,
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
}


class ChatCompletions(Api):
    name = "chat"
    paths = ("/chat/completions",)
    last_event = "data: [DONE]\n\n"

    def __init__(self, path: str, body: Json, account: Account) -> None:
        super().__init__(path, body, account)
        self._id = f"chatcmpl-{uuid4().hex}"
        self._message: Json = {"role": "assistant", "content": None}
        self._finish_reason = "stop"

    def as_chat(self) -> Json:
        return with_uploads_inline(self.body, self.account)

    def check(self) -> None:
        common.check_tool_names(self.request, r"[A-Za-z0-9_-]{1,64}")
        common.check_calls_are_answered(self.request)
        for option in ("tool_choice", "parallel_tool_calls"):
            if self.body.get(option) is not None and not self.body.get("tools"):
                raise ValueError(f"{option!r} is only allowed when 'tools' are specified.")
        for message in self.request.messages:
            content = message.get("content")
            if content is None and not (message.get("tool_calls") or message.get("refusal")):
                raise ValueError(f"A message of role {message['role']!r} has no content.")
            for part in content if isinstance(content, list) else ():
                if part["type"] not in _PART_TYPES:
                    raise ValueError(
                        f"Content of type {part['type']!r} is not one of {_PART_TYPES}."
                    )

    def begin(self) -> Iterator[Json]:
        if "/openai/" in self.path or "api-version=" in self.path:
            # Azure reports on the prompt first, in a chunk with no choices.
            results = [{"prompt_index": 0, "content_filter_results": {}}]
            blank = {"id": "", "object": "", "created": 0, "model": "", "choices": []}
            yield blank | {"prompt_filter_results": results}
        yield self._chunk({"role": "assistant", "content": ""})

    def add(self, piece: str | Think | Call) -> Iterator[Json]:
        if isinstance(piece, str):
            yield self._extend("content", piece)
        elif isinstance(piece, Think):
            yield self._extend("reasoning_content", piece.text)
        else:
            yield self._call(offered_name(piece.tool, self.request), piece.arguments)

    def end(self, reason: StopReason | None) -> Iterator[Json]:
        if reason == "refusal":
            yield self._extend("refusal", REFUSAL)
        elif reason == "malformed_call":
            yield self._call(self.any_tool(), CUT_ARGUMENTS)
        usual = "tool_calls" if "tool_calls" in self._message else "stop"
        self._finish_reason = _FINISH_REASONS.get(reason or "", usual)
        yield self._chunk({}, self._finish_reason)
        if (self.body.get("stream_options") or {}).get("include_usage"):
            yield self._envelope("chat.completion.chunk", choices=[], usage=_USAGE)

    def whole(self) -> Json:
        choice = {"index": 0, "message": self._message, "finish_reason": self._finish_reason}
        return self._envelope("chat.completion", choices=[choice], usage=_USAGE)

    def error(self, failure: Fail) -> HttpError:
        return openai_errors.error(failure)

    def error_for(self, reason: StopReason) -> HttpError | None:
        return openai_errors.error_for(reason)

    def _call(self, name: str, arguments: object) -> Json:
        call = common.tool_call(f"call_{uuid4().hex[:24]}", name, arguments)
        index = len(self._message.get("tool_calls", ()))
        return self._extend("tool_calls", [{"index": index} | call])

    def _extend(self, key: str, more: str | list[Json]) -> Json:
        self._message[key] = self._message[key] + more if self._message.get(key) else more
        return self._chunk({key: more})

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return self._envelope("chat.completion.chunk", choices=[choice])

    def _envelope(self, kind: str, **fields: object) -> Json:
        made = {"id": self._id, "object": kind, "created": int(time.time()), "model": self.model}
        return made | fields
