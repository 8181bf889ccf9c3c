"""A2A 0.3, through a2a-sdk's translators, with a malformed request reported as the caller's fault.

They turn a request into its 1.0 form before the handler sees it. Left alone, they report a value
that has no such form as an internal error, in the exception's own words.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager
from typing import Any, get_args

from a2a.compat.v0_3 import types
from a2a.compat.v0_3.request_handler import RequestHandler03
from a2a.compat.v0_3.rest_handler import REST03Handler
from a2a.utils.constants import PROTOCOL_VERSION_0_3
from a2a.utils.errors import JSON_RPC_ERROR_CODE_MAP, A2AError, InternalError, InvalidParamsError
from google.protobuf.json_format import ParseError
from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.types import Message

from any2a.server.bindings.body import unreadable
from any2a.server.bindings.context import RequestInfo
from any2a.server.bindings.handler import Handler
from any2a.server.bindings.operations import Pending
from any2a.server.errors import Refusal, hide

_HOOK = "tasks/pushNotificationConfig"
METHODS: dict[str, tuple[type[BaseModel], str]] = {
    "message/send": (types.SendMessageRequest, "on_message_send"),
    "message/stream": (types.SendStreamingMessageRequest, "on_message_send_stream"),
    "tasks/get": (types.GetTaskRequest, "on_get_task"),
    "tasks/cancel": (types.CancelTaskRequest, "on_cancel_task"),
    "tasks/resubscribe": (types.TaskResubscriptionRequest, "on_subscribe_to_task"),
    f"{_HOOK}/set": (
        types.SetTaskPushNotificationConfigRequest,
        "on_create_task_push_notification_config",
    ),
    f"{_HOOK}/get": (
        types.GetTaskPushNotificationConfigRequest,
        "on_get_task_push_notification_config",
    ),
    f"{_HOOK}/list": (
        types.ListTaskPushNotificationConfigRequest,
        "on_list_task_push_notification_configs",
    ),
    f"{_HOOK}/delete": (
        types.DeleteTaskPushNotificationConfigRequest,
        "on_delete_task_push_notification_config",
    ),
    "agent/getAuthenticatedExtendedCard": (
        types.GetAuthenticatedExtendedCardRequest,
        "on_get_extended_agent_card",
    ),
}
STREAMS = ("message/stream", "tasks/resubscribe")

_HOOKS = "/v1/tasks/{id}/pushNotificationConfigs"
REST_ROUTES = [
    ("POST", "/v1/message:send", "on_message_send"),
    ("POST", "/v1/message:stream", "on_message_send_stream"),
    ("POST", "/v1/tasks/{id}:cancel", "on_cancel_task"),
    ("GET", "/v1/tasks/{id}:subscribe", "on_subscribe_to_task"),
    ("POST", "/v1/tasks/{id}:subscribe", "on_subscribe_to_task"),
    ("GET", "/v1/tasks/{id}", "on_get_task"),
    ("POST", _HOOKS, "set_push_notification"),
    ("GET", _HOOKS, "list_push_notifications"),
    ("GET", _HOOKS + "/{push_id}", "get_push_notification"),
    ("DELETE", _HOOKS + "/{push_id}", "delete_push_notification"),
    ("GET", "/v1/card", "on_get_extended_agent_card"),
]

_ERROR_CODES = {
    error.model_fields["code"].default
    for error in get_args(types.A2AError.model_fields["root"].annotation)
}


def json_rpc(handler: Handler, method: str, params: Any, info: RequestInfo) -> Pending:
    model, name = METHODS[method]
    try:
        request = model.model_validate({"id": 0, "method": method, "params": params})
    except ValidationError as error:
        raise unreadable(error) from None
    info.need_protocol(PROTOCOL_VERSION_0_3)
    pending = getattr(RequestHandler03(handler), name)(request, info.as_context())
    return _guarded(pending, info, _to_json)


def _to_json(result: Any) -> Any:
    if isinstance(result, list):
        return [_to_json(each) for each in result]
    if isinstance(result, types.SendStreamingMessageSuccessResponse):
        result = result.result
    return result and result.model_dump(mode="json", by_alias=True, exclude_none=True)


def json_rpc_error(error: A2AError) -> dict[str, Any]:
    """The errors that 1.0 added are internal ones here, as 0.3's clients know no other codes."""
    code = JSON_RPC_ERROR_CODE_MAP.get(type(error))
    code = code if code in _ERROR_CODES else JSON_RPC_ERROR_CODE_MAP[InternalError]
    return {"code": code, "message": error.message} | ({"data": error.data} if error.data else {})


def rest(handler: Handler, name: str, request: Request, body: bytes, info: RequestInfo) -> Pending:
    async def replay() -> Message:
        return {"type": "http.request", "body": body}

    info.need_protocol(PROTOCOL_VERSION_0_3)
    operation = getattr(REST03Handler(handler), name)
    pending = operation(Request(request.scope, replay), info.as_context())
    return _guarded(pending, info, lambda json: json)


def _guarded(pending: Pending, info: RequestInfo, write: Callable[[Any], Any]) -> Pending:
    async def result(outcome: Awaitable[Any]) -> Any:
        with translating(info):
            return write(await outcome)

    async def stream(events: AsyncGenerator[Any, None]) -> AsyncGenerator[Any, None]:
        with translating(info):
            async with aclosing(events):
                async for event in events:
                    yield write(event)

    return stream(pending) if isinstance(pending, AsyncGenerator) else result(pending)


@contextmanager
def translating(info: RequestInfo, *passes: type[Exception]) -> Iterator[None]:
    """Turn what a translator raises into one of A2A's errors."""
    expected: tuple[type[Exception], ...] = (A2AError, Refusal, *passes)
    try:
        yield
    except expected:
        raise
    except Exception as error:
        if info.understood:
            reference = hide(error, debug=False)
            raise InternalError(f"The reply has no form in 0.3. {reference}") from None
        if isinstance(error, ParseError):
            raise unreadable(error) from None
        raise InvalidParamsError(
            "The request has a value that cannot be read. Check that each part has its content, "
            "that a file's bytes are base64, and that numbers are in range."
        ) from None
