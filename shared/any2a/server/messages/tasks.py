"""Small facts and edits of A2A tasks."""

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

from any2a.wire.parts import text_part

__all__ = ["FINAL", "WAITING"]

SETTLED = FINAL | WAITING
ANSWER = "answer"

Update: TypeAlias = TaskStatusUpdateEvent | TaskArtifactUpdateEvent


def state_name(task: Task) -> str:
    return TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower().replace("_", "-")


def set_status(
    task: Task,
    state: TaskState,
    says: str | Sequence[Part] = (),
    metadata: dict[str, Any] | None = None,
) -> None:
    parts = [text_part(says)] if isinstance(says, str) else says
    task.status.Clear()
    task.status.state = state
    task.status.timestamp.GetCurrentTime()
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


def set_answer(task: Task, parts: Sequence[Part]) -> None:
    del task.artifacts[:]
    if parts:
        task.artifacts.add(artifact_id=ANSWER, name=ANSWER, parts=parts)


def answer_parts(task: Task) -> Sequence[Part]:
    return task.artifacts[0].parts if task.artifacts else ()


def copy_of(task: Task) -> Task:
    copy = Task()
    copy.CopyFrom(task)
    return copy


def status_update(task: Task) -> TaskStatusUpdateEvent:
    return TaskStatusUpdateEvent(task_id=task.id, context_id=task.context_id, status=task.status)


def answer_update(
    task: Task, parts: Sequence[Part], *, append: bool = False, last: bool = False
) -> TaskArtifactUpdateEvent:
    return TaskArtifactUpdateEvent(
        task_id=task.id,
        context_id=task.context_id,
        artifact=Artifact(artifact_id=ANSWER, name=ANSWER, parts=parts),
        append=append,
        last_chunk=last,
    )


def closing_updates(task: Task) -> Iterator[Update]:
    """How a turn's stream ends: the whole answer, if there is one, and then the state."""
    if task.artifacts:
        yield answer_update(task, answer_parts(task), last=True)
    yield status_update(task)
