"""A turn as a message for the agent, and the answer and files among its events."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.events import Event
from google.adk.workflow import BaseNode
from google.genai import types
from pydantic import BaseModel

from any2a.adapter import Answer, File, Turn, as_answer
from any2a_adk.profile import STEERING_TOOLS


def user_message(turn: Turn) -> types.Content:
    parts = [types.Part(text=turn.prompt)] if turn.prompt or not turn.media else []
    for file in turn.media:
        blob = types.Blob(data=file.content, mime_type=file.media_type, display_name=file.name)
        parts.append(types.Part(inline_data=blob))
    return types.Content(role="user", parts=parts)


def text_of(content: types.Content | None) -> str:
    return "".join(part.text or "" for part in _shown(content))


def _shown(content: types.Content | None) -> Iterator[types.Part]:
    return (part for part in (content and content.parts) or () if not part.thought)


def answer_in(events: Sequence[Event], nodes: Mapping[str, BaseNode]) -> Answer:
    """The last thing said. If parallel agents spoke last, what each of them said."""
    last: list[tuple[Event, Any]] = []
    failure = None
    for event in events:
        if event.author == "user":
            continue
        if (said := _said(event)) is not None:
            last = [pair for pair in last if _side_by_side(pair[0], event)] + [(event, said)]
            failure = None
        elif event.error_code:
            failure = event
    # A model that is blocked or runs out of tokens raises nothing.
    if failure:
        raise RuntimeError(f"{failure.author} gave {failure.error_code}: {failure.error_message}")
    if not last:
        return Answer()
    if len(last) == 1:
        event, said = last[0]
        return _typed(said, nodes.get(event.author))
    order = {name: index for index, name in enumerate(nodes)}
    last.sort(key=lambda pair: order.get(pair[0].author, len(order)))
    return Answer("\n\n".join(str(said) for _, said in last))


def _said(event: Event) -> Any:
    if isinstance(event.output, types.Content):
        return text_of(event.output)
    if event.output is not None:
        return event.output
    if event.get_function_calls():
        return None
    if text := text_of(event.content):
        return text
    # With skip_summarization, a tool's result stands in for the model's answer.
    if event.actions.skip_summarization and not event.actions.requested_tool_confirmations:
        match event.get_function_responses():
            case [*_, types.FunctionResponse(name=name, response=dict(response))]:
                if name not in STEERING_TOOLS:
                    return response["result"] if response.keys() == {"result"} else response
    return None


def _side_by_side(first: Event, second: Event) -> bool:
    """Whether two events come from different branches of one `ParallelAgent`."""
    one, other = (first.branch or "").split("."), (second.branch or "").split(".")
    return one[0] == other[0] and any(a != b for a, b in zip(one, other, strict=False))


def _typed(said: Any, author: BaseNode | None) -> Answer:
    schema = author.output_schema if isinstance(author, LlmAgent) else None
    if schema in (None, str) or not isinstance(said, str):
        return as_answer(said)
    unfenced = said.strip().removeprefix("```json").strip("`")
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        return Answer(data=schema.model_validate_json(unfenced))
    return Answer(data=json.loads(unfenced))


def inline_files(event: Event) -> list[File]:
    """The files in a message, such as an image that the model drew."""
    return [
        file
        for part in _shown(event.content)
        if part.inline_data and (file := file_of(part, part.inline_data.display_name or "file"))
    ]


def file_of(part: types.Part | None, name: str) -> File | None:
    match part:
        case types.Part(inline_data=types.Blob(data=bytes(content), mime_type=media_type)):
            return File(name, content, media_type=media_type or "")
        case types.Part(file_data=types.FileData(file_uri=str(url), mime_type=media_type)):
            return File(name, url=url, media_type=media_type or "")
        case types.Part(text=str(text)):
            return File(name, text.encode(), media_type="text/plain")
    return None
