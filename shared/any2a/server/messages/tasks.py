"""Small facts and edits of A2A tasks."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias
from uuid import uuid4

from a2a.types import (
    Artifact,
    Message,
    Part,
    Role,
    Task,
    TaskArtifactUpdateEvent,
    TaskState,
    TaskStatusUpdateEvent,
)
from a2a.utils.constants import INTERRUPTED_TASK_STATES as WAITING
from a2a.utils.constants import TERMINAL_TASK_STATES as FINAL

from any2a.adapter import Usage
from any2a.wire import TRUNCATED_KEY, USAGE_KEY
from any2a.wire.parts import read_struct, text_part

__all__ = ["FINAL", "WAITING"]

SETTLED = FINAL | WAITING
ANSWER = "answer"

Update: TypeAlias = TaskStatusUpdateEvent | TaskArtifactUpdateEvent


def state_name(task: Task) -> str:
    return name_of(task.status.state)


def name_of(state: TaskState) -> str:
    return TaskState.Name(state).removeprefix("TASK_STATE_").lower().replace("_", "-")


def set_status(
    task: Task,
    state: TaskState,
    says: str | Sequence[Part] = (),
    metadata: dict[str, Any] | None = None,
) -> None:
    parts = [text_part(says)] if isinstance(says, str) else says
    if metadata and not parts:
        parts = [text_part("")]  # A message must have a part.
    task.status.Clear()
    task.status.state = state
    task.status.timestamp.FromMicroseconds(time.time_ns() // 1000)
    if parts:
        message = Message(
            message_id=str(uuid4()),
            task_id=task.id,
            context_id=task.context_id,
            role=Role.ROLE_AGENT,
            parts=parts,
            metadata=metadata,
        )
        task.status.message.CopyFrom(message)


def set_answer(task: Task, parts: Sequence[Part], *, truncated: bool = False) -> None:
    del task.artifacts[:]
    if parts:
        metadata = {TRUNCATED_KEY: True} if truncated else None
        task.artifacts.add(artifact_id=ANSWER, name=ANSWER, parts=parts, metadata=metadata)


def add_usage(task: Task, usage: Usage) -> None:
    before = read_struct(task.metadata).get(USAGE_KEY, {})
    spent = {
        "inputTokens": usage.input_tokens,
        "outputTokens": usage.output_tokens,
        "requests": usage.requests,
    }
    task.metadata[USAGE_KEY] = {name: before.get(name, 0) + count for name, count in spent.items()}


def answer_parts(task: Task) -> Sequence[Part]:
    return task.artifacts[0].parts if task.artifacts else ()


def copy_of(task: Task) -> Task:
    copy = Task()
    copy.CopyFrom(task)
    return copy


def status_update(task: Task) -> TaskStatusUpdateEvent:
    return TaskStatusUpdateEvent(task_id=task.id, context_id=task.context_id, status=task.status)


def answer_update(task: Task, parts: Sequence[Part], *, append: bool) -> TaskArtifactUpdateEvent:
    return TaskArtifactUpdateEvent(
        task_id=task.id,
        context_id=task.context_id,
        artifact=Artifact(artifact_id=ANSWER, name=ANSWER, parts=parts),
        append=append,
    )


def closing_updates(task: Task) -> Iterator[Update]:
    """How a turn's stream ends: the whole answer, if there is one, and then the state."""
    if task.artifacts:
        yield TaskArtifactUpdateEvent(
            task_id=task.id, context_id=task.context_id, artifact=task.artifacts[0], last_chunk=True
        )
    last = status_update(task)
    if task.metadata.fields:
        last.metadata.CopyFrom(task.metadata)
    yield last
