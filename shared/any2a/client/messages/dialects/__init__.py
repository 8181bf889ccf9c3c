"""The forms in which agents ask for input and want it back, and their other habits."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any

from a2a.types import Part, Task, TaskState

from any2a.adapter import Question
from any2a.client.messages.dialects.adk import Adk, Kagent
from any2a.client.messages.dialects.base import Any2a, Dialect
from any2a.client.messages.dialects.langgraph import AgentServer
from any2a.client.messages.dialects.strands import Strands
from any2a.wire.pauses import yes_or_no

ANY2A, PLAIN = Any2a(), Dialect()
# In order: an any2a server repeats its requests in ADK's form.
_DIALECTS = (ANY2A, Adk(), Kagent(), Strands(), AgentServer())


def of_pause(task: Task) -> Dialect:
    """The dialect that the task states its requests in, or `PLAIN` if it asks in words alone."""
    return next((dialect for dialect in _DIALECTS if dialect.requests(task)), PLAIN)


def answer_parts(task: Task | None, answers: Mapping[str, Any]) -> list[Part]:
    """The answers in the form that the task asked in. An any2a server checks them itself."""
    if task is None or (dialect := of_pause(task)) is ANY2A:
        return ANY2A.answer(Task(), answers)
    expected = [request.id for request in dialect.requests(task)] or [task.id]
    if set(answers) != set(expected):
        raise ValueError(f"answers= needs one answer for each of these request ids: {expected}.")
    return dialect.answer(task, answers)


def read_words(task: Task, text: str) -> dict[str, Any] | None:
    """The answers that a text gives, for an agent that takes no words. `None` if it gives none."""
    if task.status.state != TaskState.TASK_STATE_INPUT_REQUIRED:
        return None
    requests = of_pause(task).requests(task)
    decision = yes_or_no(text)
    if decision is None and not all(isinstance(request, Question) for request in requests):
        return None
    return {each.id: text if isinstance(each, Question) else decision for each in requests}


def must_be_answered(packed: str) -> bool:
    task = unpack(packed)
    return task is not None and of_pause(task).must_be_answered(task)


def is_worth_keeping(packed: str) -> bool:
    """Whether a pause has to be known without asking its agent for it."""
    task = unpack(packed)
    return task is not None and (must_be_answered(packed) or not of_pause(task).restates_pauses)


def pack(task: Task) -> str:
    return b64encode(task.SerializeToString()).decode()


def unpack(packed: str) -> Task | None:
    return Task.FromString(b64decode(packed)) if packed else None
