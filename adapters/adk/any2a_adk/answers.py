"""The answer among a turn's events."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.events import Event
from google.adk.workflow import BaseNode
from google.genai import types
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from any2a.adapter import Answer, Data, as_answer, json_answer
from any2a_adk.content import inline_data, text_of
from any2a_adk.endings import error_in, failure_in
from any2a_adk.profile import STEERING_TOOLS
from any2a_adk.tree import AgentTree

_RECORDED = "any2a_answer"


def record_answer(event: Event, answer: Answer) -> None:
    """Keep on the event that has a remote agent's text the rest of its answer."""
    items = answer.data if isinstance(answer.data, list | tuple) else [answer.data]
    parts = [asdict(item) for item in items if isinstance(item, Data)]
    fields = {"parts": parts} if parts else {"data": answer.data}
    event.custom_metadata = {_RECORDED: to_jsonable_python({**fields, "metadata": answer.metadata})}
    if answer.truncated:
        event.finish_reason = types.FinishReason.MAX_TOKENS


def output_of(event: Event) -> Any:
    """What the next node gets of a recorded answer: its data, or else its text."""
    if (recorded := (event.custom_metadata or {}).get(_RECORDED)) is None:
        return None
    data = recorded["parts"][0]["value"] if "parts" in recorded else recorded.get("data")
    return text_of(event.content) if data is None else data


def answer_in(events: Sequence[Event], tree: AgentTree) -> Answer:
    """The last thing said. If parallel agents spoke last, what each of them said."""
    last: list[tuple[Event, Any]] = []
    failure = None
    for event in events:
        if event.author == "user":
            continue
        if found := failure_in(event, tree):
            failure = found
        elif (said := _said(event)) is not None:
            last = [pair for pair in last if _side_by_side(pair[0], event)] + [(event, said)]
            failure = None
        elif event.error_code:
            failure = error_in(event)
    if failure:
        raise failure
    if not last:
        return Answer()
    if len(last) == 1:
        event, said = last[0]
        answer = _remote_answer(event) or _typed(said, tree.find(event.author))
    else:
        order = {node.name: index for index, node in enumerate(tree.nodes)}
        last.sort(key=lambda pair: order.get(pair[0].author, len(order)))
        answer = Answer("\n\n".join(str(said) for _, said in last))
    cut_off = any(event.finish_reason == types.FinishReason.MAX_TOKENS for event, _ in last)
    return replace(answer, truncated=True) if cut_off else answer


def _said(event: Event) -> Any:
    if _remote_answer(event):
        return text_of(event.content)
    if isinstance(event.output, types.Content):
        return text_of(event.output)
    if event.output is not None:
        return event.output
    if event.get_function_calls():
        return None
    if (text := text_of(event.content)).strip():
        return text
    # With skip_summarization, a tool's result stands in for the model's answer.
    if event.actions.skip_summarization and not event.actions.requested_tool_confirmations:
        match event.get_function_responses():
            case [*_, types.FunctionResponse(name=name, response=dict(response))]:
                if name not in STEERING_TOOLS:
                    return response["result"] if response.keys() == {"result"} else response
    return None


def _remote_answer(event: Event) -> Answer | None:
    """An answer of `remote_agent`, or one of `RemoteA2aAgent` that has data."""
    if (recorded := (event.custom_metadata or {}).get(_RECORDED)) is not None:
        data = [Data(**part) for part in recorded.get("parts", ())] or recorded.get("data")
        return Answer(text_of(event.content), data=data, metadata=recorded["metadata"])
    if (values := inline_data(event.content)) and not event.get_function_calls():
        data = values[0] if len(values) == 1 else [Data(value) for value in values]
        return Answer(text_of(event.content), data=data)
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
    is_model = isinstance(schema, type) and issubclass(schema, BaseModel)
    return json_answer(unfenced, schema if is_model else None)
