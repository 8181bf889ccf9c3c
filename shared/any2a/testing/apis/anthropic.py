"""Anthropic's Messages API."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from uuid import uuid4

from any2a.testing.apis import common
from any2a.testing.apis.base import (
    CUT_ARGUMENTS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Account,
    Api,
    HttpError,
    Json,
)
from any2a.testing.script import Call, Fail, StopReason, Think, offered_name

_MEDIA_TYPES = {
    "image": ("image/jpeg", "image/png", "image/gif", "image/webp"),
    "document": ("application/pdf",),
}
# These bind a thinking block to everything that was sent before it.
_BINDING_MODELS = re.compile(r"claude-(fable-5-[12]|mythos-5-2|(opus|sonnet|haiku)-5-5)")
# A call's id tells that it came with thinking, so the rules need no memory.
_THOUGHT_CALL = "toolu_thought"
_THINKING = ("thinking", "redacted_thinking")
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class AnthropicMessages(Api):
    name = "anthropic"
    paths = ("/messages",)

    def __init__(self, path: str, body: Json, account: Account) -> None:
        super().__init__(path, body, account)
        self._id = f"msg_{uuid4().hex}"
        self._content: list[Json] = []
        self._open: str | None = None
        self._stop_reason: str | None = None
        self._thinking: Json = body.get("thinking") or {}

    @cached_property
    def _turns(self) -> list[tuple[str, list[Json]]]:
        """Each role's blocks in turn. The API joins neighbouring messages of one role."""
        return [
            (role, [block for message in messages for block in _blocks(message["content"])])
            for role, messages in groupby(self.body["messages"], lambda message: message["role"])
        ]

    def as_chat(self) -> Json:
        system = _blocks(self.body.get("system") or [])
        messages = [common.message("system", _parts(system))] if system else []
        for role, group in groupby(self.body["messages"], lambda message: message["role"]):
            contents = [_blocks(message["content"]) for message in group]
            if role == "assistant":
                contents = [[block for blocks in contents for block in blocks]]
            messages += [message for blocks in contents for message in _as_chat(role, blocks)]
        tools = [
            common.tool(tool["name"], tool.get("description"), tool["input_schema"])
            for tool in self.body.get("tools") or ()
            if tool.get("type") in (None, "custom")
        ]
        choice = self.body.get("tool_choice") or {}
        output = (self.body.get("output_config") or {}).get("format")
        schema = (output or self.body.get("output_format") or {}).get("schema")
        must_call = choice.get("name") or choice.get("type") == "any"
        return common.chat_body(messages, tools, must_call=must_call, schema=schema)

    def check(self) -> None:
        for message in self.body["messages"]:
            if not message["content"]:
                raise ValueError("All messages must have non-empty content.")
        for role, blocks in self._turns:
            _check_blocks(role, blocks)
        common.check_tool_names(self.request, r"[A-Za-z0-9_-]{1,128}")
        common.check_schemas(self.request.tools)
        common.check_unique("calls have the id", (c["id"] for c in common.calls_of(self.request)))
        common.check_calls_are_answered(self.request)
        self._check_signatures()
        self._check_open_loop()

    def refuses_again(self) -> bool:
        transcript = self.request.transcript
        return any(transcript.startswith(f"{refused}\n") for refused in self.account.refused)

    def _check_signatures(self) -> None:
        on_mismatch = (self._thinking.get("block_binding") or {}).get("prefix_mismatch_behavior")
        binds = _BINDING_MODELS.match(self.model) and on_mismatch != "drop_block"
        for index, (_, blocks) in enumerate(self._turns):
            for block in blocks:
                if block["type"] != "thinking":
                    continue
                of_text, _, of_prefix = str(block.get("signature")).partition("/")
                if of_text != common.digest(block["thinking"]).hex():
                    raise ValueError("Invalid `signature` in `thinking` block.")
                if binds and of_prefix != self._prefix(index):
                    raise ValueError(
                        "Invalid `signature` in `thinking` block. "
                        "The block is bound to a different conversation."
                    )

    def _prefix(self, turns: int) -> str:
        """A digest of what comes before a turn, apart from thinking and cache marks."""
        system = _parts(_blocks(self.body.get("system") or []))
        earlier = [_as_chat(role, blocks) for role, blocks in self._turns[:turns]]
        return common.digest([system, self.request.chat_body["tools"], earlier]).hex()

    def _check_open_loop(self) -> None:
        if self._thinking.get("type") not in ("enabled", "adaptive"):
            return
        for role, blocks in reversed(self._turns):
            if role == "user" and blocks[0]["type"] != "tool_result":
                return
            thought = any(block.get("id", "").startswith(_THOUGHT_CALL) for block in blocks)
            if thought and blocks[0]["type"] not in _THINKING:
                raise ValueError(
                    f"Expected `thinking` or `redacted_thinking`, but found `{blocks[0]['type']}`. "
                    "The assistant message of a tool loop must start with its thinking block."
                )

    def begin(self) -> Iterator[Json]:
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
        yield {"type": "message_start", "message": self.whole() | {"usage": usage}}
        yield {"type": "ping"}

    def add(self, piece: str | Think | Call) -> Iterator[Json]:
        if isinstance(piece, Think):
            yield from self._write("thinking", piece.text)
            return
        if self._thinking.get("type") == "enabled" and not self._content:
            yield from self._write("thinking", "Let me think.")
        if isinstance(piece, Call):
            name = offered_name(piece.tool, self.request)
            yield from self._call(name, json.dumps(piece.arguments))
            self._content[-1]["input"] = piece.arguments
        elif piece:
            yield from self._write("text", piece)

    def end(self, reason: StopReason | None) -> Iterator[Json]:
        if reason == "malformed_call":
            yield from self._call(self.any_tool(), CUT_ARGUMENTS)
        yield from self._close()
        if reason is None:
            calls = any(block["type"] == "tool_use" for block in self._content)
            self._stop_reason = "tool_use" if calls else "end_turn"
        elif reason in ("length", "malformed_call"):
            self._stop_reason = "max_tokens"
        else:
            self._stop_reason = "refusal"
            self.account.refused.append(self.request.transcript)
        delta = {"stop_reason": self._stop_reason, "stop_sequence": None}
        yield {"type": "message_delta", "delta": delta, "usage": self.whole()["usage"]}
        yield {"type": "message_stop"}

    def whole(self) -> Json:
        return {
            "id": self._id,
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": self._content,
            "stop_reason": self._stop_reason,
            "stop_sequence": None,
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }

    def error(self, failure: Fail) -> HttpError:
        usual = "api_error" if failure.status >= 500 else "invalid_request_error"
        error = {"type": _ERROR_TYPES.get(failure.status, usual), "message": failure.message}
        return HttpError(failure.status, {"type": "error", "error": error})

    def error_for(self, reason: StopReason) -> HttpError | None:
        if reason == "overflow":
            return self.error(Fail(400, "prompt is too long: 210000 tokens > 200000 maximum"))
        return None

    def break_off(self, failure: Fail) -> Json:
        return self.error(Fail(529, failure.message) if failure.status >= 500 else failure).body

    def _write(self, kind: str, text: str) -> Iterator[Json]:
        if self._open != kind:
            unsigned = {"signature": ""} if kind == "thinking" else {}
            yield from self._start({"type": kind, kind: ""} | unsigned)
        self._content[-1][kind] += text
        yield self._event("delta", delta={"type": f"{kind}_delta", kind: text})

    def _call(self, name: str, arguments: str) -> Iterator[Json]:
        thought = self._content and self._content[0]["type"] == "thinking"
        call_id = f"{_THOUGHT_CALL if thought else 'toolu_'}{uuid4().hex[:24]}"
        yield from self._start({"type": "tool_use", "id": call_id, "name": name, "input": {}})
        yield self._event("delta", delta={"type": "input_json_delta", "partial_json": arguments})

    def _start(self, block: Json) -> Iterator[Json]:
        yield from self._close()
        self._content.append(block)
        self._open = block["type"]
        yield self._event("start", content_block=block)

    def _close(self) -> Iterator[Json]:
        if self._open == "thinking":
            block = self._content[-1]
            of_text = common.digest(block["thinking"]).hex()
            block["signature"] = signature = f"{of_text}/{self._prefix(len(self._turns))}"
            yield self._event("delta", delta={"type": "signature_delta", "signature": signature})
        if self._open:
            yield self._event("stop")
        self._open = None

    def _event(self, kind: str, **fields: object) -> Json:
        return {"type": f"content_block_{kind}", "index": len(self._content) - 1} | fields


