"""Loopback servers that behave, misbehave, go away and come back."""

import asyncio
import json
import socket
import threading
import time
from dataclasses import dataclass
from uuid import uuid4

import uvicorn
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandlerV2
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Part, Task, TaskState, TaskStatus
from google.protobuf.json_format import ParseDict
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from any2a import Approval, AuthRequired, Paused, Question, Rejected, Turn

CARD_PATH = "/.well-known/agent-card.json"
PATIENCE = 30


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.005)


@dataclass
class Seen:
    path: str
    headers: Headers
    body: dict
    port: int
    query: str

    @property
    def method(self):
        return self.body.get("method")


class Site:
    """A port that refuses connections until it serves an app, and notes each request.

    Each of `faults` takes the app and gives what answers one POST in its place.
    """

    def __init__(self):
        self.app = None
        self.faults = []
        self.seen = []
        self._server = None
        self._socket = _bound(0)
        self.port = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def serve(self, app):
        self.app = app
        self._socket.listen()
        config = uvicorn.Config(self._answer, interface="asgi3", log_config=None, ws="none")
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([self._socket],), daemon=True
        )
        self._thread.start()
        while not self._server.started:
            assert self._thread.is_alive()
            time.sleep(0.002)
        return self

    def stop(self):
        if self._server:
            self._server.config.timeout_graceful_shutdown = 0.05
            self._server.should_exit = True
            self._thread.join(PATIENCE)
            self._server = None
            self._socket = _bound(self.port)

    def close(self):
        self.stop()
        self._socket.close()

    @property
    def open_connections(self):
        return len(self._server.server_state.connections)

    @property
    def methods(self):
        return [request.method for request in self.seen if request.method]

    @property
    def card_requests(self):
        return [request for request in self.seen if request.path.endswith(".json")]

    @property
    def messages(self):
        return [r.body["params"]["message"] for r in self.seen if (r.method or "")[:4] == "Send"]

    async def _answer(self, scope, receive, send):
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        body = await Request(scope, receive).body()
        fields = json.loads(body) if body[:1] == b"{" else {}
        port, query = scope["client"][1], scope["query_string"].decode()
        self.seen.append(Seen(scope["path"], Headers(scope=scope), fields, port, query))
        unread = [{"type": "http.request", "body": body}]

        async def replay():
            return unread.pop() if unread else await receive()

        is_faulty = self.faults and scope["method"] == "POST"
        app = self.faults.pop(0)(self.app) if is_faulty else self.app
        return await app(scope, replay, send)


def _bound(port):
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(("127.0.0.1", port))
    return listener


def healthy(app):
    return app


def responds(status=200, body=b"", headers=None):
    return lambda app: Response(body, status, headers)


async def stalling(scope, receive, send):
    while scope["type"] == "http" and (await receive())["type"] != "http.disconnect":
        pass


def drops_after(events):
    """Let the app work, but break the connection once this many events have gone out."""

    def fault(app):
        async def answer(scope, receive, send):
            left = events

            async def send_some(message):
                nonlocal left
                if b"data:" in message.get("body", b""):
                    if left:
                        await send(message)
                    left -= 1
                    if left <= 0:
                        raise ConnectionAbortedError
                else:
                    await send(message)

            await app(scope, receive, send_some)

        return answer

    return fault


def card_for(url, *, streaming=True, binding="JSONRPC", version="1.0", **fields):
    return {
        "name": "Other",
        "description": "Someone else's agent.",
        "version": "1",
        "capabilities": {"streaming": streaming},
        "supportedInterfaces": [
            {"url": url, "protocolBinding": binding, "protocolVersion": version}
        ],
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "chat", "name": "Chat", "description": "Talks.", "tags": ["talk"]}],
        **fields,
    }


