"""The answer among a turn's events."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.events import Event
from google.adk.workflow import BaseNode
from google.genai import types
from pydantic import BaseModel

from any2a.adapter import Answer, as_answer, json_answer
from any2a_adk.content import text_of
from any2a_adk.endings import error_in, failure_in
from any2a_adk.profile import STEERING_TOOLS
from any2a_adk.tree import AgentTree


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
        answer = _typed(said, tree.find(event.author))
    else:
        order = {node.name: index for index, node in enumerate(tree.nodes)}
        last.sort(key=lambda pair: order.get(pair[0].author, len(order)))
        answer = Answer("\n\n".join(str(said) for _, said in last))
    cut_off = any(event.finish_reason == types.FinishReason.MAX_TOKENS for event, _ in last)
    return replace(answer, truncated=True) if cut_off else answer


def _said(event: Event) -> Any:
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
