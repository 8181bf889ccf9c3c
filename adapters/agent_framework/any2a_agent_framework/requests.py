"""What a workflow asks with `request_info`, and the response that an answer makes."""

import json
from typing import Any

from agent_framework import AgentExecutorResponse, Content, Message, WorkflowEvent
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from any2a.adapter import Approval, Question, Turn, accepts, review_of
from any2a_agent_framework.state import user_message

# By name, as the orchestrations are a package of their own.
_REVIEWS = ("AgentRequestInfoResponse", "MagenticPlanReviewResponse")


def is_users_turn(event: WorkflowEvent[Any]) -> bool:
    """A handoff asks for the next message after each answer. That is no pause."""
    return type(event.data).__name__ == "HandoffAgentUserRequest"


def request_for(event: WorkflowEvent[Any]) -> Approval | Question:
    data, wanted, id = event.data, event.response_type, event.request_id
    if wanted.__name__ in _REVIEWS:
        draft = data.agent_response if isinstance(data, AgentExecutorResponse) else data.plan
        return review_of(draft.text, id=id)
    shown = to_jsonable_python(data, fallback=lambda value: getattr(value, "text", str(value)))
    if wanted is bool:
        arguments = shown if isinstance(shown, dict) else {"request": shown}
        return Approval(event.source_executor_id, arguments, id=id)
    if isinstance(shown, dict) and len(shown) == 1:
        [shown] = shown.values()
    text = shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)
    schema = {"type": "string"} if wanted is str else TypeAdapter(wanted).json_schema()
    return Question(text, schema=schema, id=id)


def response_to(event: WorkflowEvent[Any], turn: Turn) -> object:
    if is_users_turn(event):
        return [user_message(turn)]
    if isinstance(event.data, Content):  # A member's pause, whose gate has the answers.
        return Content.from_function_result(event.data.call_id or "", id=event.data.id)
    answer, wanted = turn.answers[event.request_id], event.response_type
    if wanted.__name__ in _REVIEWS:
        return wanted([] if accepts(answer) else [Message("user", [str(answer)])])
    return TypeAdapter(wanted).validate_python(answer)