def scripted(card, *replies, headers=None, path=CARD_PATH):
    """A JSON-RPC server with no SDK. Each POST gets the next reply, and the last one repeats.

    A list is a stream of results, where `...` keeps it open. Anything else is one result.
    """
    left = list(replies)

    async def post(request):
        reply = left.pop(0) if len(left) > 1 else left[0]
        envelope = {"jsonrpc": "2.0", "id": (await request.json())["id"]}
        if not isinstance(reply, list):
            return JSONResponse(envelope | (reply if "error" in reply else {"result": reply}))

        async def events():
            for result in reply:
                if result is ...:
                    await asyncio.Event().wait()
                yield f"data: {json.dumps({**envelope, 'result': result})}\n\n"

        return StreamingResponse(events(), media_type="text/event-stream")

    async def get(request):
        if "ETag" in (headers or {}) and request.headers.get("if-none-match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        return Response(json.dumps(card), headers=headers, media_type="application/json")

    return Starlette(routes=[Route(path, get), Route("/", post, methods=["POST"])])


def message(*parts, **fields):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    return {"messageId": uuid4().hex, "role": "ROLE_AGENT", "parts": parts, **fields}


def task(state, *says, **fields):
    return {"id": "t", "contextId": "c", "status": _status(state, says), **fields}


def status(state, *says, **fields):
    update = {"taskId": "t", "contextId": "c", "status": _status(state, says), **fields}
    return {"statusUpdate": update}


def artifact(id, *parts):
    return {"artifactId": id, "parts": message(*parts)["parts"]}


def chunk(id, *parts, append=False):
    fields = {"taskId": "t", "contextId": "c", "artifact": artifact(id, *parts), "append": append}
    return {"artifactUpdate": fields}


def _status(state, says):
    return {"state": f"TASK_STATE_{state.upper()}", **({"message": message(*says)} if says else {})}


def sdk_app(card, act, canceled=None):
    """a2a-sdk's own server. `act(text, updater)` does the work of each message."""

    class Executor(AgentExecutor):
        async def execute(self, context, queue):
            if not context.current_task:
                submitted = TaskStatus(state=TaskState.TASK_STATE_SUBMITTED)
                await queue.enqueue_event(
                    Task(id=context.task_id, context_id=context.context_id, status=submitted)
                )
            updater = TaskUpdater(queue, context.task_id, context.context_id)
            await act(context.get_user_input(), updater)

        async def cancel(self, context, queue):
            if canceled is not None:
                canceled.append(context.task_id)
            await TaskUpdater(queue, context.task_id, context.context_id).cancel()

    handler = DefaultRequestHandlerV2(Executor(), InMemoryTaskStore(), ParseDict(card, AgentCard()))
    return Starlette(
        routes=[
            Route(CARD_PATH, lambda request: JSONResponse(card)),
            *create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True),
            *create_rest_routes(handler, enable_v0_3_compat=True),
        ]
    )


def words(updater, text):
    return updater.new_agent_message([Part(text=text)])


class Shop:
    """An agent that remembers, asks, needs approval, fails or waits, as each message says."""

    def __init__(self):
        self.turns = []
        self.orders = []
        self.waiting = 0
        self.cancelled = 0
        self.go_on = threading.Event()

    async def agent(self, turn: Turn):
        """Runs the shop."""
        self.turns.append(turn)
        said = turn.load(json.loads) or []
        verb, _, rest = (said[-1] if turn.resumes else turn.text).partition(" ")
        if not turn.resumes:
            turn.save(json.dumps([*said, turn.text]).encode())
        if turn.resumes and verb == "order":
            approved = [item for item in rest.split() if turn.answers[item]]
            self.orders += approved
            yield f"Ordered {approved}"
        elif turn.resumes:
            yield f"{rest} {turn.answers['q']!r}"
        elif verb == "order":
            yield "One moment."
            yield Paused([Approval("order", {"item": item}, id=item) for item in rest.split()])
        elif verb == "ask":
            yield Paused([Question(rest, id="q")])
        elif verb == "fail":
            raise Rejected(rest)
        elif verb == "sign":
            raise AuthRequired("Sign in at the kiosk.")
        elif verb == "wait":
            yield "Three "
            await self._wait()
            yield "lamps."
        else:
            yield " / ".join([*said, turn.text])

    async def _wait(self):
        self.waiting += 1
        try:
            await until(self.go_on.is_set)
        except asyncio.CancelledError:
            self.cancelled += 1
            raise
