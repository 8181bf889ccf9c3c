"""Google's Gemini API, also as Vertex AI serves it."""

import json
import re
from base64 import b64encode, urlsafe_b64decode
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import zip_longest
from typing import Any
from uuid import uuid4

from any2a.testing.apis import common
from any2a.testing.apis.base import INPUT_TOKENS, OUTPUT_TOKENS, Account, Api, HttpError, Json
from any2a.testing.script import Call, Fail, StopReason, Think, offered_name

# Not UTF-8, and different in the two base64 alphabets.
_SIGNATURE_START = b"\xff\xfe\xfb\x00"
# What Google tells clients to send for a call that Gemini did not make.
_NO_SIGNATURE = "skip_thought_signature_validator"
_MEDIA_TYPES = re.compile(
    r"image/(png|jpeg|webp|heic|heif|gif)|(audio|video|text)/[a-z0-9.+-]+|application/(pdf|json)"
)
# A response must be an object, so frameworks wrap other results under one of these keys.
_WRAPPERS = ("result", "output", "content", "return_value")
_ONLY_TEXT = {"text", "thought", "thoughtSignature"}
_THOUGHT_TOKENS = 2
_FINISH_REASONS = {
    "length": "MAX_TOKENS",
    "refusal": "SAFETY",
    "filter": "SAFETY",
    "malformed_call": "MALFORMED_FUNCTION_CALL",
}
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}
_OVERFLOW = (
    "The input token count (1100000) exceeds the maximum number of tokens allowed (1048576)."
)


