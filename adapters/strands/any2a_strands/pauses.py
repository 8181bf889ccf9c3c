"""Interrupts as approvals and questions, and the responses to them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from strands import Agent
from strands.interrupt import Interrupt
from strands.vended_interventions.hitl import HumanInTheLoop
from strands.vended_tools.handoff_to_user import HANDOFF_INTERRUPT_NAME

from any2a.adapter import Approval, Paused, Question, Relay, Request, ToolCall, Turn

REMOTE = "any2a:remote:"
"""How the name of a remote agent's interrupt begins."""

_NO = ""
"""Responses have no type. Unlike "no" this is false, and unlike `False` it has `lower()`."""


def interrupts_of(agent: Agent, call_id: str) -> list[dict[str, Any]]:
    """The open round's interrupts that hold up a call: its own, and those for the whole round."""
    pause = agent.take_snapshot(include=["interrupt_state"]).data["interrupt_state"]
    return [
        interrupt
        for interrupt in pause["interrupts"].values()
        if is_about(interrupt["id"], call_id) or interrupt["id"].startswith("v1:before_tools:")
    ]


def is_about(interrupt_id: str, call_id: str) -> bool:
    """An interrupt names its call only in its id, which is `v1:KIND:CALL:NAME`."""
    return interrupt_id.split(":", 2)[-1].rpartition(":")[0] == call_id


def is_denied(agent: Agent, call_id: str) -> bool:
    return any(interrupt["response"] == _NO for interrupt in interrupts_of(agent, call_id))


def as_request(interrupt: Interrupt, call: ToolCall | None = None) -> Request:
    """What to ask. All but a question is a yes or no, as code may take any text for a yes."""
    reason = interrupt.reason
    if isinstance(reason, Request):
        return replace(reason, id=interrupt.id)
    if interrupt.name.startswith(REMOTE):
        return Relay(reason["link"], id=interrupt.id)
    if interrupt.name == HANDOFF_INTERRUPT_NAME:
        return Question(reason, id=interrupt.id)
    if call and interrupt.name == HumanInTheLoop.name:
        # It repeats the call, with unconverted arguments. Only a classifier's words are news.
        reason = reason.partition("\n")[0].partition(" — ")[2].removesuffix("?")
    if not isinstance(reason, str):
        reason = "" if reason is None else json.dumps(reason, ensure_ascii=False, default=str)
    call = call or ToolCall("", interrupt.name)
    return Approval(call.name, call.arguments, id=interrupt.id, reason=reason)


def paused(interrupts: Sequence[Interrupt]) -> Paused:
    return Paused([as_request(each) for each in interrupts])


def responses(turn: Turn, yes: object, open_ids: Sequence[str] | None = None) -> list[Any]:
    """The prompt that resumes a pause."""

    def response(request_id: str, answer: object) -> object:
        match turn.requests.get(request_id):
            case Approval():
                return yes if answer is True else _NO
            case Question() if answer in (None, _NO):
                return json.dumps(answer)
        return answer

    return [
        {"interruptResponse": {"interruptId": request_id, "response": response(request_id, answer)}}
        for request_id, answer in turn.answers.items()
        if open_ids is None or request_id in open_ids
    ]
