"""A2A 1.0's operations, and the form in which each HTTP binding carries one."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing
from typing import Any, ClassVar, NamedTuple, TypeAlias

from a2a import types
from a2a.utils.errors import A2AError
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from any2a.server.bindings.body import Body
from any2a.server.bindings.context import RequestInfo
from any2a.server.bindings.handler import Handler
from any2a.server.errors import Refusal
from any2a.wire.protojson import to_dict

Pending: TypeAlias = Awaitable[Any] | AsyncGenerator[Any, None]
"""An operation that has not started yet. It gives JSON: one result, or a stream of them."""


class Exchange(ABC):
    """One HTTP request, as its binding reads and answers it."""

    media_type: ClassVar[str] = "application/json"
    error_event: bytes = b"error"
    """The name of a stream's event that holds an error."""
    streams_errors = False
    """Whether even an error that comes before any result is sent in a stream."""

    @abstractmethod
    def read(self, body: Body, info: RequestInfo) -> Pending:
        """Raises an `A2AError` if the request is malformed."""

    def result(self, value: Any) -> Any:
        return value

    @abstractmethod
    def error(self, error: A2AError | Refusal) -> tuple[int, Any]:
        """The HTTP status and the body."""


class Operation(NamedTuple):
    request: type[Message]
    method: str
    """Of the handler."""

    def pending(self, handler: Handler, params: Any, info: RequestInfo) -> Pending:
        outcome = getattr(handler, self.method)(params, info)
        return _events(outcome) if isinstance(outcome, AsyncGenerator) else _result(outcome, params)


OPERATIONS = {
    "SendMessage": Operation(types.SendMessageRequest, "on_message_send"),
    "SendStreamingMessage": Operation(types.SendMessageRequest, "on_message_send_stream"),
    "GetTask": Operation(types.GetTaskRequest, "on_get_task"),
    "ListTasks": Operation(types.ListTasksRequest, "on_list_tasks"),
    "CancelTask": Operation(types.CancelTaskRequest, "on_cancel_task"),
    "SubscribeToTask": Operation(types.SubscribeToTaskRequest, "on_subscribe_to_task"),
    "CreateTaskPushNotificationConfig": Operation(
        types.TaskPushNotificationConfig, "on_create_task_push_notification_config"
    ),
    "GetTaskPushNotificationConfig": Operation(
        types.GetTaskPushNotificationConfigRequest, "on_get_task_push_notification_config"
    ),
    "ListTaskPushNotificationConfigs": Operation(
        types.ListTaskPushNotificationConfigsRequest, "on_list_task_push_notification_configs"
    ),
    "DeleteTaskPushNotificationConfig": Operation(
        types.DeleteTaskPushNotificationConfigRequest, "on_delete_task_push_notification_config"
    ),
    "GetExtendedAgentCard": Operation(
        types.GetExtendedAgentCardRequest, "on_get_extended_agent_card"
    ),
}


_EVENT_NAMES = {
    types.Task: "task",
    types.TaskStatusUpdateEvent: "statusUpdate",
    types.TaskArtifactUpdateEvent: "artifactUpdate",
}


async def _events(events: AsyncGenerator[Any, None]) -> AsyncGenerator[Any, None]:
    async with aclosing(events):
        async for event in events:
            yield {_EVENT_NAMES[type(event)]: to_dict(event)}


async def _result(outcome: Awaitable[Any], params: Message) -> Any:
    result = await outcome
    if isinstance(params, types.SendMessageRequest):
        return {"task": to_dict(result)}
    if isinstance(params, types.ListTasksRequest):
        return _page(result, with_artifacts=params.include_artifacts)
    if isinstance(result, types.AgentCard):
        return MessageToDict(result)
    return None if result is None else to_dict(result)


def _page(page: types.ListTasksResponse, *, with_artifacts: bool) -> dict[str, Any]:
    """The specification asks for these fields even when they are empty."""
    empty: dict[str, Any] = {"artifacts": []} if with_artifacts else {}
    return {
        "tasks": [empty | to_dict(task) for task in page.tasks],
        "nextPageToken": page.next_page_token,
        "pageSize": page.page_size,
        "totalSize": page.total_size,
    }
