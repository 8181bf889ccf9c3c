"""A2A 1.0 over each binding, as the specification writes it and with no A2A client in between.

All three take and give the same JSON, so that one test covers them.
"""

from contextlib import aclosing

import grpc
from a2a.types import a2a_pb2
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message_factory import GetMessageClass
from google.rpc.error_details_pb2 import ErrorInfo
from google.rpc.status_pb2 import Status

from tests.support import RpcError, Wire, error_in


class JsonRpc(Wire):
    name = "JSONRPC"


class Rest(Wire):
    name = "HTTP+JSON"

    async def results(self, operation, **params):
        method, path = _ROUTES[operation].split()
        rest = {name: value for name, value in params.items() if f"{{{name}}}" not in path}
        request = {"json": rest} if method == "POST" else {"params": rest}
        async with aclosing(self.replies(method, path.format(**params), **request)) as replies:
            async for response, reply in replies:
                if error := reply.get("error"):
                    assert error["code"] == response.status_code
                    raise error_in(response, error, "details")
                yield reply


_CONFIGS = "/tasks/{taskId}/pushNotificationConfigs"
_ROUTES = {
    "SendMessage": "POST /message:send",
    "SendStreamingMessage": "POST /message:stream",
    "GetTask": "GET /tasks/{id}",
    "ListTasks": "GET /tasks",
    "CancelTask": "POST /tasks/{id}:cancel",
    "SubscribeToTask": "POST /tasks/{id}:subscribe",
    "CreateTaskPushNotificationConfig": f"POST {_CONFIGS}",
    "GetTaskPushNotificationConfig": f"GET {_CONFIGS}/{{id}}",
    "ListTaskPushNotificationConfigs": f"GET {_CONFIGS}",
    "DeleteTaskPushNotificationConfig": f"DELETE {_CONFIGS}/{{id}}",
    "GetExtendedAgentCard": "GET /extendedAgentCard",
}


class Grpc(Wire):
    name = "GRPC"

    def __init__(self, site, token=None, headers=None):
        super().__init__(site, token, headers)
        self._address = site.grpc

    async def results(self, operation, **params):
        service = a2a_pb2.DESCRIPTOR.services_by_name["A2AService"]
        method = service.methods_by_name[operation]
        request = ParseDict(params, GetMessageClass(method.input_type)())
        async with channel_to(self._address) as channel:
            # On the wire, a single reply is a stream of one.
            call = channel.unary_stream(f"/{service.full_name}/{operation}")(
                request.SerializeToString(), metadata=[*self.headers.items()], timeout=60
            )
            try:
                async for reply in call:
                    yield MessageToDict(GetMessageClass(method.output_type).FromString(reply))
            except grpc.aio.AioRpcError as error:
                headers = dict(tuple(error.trailing_metadata()))
                status = Status.FromString(headers.get("grpc-status-details-bin", b""))
                details = [MessageToDict(d) for d in status.details if d.Is(ErrorInfo.DESCRIPTOR)]
                code = error.code().name
                raise RpcError(error.details(), code, details=details, headers=headers) from None


def channel_to(address):
    return grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)])


BINDINGS = [JsonRpc, Rest, Grpc]
