"""LangGraph's Agent Server, which sends a graph's interrupts as an artifact."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from a2a.types import Artifact, Part, Task

from any2a.adapter import Approval, Question
from any2a.client.messages.dialects.base import Dialect, as_object, decision
from any2a.wire.parts import data_part, read_value

STOCK_NOTE = "Task completed successfully"
"""The status of every stored task that completed. The answer is in its history."""


class AgentServer(Dialect):
    name = "LangGraph Agent Server"
    takes_words = False
    restates_pauses = False

    def requests(self, task: Task) -> list[Approval | Question]:
        requests: list[Approval | Question] = []
        for stop in _interrupts(task):
            requests += _approvals(stop) or (_question(stop),)
        return requests

    def must_be_answered(self, task: Task) -> bool:
        # The calls would stay in the thread without results, which providers refuse.
        return any(map(_approvals, _interrupts(task)))

    def answer(self, task: Task, answers: Mapping[str, Any]) -> list[Part]:
        # By the interrupt's id, so that an answer cannot reach a later one.
        resume = {}
        for stop in _interrupts(task):
            approved = [decision(each.id, answers[each.id]) for each in _approvals(stop)]
            decisions = [{"type": "approve" if each else "reject"} for each in approved]
            resume[stop["id"]] = {"decisions": decisions} if decisions else answers[stop["id"]]
        return [data_part({"resume": resume})]


def holds_interrupts(artifact: Artifact) -> bool:
    return artifact.name == "Interrupt" and all(
        {"id", "value"} <= set(part.data.struct_value.fields) for part in artifact.parts
    )


def _interrupts(task: Task) -> Iterator[dict[str, Any]]:
    for artifact in filter(holds_interrupts, task.artifacts):
        for part in artifact.parts:
            interrupt = read_value(part.data)
            yield {**interrupt, "id": str(interrupt["id"])}


def _approvals(interrupt: dict[str, Any]) -> list[Approval]:
    """Those of LangChain's `HumanInTheLoopMiddleware`."""
    match interrupt["value"]:
        case {"action_requests": list(actions)}:
            return [
                Approval(
                    str(action.get("name")),
                    as_object(action.get("args")),
                    id=f"{interrupt['id']}:{place}",
                )
                for place, action in enumerate(map(as_object, actions))
            ]
    return []


def _question(interrupt: dict[str, Any]) -> Question:
    value = interrupt["value"]
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    schema = as_object(interrupt.get("response_schema")) or None
    return Question(text, schema=schema, id=interrupt["id"])
