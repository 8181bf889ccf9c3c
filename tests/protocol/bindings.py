"""A2A 1.0 over each binding, as the specification writes it and with no A2A client in between.

All three take and give the same JSON, so that one test covers them.
"""

import json
from contextlib import aclosing

import grpc
import httpx
from a2a.types import a2a_pb2
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message_factory import GetMessageClass
from google.rpc.error_details_pb2 import ErrorInfo
from google.rpc.status_pb2 import Status

from tests.support import message

PATIENCE = 60
STREAMS = ("SendStreamingMessage", "SubscribeToTask")


class Failure(Exception):
    def __init__(self, code, message, details=(), headers=None):
        super().__init__(f"{code}: {message}")
        self.code, self.message, self.details, self.headers = code, message, details, headers


def text_of(holder):
    return "".join(part.get("text", "") for part in holder["parts"])


class Binding:
    def __init__(self, site, token=None):
        self.site = site
        self.headers = {"a2a-version": "1.0"}
        if token:
            self.headers["authorization"] = f"Bearer {token}"

    async def call(self, operation, **params):
        """The result or, for a stream, the list of its events."""
        results = [result async for result in self.stream(operation, **params)]
        return results if operation in STREAMS else results[0]

    async def send(self, text="", configuration=None, **fields):
        params = {"message": message(text, **fields), "configuration": configuration or {}}
        return (await self.call("SendMessage", **params))["task"]

    async def start(self, text, **fields):
        return await self.send(text, {"returnImmediately": True}, **fields)

    async def get(self, task, **params):
        return await self.call("GetTask", id=task["id"], **params)


class Http(Binding):
    async def exchange(self, method, path, **request):
        """Yields the JSON of the response, or of each of its events."""
        async with (
            httpx.AsyncClient(headers=self.headers, timeout=PATIENCE, verify=False) as http,
            http.stream(method, self.site.url + path, **request) as response,
        ):
            if response.headers["content-type"].startswith("text/event-stream"):
                async for line in response.aiter_lines():
                    if line.startswith("data:"):
                        yield response, json.loads(line.removeprefix("data:"))
            else:
                yield response, json.loads(await response.aread())


class JsonRpc(Http):
    name = "JSONRPC"

    async def stream(self, operation, **params):
        request = {"jsonrpc": "2.0", "id": "7", "method": operation, "params": params}
        async with aclosing(self.exchange("POST", "/", json=request)) as replies:
            async for response, reply in replies:
                assert reply["jsonrpc"] == "2.0"
                assert response.is_error or reply["id"] == "7"
                if error := reply.get("error"):
                    code = response.status_code if response.is_error else error["code"]
                    raise Failure(code, error["message"], error.get("data", ()), response.headers)
                yield reply["result"]


class Rest(Http):
    name = "HTTP+JSON"

    async def stream(self, operation, **params):
        method, path = _ROUTES[operation].split()
        rest = {name: value for name, value in params.items() if f"{{{name}}}" not in path}
        request = {"json": rest} if method == "POST" else {"params": rest}
        async with aclosing(self.exchange(method, path.format(**params), **request)) as replies:
            async for response, reply in replies:
                if error := reply.get("error"):
                    assert error["code"] == response.status_code
                    details = error.get("details", ())
                    raise Failure(error["code"], error["message"], details, response.headers)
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


class Grpc(Binding):
    name = "GRPC"

    async def stream(self, operation, **params):
        service = a2a_pb2.DESCRIPTOR.services_by_name["A2AService"]
        method = service.methods_by_name[operation]
        request = ParseDict(params, GetMessageClass(method.input_type)())
        async with channel_to(self.site.grpc) as channel:
            # On the wire, a single reply is a stream of one.
            call = channel.unary_stream(f"/{service.full_name}/{operation}")(
                request.SerializeToString(), metadata=[*self.headers.items()], timeout=PATIENCE
            )
            try:
                async for reply in call:
                    yield MessageToDict(GetMessageClass(method.output_type).FromString(reply))
            except grpc.aio.AioRpcError as error:
                headers = dict(tuple(error.trailing_metadata()))
                status = Status.FromString(headers.get("grpc-status-details-bin", b""))
                details = [MessageToDict(d) for d in status.details if d.Is(ErrorInfo.DESCRIPTOR)]
                raise Failure(error.code().name, error.details(), details, headers) from None


def channel_to(address):
    return grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)])


BINDINGS = [JsonRpc, Rest, Grpc]
