"""OpenAI's Responses API."""

import json
import re
import time
from collections.abc import Iterator
from functools import cached_property
from itertools import count, zip_longest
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
from any2a.testing.script import Call, Fail, StopReason, Think, offered_name

# An item's id ends with that of the reasoning that produced it, so the rules need no memory.
_PRODUCED = re.compile(r"(?:msg|fc)_[0-9a-f]{16}([0-9a-f]{16})")
_INCOMPLETE = {
    "length": "max_output_tokens",
    "malformed_call": "max_output_tokens",
    "filter": "content_filter",
}
_USAGE = {
    "input_tokens": INPUT_TOKENS,
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens": OUTPUT_TOKENS,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
}


class Responses(Api):
    name = "responses"
    paths = ("/responses",)

    def __init__(self, path: str, body: Json, account: Account) -> None:
        super().__init__(path, body, account)
        self._id = f"resp_{uuid4().hex}"
        self._output: list[Json] = []
        self._open: Json | None = None
        self._reasoning = ""
        self._outcome: Json = {"status": "in_progress"}
        self._sequence = count()

    @cached_property
    def _input(self) -> list[Json]:
        """The whole conversation, with what `previous_response_id` stands for."""
        given = self.body.get("input") or []
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        previous = self.body.get("previous_response_id")
        if previous and previous not in self.account.responses:
            raise ValueError(f"Previous response with id {previous!r} not found.")
        earlier = self.account.responses[previous] if previous else []
        return earlier + [{"type": "message"} | item for item in items]

    def as_chat(self) -> Json:
        instructions = self.body.get("instructions")
        messages = [common.message("system", _parts(instructions))] if instructions else []
        for item in self._input:
            if item["type"] == "message":
                role = "system" if item["role"] == "developer" else item["role"]
                messages.append(common.message(role, _parts(item.get("content"))))
            elif item["type"] == "function_call":
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append(common.message("assistant", []))
                call = common.tool_call(item["call_id"], item["name"], item["arguments"])
                messages[-1].setdefault("tool_calls", []).append(call)
            elif item["type"] == "function_call_output":
                messages.append(common.tool_result(item["call_id"], _parts(item["output"])))
        tools = [
            common.tool(tool["name"], tool.get("description"), tool.get("parameters"))
            for tool in self.body.get("tools") or ()
            if tool["type"] == "function"
        ]
        choice = self.body.get("tool_choice")
        must_call = choice.get("name", False) if isinstance(choice, dict) else choice == "required"
        schema = ((self.body.get("text") or {}).get("format") or {}).get("schema")
        return common.chat_body(messages, tools, must_call=must_call, schema=schema)

    def check(self) -> None:
        common.check_tool_names(self.request, r"[A-Za-z0-9_-]{1,64}")
        common.check_unique("items have the id", (i["id"] for i in self._input if i.get("id")))
        _check_calls(self._input)
        _check_reasoning(self._input)
        for item in self._input:
            content = item.get("content") or item.get("output")
            for part in content if isinstance(content, list) else ():
                if part.get("file_data") and not part.get("filename"):
                    raise ValueError("A file that is sent as 'file_data' needs a 'filename'.")

    def begin(self) -> Iterator[Json]:
        yield self._event("created", response=self.whole())
        yield self._event("in_progress", response=self.whole())

    def add(self, piece: str | Think | Call) -> Iterator[Json]:
        if isinstance(piece, str):
            yield from self._say({"type": "output_text", "text": "", "annotations": []}, piece)
        elif isinstance(piece, Think):
            yield from self._think(piece.text)
        else:
            name = offered_name(piece.tool, self.request)
            yield from self._call(name, json.dumps(piece.arguments))
            yield from self._close()

    def end(self, reason: StopReason | None) -> Iterator[Json]:
        if reason == "refusal":
            yield from self._close()
            yield from self._say({"type": "refusal", "refusal": ""}, REFUSAL)
        elif reason == "malformed_call":
            yield from self._call(self.any_tool(), CUT_ARGUMENTS)
        cause = _INCOMPLETE.get(reason or "")
        status = "incomplete" if cause else "completed"
        yield from self._close(status)
        details = {"reason": cause} if cause else None
        self._outcome = {"status": status, "incomplete_details": details, "usage": _USAGE}
        if self.body.get("store") is not False:
            self.account.responses[self._id] = self._input + self._output
        yield self._event(status, response=self.whole())

    def whole(self) -> Json:
        return {
            "id": self._id,
            "object": "response",
            "created_at": int(time.time()),
            "model": self.model,
            "output": self._output,
            "error": None,
            "parallel_tool_calls": True,
            "tool_choice": self.body.get("tool_choice") or "auto",
            "tools": self.body.get("tools") or [],
            "text": self.body.get("text") or {"format": {"type": "text"}},
        } | self._outcome

    def error(self, failure: Fail) -> HttpError:
        return openai_errors.error(failure)

    def error_for(self, reason: StopReason) -> HttpError | None:
        return openai_errors.error_for(reason)

    def break_off(self, failure: Fail) -> Json:
        code = "rate_limit_exceeded" if failure.status == 429 else "server_error"
        self._outcome = {"status": "failed", "error": {"code": code, "message": failure.message}}
        return self._event("failed", response=self.whole())

    def _say(self, blank: Json, text: str) -> Iterator[Json]:
        if not self._is_open("message"):
            yield from self._start("message", "msg", role="assistant", content=[])
            self._output[-1]["content"].append(blank)
            yield self._item_event("content_part.added", content_index=0, part=blank)
        [part] = self._output[-1]["content"]
        part["refusal" if "refusal" in part else "text"] += text
        yield self._item_event(f"{part['type']}.delta", content_index=0, delta=text, logprobs=[])

    def _think(self, text: str) -> Iterator[Json]:
        if not self._is_open("reasoning"):
            yield from self._start("reasoning", "rs", summary=[])
            blank = {"type": "summary_text", "text": ""}
            self._output[-1]["summary"].append(blank)
            yield self._item_event("reasoning_summary_part.added", summary_index=0, part=blank)
        self._output[-1]["summary"][0]["text"] += text
        yield self._item_event("reasoning_summary_text.delta", summary_index=0, delta=text)

    def _call(self, name: str, arguments: str) -> Iterator[Json]:
        call_id = f"call_{uuid4().hex[:24]}"
        yield from self._start("function_call", "fc", call_id=call_id, name=name, arguments="")
        self._output[-1]["arguments"] = arguments
        yield self._item_event("function_call_arguments.delta", delta=arguments)

    def _is_open(self, kind: str) -> bool:
        return self._open is not None and self._open["type"] == kind

    def _start(self, kind: str, prefix: str, **fields: object) -> Iterator[Json]:
        yield from self._close()
        own = uuid4().hex[-16:]
        if kind == "reasoning":
            self._reasoning = own
            self._open = {"type": kind, "id": f"rs_{own}"} | fields
        else:
            item_id = f"{prefix}_{own}{self._reasoning}"
            self._open = {"type": kind, "id": item_id, "status": "in_progress"} | fields
        self._output.append(self._open)
        yield self._event("output_item.added", output_index=len(self._output) - 1, item=self._open)

    def _close(self, status: str = "completed") -> Iterator[Json]:
        item, self._open = self._open, None
        match item:
            case None:
                return
            case {"summary": [part]}:
                if "reasoning.encrypted_content" in (self.body.get("include") or ()):
                    item["encrypted_content"] = common.digest(item["id"]).hex()
                at: Json = {"summary_index": 0}
                yield self._item_event("reasoning_summary_text.done", **at, text=part["text"])
                yield self._item_event("reasoning_summary_part.done", **at, part=part)
            case {"content": [part]}:
                said = {key: part[key] for key in ("text", "refusal") if key in part}
                yield self._item_event(f"{part['type']}.done", content_index=0, logprobs=[], **said)
                yield self._item_event("content_part.done", content_index=0, part=part)
            case {"name": name, "arguments": text}:
                yield self._item_event("function_call_arguments.done", name=name, arguments=text)
        if "status" in item:
            item["status"] = status
        yield self._event("output_item.done", output_index=len(self._output) - 1, item=item)

    def _item_event(self, kind: str, **fields: object) -> Json:
        index = len(self._output) - 1
        return self._event(kind, item_id=self._output[index]["id"], output_index=index, **fields)

    def _event(self, kind: str, **fields: object) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(self._sequence)} | fields


