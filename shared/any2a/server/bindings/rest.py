"""The HTTP+JSON binding, for both versions of A2A."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from a2a.utils.constants import A2A_JSON_MEDIA_TYPE, PROTOCOL_VERSION_1_0
from a2a.utils.error_handlers import build_rest_error_payload
from a2a.utils.errors import A2AError
from a2a.utils.proto_utils import parse_lenient, parse_params
from starlette.requests import Request

from any2a.server.bindings import v0_3
from any2a.server.bindings.body import Body, check_part_count, unreadable
from any2a.server.bindings.context import RequestInfo
from any2a.server.bindings.handler import Handler
from any2a.server.bindings.operations import OPERATIONS, Exchange, Pending
from any2a.server.errors import Refusal

_HOOKS = "/tasks/{task_id}/pushNotificationConfigs"
# A path's parameters are named as the fields that they fill.
_ROUTES = [
    ("POST", "/message:send", "SendMessage"),
    ("POST", "/message:stream", "SendStreamingMessage"),
    ("POST", "/tasks/{id}:cancel", "CancelTask"),
    ("GET", "/tasks/{id}:subscribe", "SubscribeToTask"),
    ("POST", "/tasks/{id}:subscribe", "SubscribeToTask"),
    ("GET", "/tasks/{id}", "GetTask"),
    ("GET", "/tasks", "ListTasks"),
    ("POST", _HOOKS, "CreateTaskPushNotificationConfig"),
    ("GET", _HOOKS, "ListTaskPushNotificationConfigs"),
    ("GET", _HOOKS + "/{id}", "GetTaskPushNotificationConfig"),
    ("DELETE", _HOOKS + "/{id}", "DeleteTaskPushNotificationConfig"),
    ("GET", "/extendedAgentCard", "GetExtendedAgentCard"),
]


def rest_routes(handler: Handler) -> Iterator[tuple[str, str, Callable[[Request], Exchange]]]:
    """The verb, path and binding of each route."""
    for routes, binding in ((v0_3.REST_ROUTES, _OldRest), (_ROUTES, _NewRest)):
        for verb, path, operation in routes:
            yield verb, path, partial(binding, handler, operation)


class _Rest(Exchange):
    def __init__(self, handler: Handler, operation: str, request: Request) -> None:
        self._handler, self._operation, self._request = handler, operation, request

    def result(self, value: Any) -> Any:
        return {} if value is None else value

    def error(self, error: A2AError | Refusal) -> tuple[int, Any]:
        if isinstance(error, Refusal):
            return error.status, {"error": error.to_json()}
        payload = build_rest_error_payload(error)
        return payload["error"]["code"], payload


class _NewRest(_Rest):
    media_type = A2A_JSON_MEDIA_TYPE

    def read(self, body: Body, info: RequestInfo) -> Pending:
        info.need_protocol(PROTOCOL_VERSION_1_0)
        check_part_count(body.json)
        request, operation = self._request, OPERATIONS[self._operation]
        params = operation.request()
        try:
            if request.method != "POST":
                parse_params(request.query_params, params)
            elif isinstance(body.json, dict | None):
                parse_lenient(body.json or {}, params)
            else:
                raise TypeError("The body must be a JSON object.")
            for name, value in request.path_params.items():
                setattr(params, name, value)
        except Exception as error:  # Protobuf's parser fails in every way.
            raise unreadable(error) from None
        return operation.pending(self._handler, params, info)


class _OldRest(_Rest):
    def read(self, body: Body, info: RequestInfo) -> Pending:
        check_part_count(body.json)
        return v0_3.rest(self._handler, self._operation, self._request, body.raw, info)
