"""Exchanges with a remote agent from inside a graph, where a pause is an interrupt.

A resumed node starts again. Each send is a task, whose result is replayed, so none is repeated.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from langgraph.types import interrupt
from pydantic import BaseModel, Field, StrictBool, create_model

from any2a.adapter import Approval, Question
from any2a_langchain.messages import LINK
from any2a_langgraph.calls import Calls, task_id

T = TypeVar("T")

Step: TypeAlias = dict[str, Any]
"""The outcome of a send as plain values, which any checkpointer can restore."""


def plain_step(text: str, link: str, requests: Sequence[Approval | Question]) -> Step:
    approvals = [each for each in requests if isinstance(each, Approval)]
    return {
        "text": text,
        "link": link,
        "approvals": [{"id": a.id, "name": a.tool, "args": dict(a.arguments)} for a in approvals],
        "questions": [asdict(each) for each in requests if isinstance(each, Question)],
    }


def waits(step: Step) -> bool:
    return bool(step["approvals"] or step.get("questions"))


async def recoverable(send: Callable[..., Awaitable[T]]) -> T:
    """Call `send(call_id=)` so that the turn's next process can pick the remote task up."""
    if (calls := Calls.current()) is None or not calls.turn.durable:
        return await send(call_id=None)
    await calls.checkpoint(starting=(id := task_id()))
    try:
        return await send(call_id=id)
    finally:
        if not (task := asyncio.current_task()) or not task.cancelling():
            await calls.checkpoint(ended=id)


def recoverable_sync(send: Callable[..., T]) -> T:
    """The same in a sync node's thread."""
    if (calls := Calls.current()) is None or not calls.turn.durable:
        return send(call_id=None)

    async def send_here(call_id: str) -> T:
        return await asyncio.to_thread(send, call_id=call_id)

    return asyncio.run(recoverable(send_here))


class _Decision(BaseModel):
    type: Literal["approve", "reject"]


def ask(step: Step) -> bool | Mapping[str, Any]:
    """Pause for a person. LangGraph checks the answer first, so a wrong one can be sent again."""
    approvals, questions = step["approvals"], step.get("questions")
    reviews = [
        {"action_name": approval["name"], "allowed_decisions": ["approve", "reject"]}
        for approval in approvals
    ]
    request = {"action_requests": approvals, "review_configs": reviews}
    request |= {"text": step["text"], LINK: step["link"]}
    if questions:
        return _answers(interrupt({**request, "questions": questions}), questions)
    one_each = Field(min_length=len(approvals), max_length=len(approvals))
    decisions = create_model("Decisions", decisions=Annotated[list[_Decision], one_each])
    schema: Any = StrictBool | decisions
    answer = interrupt(request, response_schema=schema)
    if isinstance(answer, bool):
        return answer
    pairs = zip(approvals, answer.decisions, strict=True)
    return {approval["id"]: decision.type == "approve" for approval, decision in pairs}


def _answers(given: Any, questions: list[Step]) -> Mapping[str, Any]:
    match given:
        case {"answers": Mapping() as by_id}:
            return by_id
    return {question["id"]: given for question in questions}
