"""The JSON-RPC binding, for both versions of A2A."""

from typing import Any

from a2a.server.request_handlers.response_helpers import build_error_response
from a2a.utils.constants import JSONRPC_PARSE_ERROR_CODE, PROTOCOL_VERSION_1_0
from a2a.utils.errors import A2AError, InvalidRequestError, MethodNotFoundError

from any2a.server.bindings import v0_3
from any2a.server.bindings.body import Body, check_part_count, unreadable
from any2a.server.bindings.context import RequestInfo
from any2a.server.bindings.handler import Handler
from any2a.server.bindings.operations import OPERATIONS, Exchange, Pending
from any2a.server.errors import NotJson, Refusal
from any2a.wire.protojson import from_dict

_SERVER_ERROR = -32000


class JsonRpc(Exchange):
    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        self._id: int | str | None = None
        self._old = False

    def read(self, body: Body, info: RequestInfo) -> Pending:
        method, params = self._open(body.json)
        check_part_count(params)
        if method in v0_3.METHODS:
            self._old, self.error_event = True, b""
            pending = v0_3.json_rpc(self._handler, method, params, info)
            # 0.3's clients take any reply to these that is not a stream for a broken connection.
            self.streams_errors = method in v0_3.STREAMS
            return pending
        if method not in OPERATIONS:
            raise MethodNotFoundError
        operation = OPERATIONS[method]
        try:
            request = from_dict(params or {}, operation.request)
        except Exception as error:  # Protobuf's parser fails in every way.
            raise unreadable(error) from None
        info.need_protocol(PROTOCOL_VERSION_1_0)
        return operation.pending(self._handler, request, info)

    def _open(self, envelope: Any) -> tuple[str, Any]:
        """Keys that JSON-RPC does not define are ignored: some clients add their own."""
        if not isinstance(envelope, dict):
            raise InvalidRequestError("Send one JSON-RPC request, as an object. Not a batch.")
        id, method, params = envelope.get("id"), envelope.get("method"), envelope.get("params")
        if isinstance(id, bool) or not isinstance(id, int | str | None):
            raise InvalidRequestError("'id' must be a string, a whole number or null.")
        self._id = id
        if envelope.get("jsonrpc") != "2.0":
            raise InvalidRequestError("'jsonrpc' must be exactly '2.0'.")
        if not method or not isinstance(method, str):
            raise InvalidRequestError("'method' is required.")
        if not isinstance(params, dict | None):
            raise unreadable(TypeError("'params' must be an object."))
        return method, params

    def result(self, value: Any) -> Any:
        return {"jsonrpc": "2.0", "id": self._id, "result": value}

    def error(self, error: A2AError | Refusal) -> tuple[int, Any]:
        envelope = {"jsonrpc": "2.0", "id": self._id}
        if isinstance(error, NotJson):
            return 200, envelope | {"error": error.to_json() | {"code": JSONRPC_PARSE_ERROR_CODE}}
        if isinstance(error, Refusal):
            return error.status, envelope | {"error": error.to_json() | {"code": _SERVER_ERROR}}
        if self._old:
            return 200, envelope | {"error": v0_3.json_rpc_error(error)}
        return 200, build_error_response(self._id, error)