class Gemini(Api):
    name = "gemini"
    paths = (":generateContent", ":streamGenerateContent")

    def __init__(self, path: str, body: Json, account: Account) -> None:
        super().__init__(path, body, account)
        self._id = uuid4().hex
        self._parts: list[Json] = []
        self._reason: StopReason | None = None

    @property
    def streams(self) -> bool:
        return ":streamGenerateContent" in self.path

    @property
    def model(self) -> str:
        return self.path.partition("?")[0].rpartition("/")[2].partition(":")[0]

    @cached_property
    def _turns(self) -> list[tuple[str, list[Json]]]:
        """Each turn's role and parts. A streamed response may come back as several contents."""
        turns: list[tuple[str, list[Json]]] = []
        for content in self.body["contents"]:
            role = "model" if content.get("role") == "model" else "user"
            if not (role == "model" and turns and turns[-1][0] == "model"):
                turns.append((role, []))
            turns[-1][1].extend(_parts_of(content))
        return turns

    def as_chat(self) -> Json:
        body = _camel(self.body)
        system = _chat_parts(_parts_of(body.get("systemInstruction") or {}))
        messages = [common.message("system", system)] if system else []
        for index, (role, parts) in enumerate(self._turns):
            calls = [
                common.tool_call(_id_of(call, index, n), call["name"], call.get("args") or {})
                for n, call in enumerate(_all("functionCall", parts))
            ]
            results = [
                common.tool_result(_id_of(response, index - 1, n), _result_parts(response))
                for n, response in enumerate(_all("functionResponse", parts))
            ]
            messages += results
            if (said := _chat_parts(parts)) or not results:
                messages.append(
                    common.message("assistant" if role == "model" else role, said, calls)
                )
        tools = [
            common.tool(
                function["name"],
                function.get("description"),
                _schema(function, "parametersJsonSchema", "parameters"),
            )
            for tool in body.get("tools") or ()
            for function in _camel(tool).get("functionDeclarations") or ()
        ]
        calling = _camel(_camel(body.get("toolConfig")).get("functionCallingConfig"))
        allowed = calling.get("allowedFunctionNames") or []
        must_call = calling.get("mode") == "ANY" and (allowed[0] if len(allowed) == 1 else True)
        config = _camel(body.get("generationConfig"))
        schema = _schema(config, "responseJsonSchema", "responseSchema")
        return common.chat_body(messages, tools, must_call=must_call, schema=schema)

    def check(self) -> None:
        for content in self.body["contents"]:
            parts = _parts_of(content)
            if not any(part.get("text") or part.keys() - _ONLY_TEXT for part in parts):
                raise ValueError("A content has no parts, or only empty text.")
            for part in parts:
                self._check_part(part)
        if self._turns[-1][0] == "model":
            raise ValueError("Requests ending with a model turn are not supported.")
        common.check_tool_names(self.request, r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}")
        common.check_schemas(self.request.tools)
        self._check_calls()
        self._check_current_turn_is_signed()

    @property
    def _on_vertex(self) -> bool:
        return "/publishers/" in self.path

    def _check_part(self, part: Json) -> None:
        if "thoughtSignature" in part and not _is_signature(part["thoughtSignature"]):
            raise ValueError("Corrupted thought signature.")
        blob = _camel(part.get("inlineData"))
        if blob and not _MEDIA_TYPES.fullmatch(blob.get("mimeType", "")):
            raise ValueError(f"Unsupported MIME type: {blob.get('mimeType')}")
        if "displayName" in blob and not self._on_vertex:
            raise ValueError('Unknown name "displayName" at inline_data: Cannot find field.')

    def _check_calls(self) -> None:
        turns = [parts for _, parts in self._turns]
        if _all("functionCall", turns[0]):
            raise ValueError("A function call turn must follow a user or function response turn.")
        for before, parts in zip_longest([[], *turns], turns, fillvalue=list[Json]()):
            calls, responses = _all("functionCall", before), _all("functionResponse", parts)
            if responses and not calls:
                raise ValueError("A function response turn must follow a function call turn.")
            if len(responses) != len(calls):
                raise ValueError(
                    "Please ensure that the number of function response parts is equal to the "
                    "number of function call parts of the function call turn."
                )
            if all(each.get("id") for each in calls + responses):
                if {call["id"] for call in calls} != {each["id"] for each in responses}:
                    raise ValueError("The ids of the function responses are not the calls' ids.")
            elif _names(calls) != _names(responses):
                raise ValueError("Function responses without ids must keep the calls' order.")
            if self._on_vertex and 0 < len(responses) < len(parts):
                raise ValueError("A function response turn may hold nothing else.")

    def _check_current_turn_is_signed(self) -> None:
        for role, parts in reversed(self._turns):
            if role == "user" and not _all("functionResponse", parts):
                return
            first = next((part for part in parts if "functionCall" in part), None)
            if first and "thoughtSignature" not in first:
                raise ValueError(
                    f"Function call {first['functionCall']['name']} is missing a thought_signature."
                )

    def begin(self) -> Iterator[Json]:
        return iter(())

    def add(self, piece: str | Think | Call) -> Iterator[Json]:
        part: Json
        if isinstance(piece, Call):
            name = offered_name(piece.tool, self.request)
            part = {"functionCall": {"name": name, "args": piece.arguments}}
            if not _all("functionCall", self._parts):
                part["thoughtSignature"] = _sign(part)
        elif isinstance(piece, Think):
            part = {"text": piece.text, "thought": True}
        else:
            part = {"text": piece}
        if "text" in part and self._parts and self._parts[-1].keys() == part.keys():
            self._parts[-1]["text"] += part["text"]
        else:
            self._parts.append(dict(part))
        yield self._response({"content": {"role": "model", "parts": [part]}})

    def end(self, reason: StopReason | None) -> Iterator[Json]:
        self._reason = reason
        yield self._last_response([])

    def whole(self) -> Json:
        return self._last_response(self._parts)

    def error(self, failure: Fail) -> HttpError:
        usual = "INTERNAL" if failure.status >= 500 else "INVALID_ARGUMENT"
        status = _STATUSES.get(failure.status, usual)
        error = {"code": failure.status, "message": failure.message, "status": status}
        return HttpError(failure.status, {"error": error})

    def error_for(self, reason: StopReason) -> HttpError | None:
        return self.error(Fail(400, _OVERFLOW)) if reason == "overflow" else None

    def _last_response(self, parts: list[Json]) -> Json:
        if self._reason == "blocked":
            return self._response(None) | {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
        candidate: Json = {"finishReason": _FINISH_REASONS.get(self._reason or "", "STOP")}
        if parts:
            candidate["content"] = {"role": "model", "parts": parts}
        elif not self._parts and self._reason in (None, "length"):
            candidate["content"] = {"role": "model"}
        return self._response(candidate)

    def _response(self, candidate: Json | None) -> Json:
        """Every chunk of a stream repeats the usage, and thoughts are counted apart."""
        usage = {"promptTokenCount": INPUT_TOKENS, "totalTokenCount": INPUT_TOKENS}
        response = {"usageMetadata": usage, "modelVersion": self.model, "responseId": self._id}
        if candidate is None:
            return response
        usage["totalTokenCount"] += OUTPUT_TOKENS
        usage["candidatesTokenCount"] = OUTPUT_TOKENS
        if any(part.get("thought") for part in self._parts):
            usage["candidatesTokenCount"] -= _THOUGHT_TOKENS
            usage["thoughtsTokenCount"] = _THOUGHT_TOKENS
        return {"candidates": [candidate | {"index": 0}]} | response


def _camel(fields: Json | None) -> Json:
    """The API takes each field under two spellings, and clients use both."""
    return {
        re.sub(r"_([a-z])", lambda match: match[1].upper(), key): value
        for key, value in (fields or {}).items()
        if value is not None
    }


def _parts_of(content: Json) -> list[Json]:
    return [_camel(part) for part in content.get("parts") or ()]


def _names(parts: list[Json]) -> list[str]:
    # Semantic Kernel sends a call back as `plugin-name`, and its response as `plugin__name`.
    return [part["name"].replace("__", "-") for part in parts]


def _all(kind: str, parts: list[Json]) -> list[Json]:
    return [part[kind] for part in parts if kind in part]


def _id_of(call_or_response: Json, turn: int, position: int) -> str:
    return str(call_or_response.get("id") or f"call_{turn}_{position}")


def _chat_parts(parts: list[Json]) -> list[Json]:
    made = []
    for part in parts:
        if part.get("text") and not part.get("thought"):
            made.append(common.text_part(part["text"]))
        elif blob := _camel(part.get("inlineData")):
            media_type, data = blob.get("mimeType", ""), b64encode(_decode(blob["data"])).decode()
            made.append(common.file_part(media_type, f"data:{media_type};base64,{data}"))
        elif link := _camel(part.get("fileData")):
            made.append(common.file_part(link.get("mimeType", ""), link["fileUri"]))
    return made


def _result_parts(response: Json) -> list[Json]:
    value = response.get("response") or {}
    if len(value) == 1 and next(iter(value)) in _WRAPPERS:
        [value] = value.values()
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return [common.text_part(text), *_chat_parts(_parts_of(response))]


def _schema(fields: Json, json_field: str, own_field: str) -> Json | None:
    """A schema that is given either as JSON Schema or in Gemini's own form."""
    fields = _camel(fields)
    schema: Json | None = fields.get(json_field) or _as_json_schema(fields.get(own_field))
    return schema


def _as_json_schema(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    made = _camel(schema)
    if isinstance(made.get("type"), str):
        made["type"] = made["type"].lower()
    if "items" in made:
        made["items"] = _as_json_schema(made["items"])
    if "anyOf" in made:
        made["anyOf"] = [_as_json_schema(each) for each in made["anyOf"]]
    if "properties" in made:
        made["properties"] = {k: _as_json_schema(v) for k, v in made["properties"].items()}
    return made


def _decode(text: str) -> bytes:
    """Either base64 alphabet, padded or not."""
    return urlsafe_b64decode(text + "==")


def _sign(part: Json) -> str:
    start = _SIGNATURE_START + common.digest(part)
    return b64encode(start + common.digest(start.hex())).decode()


def _is_signature(text: str) -> bool:
    with suppress(ValueError):
        signature = _decode(text)
        start, checksum = signature[:-12], signature[-12:]
        if checksum == common.digest(start.hex()) or signature == _NO_SIGNATURE.encode():
            return True
    return text == _NO_SIGNATURE