def _blocks(content: str | list[Json]) -> list[Json]:
    return [common.text_part(content)] if isinstance(content, str) else content


def _as_chat(role: str, blocks: list[Json]) -> list[Json]:
    results = [
        common.tool_result(block["tool_use_id"], _parts(_blocks(block.get("content") or "")))
        for block in blocks
        if block["type"] == "tool_result"
    ]
    calls = [
        common.tool_call(block["id"], block["name"], block["input"])
        for block in blocks
        if block["type"] == "tool_use"
    ]
    parts = _parts(blocks)
    return [*results, common.message(role, parts, calls)] if parts or not results else results


def _parts(blocks: list[Json]) -> list[Json]:
    parts = []
    for block in blocks:
        match block:
            case {"type": "text", "text": text} | {"source": {"type": "text", "data": text}}:
                parts.append(common.text_part(text))
            case {"source": {"type": "base64", "media_type": media_type, "data": data}}:
                parts.append(common.file_part(media_type, f"data:{media_type};base64,{data}"))
            case {"type": kind, "source": {"type": "url", "url": url}}:
                parts.append(common.file_part(f"{kind}/*", url))
    return parts


def _check_blocks(role: str, blocks: list[Json]) -> None:
    kinds = [block["type"] for block in blocks]
    if role == "assistant" and kinds[-1] == "thinking":
        raise ValueError("The final block in an assistant message cannot be `thinking`.")
    if "tool_result" in kinds[kinds.count("tool_result") :]:
        raise ValueError("A message must begin with its `tool_result` blocks.")
    inner = [block["content"] for block in blocks if isinstance(block.get("content"), list)]
    for block in blocks + [block for content in inner for block in content]:
        match block:
            case {"type": "text", "text": text} if not text.strip():
                raise ValueError("Text content blocks must be non-empty.")
            case {"type": kind, "source": {"type": "base64", "media_type": media_type}}:
                if media_type not in _MEDIA_TYPES[kind]:
                    raise ValueError(
                        f"The {kind}'s media type {media_type!r} is not in {_MEDIA_TYPES[kind]}."
                    )
            case {"type": "tool_use", "id": call_id} if not re.fullmatch(r"[\w-]+", call_id):
                raise ValueError(f"The call id {call_id!r} does not match [a-zA-Z0-9_-]+.")