def _parts(content: str | list[Json] | None) -> list[Json]:
    if isinstance(content, str):
        return [common.text_part(content)]
    return [_part(part) for part in content or ()]


def _part(part: Json) -> Json:
    match part["type"]:
        case "input_text" | "output_text":
            return common.text_part(part["text"])
        case "input_image":
            return common.file_part("image/*", part.get("image_url") or part["file_id"])
        case "input_file":
            source = part.get("file_data") or part.get("file_url") or part["file_id"]
            return common.file_part("*/*", source)
        case "refusal" | "input_audio":
            return part
    raise ValueError(f"The Responses API has no content of type {part['type']!r}.")


def _check_calls(items: list[Json]) -> None:
    calls = [item["call_id"] for item in items if item["type"] == "function_call"]
    outputs = [item["call_id"] for item in items if item["type"] == "function_call_output"]
    common.check_unique("function calls have the id", calls)
    common.check_unique("outputs answer the call", outputs)
    for call_id in calls:
        if call_id not in outputs:
            raise ValueError(f"No tool output found for function call {call_id}.")
    for call_id in outputs:
        if call_id not in calls:
            raise ValueError(f"No tool call found for function call output with id {call_id}.")


def _check_reasoning(items: list[Json]) -> None:
    sent = set()
    for item, following in zip_longest(items, items[1:]):
        if item["type"] == "reasoning":
            sent.add(item_id := item.get("id"))
            if item.get("encrypted_content") not in (None, common.digest(item_id).hex()):
                raise ValueError(f"The encrypted content for item {item_id} could not be verified.")
            if not _may_follow(item, following):
                raise ValueError(
                    f"Item {item_id!r} of type 'reasoning' was provided without its required "
                    "following item."
                )
        elif (needed := _reasoning_of(item)) and needed not in sent:
            raise ValueError(
                f"Item {item['id']!r} of type {item['type']!r} was provided without its required "
                f"'reasoning' item: {needed!r}."
            )


def _may_follow(reasoning: Json, item: Json | None) -> bool:
    if item is None or not (item["type"] == "function_call" or item.get("role") == "assistant"):
        return False
    return not item.get("id") or _reasoning_of(item) == reasoning.get("id")


def _reasoning_of(item: Json) -> str | None:
    produced = _PRODUCED.fullmatch(item.get("id") or "")
    return f"rs_{produced[1]}" if produced else None
