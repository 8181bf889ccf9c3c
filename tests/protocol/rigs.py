"""The agent, server and webhook receiver that the protocol's tests share."""

import asyncio
import json
import threading
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import ClassVar
from uuid import uuid4

import pytest

from any2a import AuthRequired, Rejected, serve
from any2a.adapter import Answer, Approval, File, Progress, Turn
from tests.protocol.bindings import BINDINGS
from tests.support import RpcError, eventually, free_port, state

# Section 5.4 of the specification: the code on JSON-RPC, REST and gRPC.
CODES = {
    "TASK_NOT_FOUND": (-32001, 404, "NOT_FOUND"),
    "TASK_NOT_CANCELABLE": (-32002, 400, "FAILED_PRECONDITION"),
    "PUSH_NOTIFICATION_NOT_SUPPORTED": (-32003, 400, "FAILED_PRECONDITION"),
    "UNSUPPORTED_OPERATION": (-32004, 400, "FAILED_PRECONDITION"),
    "CONTENT_TYPE_NOT_SUPPORTED": (-32005, 400, "INVALID_ARGUMENT"),
    "EXTENDED_AGENT_CARD_NOT_CONFIGURED": (-32007, 400, "FAILED_PRECONDITION"),
    "EXTENSION_SUPPORT_REQUIRED": (-32008, 400, "FAILED_PRECONDITION"),
    "VERSION_NOT_SUPPORTED": (-32009, 400, "FAILED_PRECONDITION"),
    "INVALID_PARAMS": (-32602, 400, "INVALID_ARGUMENT"),
}
REFUSALS = {
    "UNAUTHENTICATED": (401, 401, "UNAUTHENTICATED"),
    "TOO_LARGE": (413, 413, "RESOURCE_EXHAUSTED"),
    "TOO_MANY": (429, 429, "RESOURCE_EXHAUSTED"),
    "UNAVAILABLE": (503, 503, "UNAVAILABLE"),
}


@contextmanager
def fails(client, reason, match=None):
    """Expect this error, in the form that the specification gives it on the client's binding."""
    with pytest.raises(RpcError, match=match) as caught:
        yield caught
    error = caught.value
    code = error.code if error.status in (None, 200) else error.status
    assert code == (CODES | REFUSALS)[reason][BINDINGS.index(type(client))]
    if reason in CODES:
        info = error.details[0]
        assert info["@type"] == "type.googleapis.com/google.rpc.ErrorInfo"
        assert (info["reason"], info["domain"]) == (reason, "a2a-protocol.org")


class Hold:
    """Sent as `text`, this stops the agent halfway through its answer until it is released."""

    known: ClassVar = {}

    def __init__(self):
        self.text = f"hold {uuid4()}"
        self.reached, self.left = threading.Event(), threading.Event()
        self._released = Future()
        self.known[self.text] = self

    def release(self):
        if not self._released.done():
            self._released.set_result(None)

    async def wait(self):
        self.reached.set()
        try:
            await asyncio.shield(asyncio.wrap_future(self._released))
        finally:
            self.left.set()


async def desk(turn: Turn):
    """Answers for a furniture shop."""
    if turn.resumes:
        yield Answer("Ordered." if all(turn.answers.values()) else "Not ordered.")
        return
    match turn.text.partition(" ")[0]:
        case "hold":
            yield Progress("Looking")
            yield "One"
            await Hold.known[turn.text].wait()
            yield " and two."
        case "count":
            for number in range(500):
                yield f"{number} "
                await asyncio.sleep(0)
        case "order":
            yield Approval("place_order", {"sku": "LAMP"})
        case "report":
            yield Answer("Three.", data={"left": 3}, files=[File("shelf.png", b"\x89PNG")])
        case "mirror":
            yield Answer("Same.", data=[*turn.data, turn.metadata], files=turn.files)
        case "who":
            yield str(turn.caller)
        case "fail":
            raise RuntimeError("The safe's code is 7391.")
        case "reject":
            raise Rejected("We sell furniture only.")
        case "sign":
            raise AuthRequired("Sign in to the warehouse.")
        case _:
            yield f"You said: {turn.text}"


@dataclass(frozen=True)
class Site:
    url: str
    grpc: str


@contextmanager
def site_of(agent=desk, **options):
    grpc_port = free_port()
    if "extended_card" in options:
        options["port"] = free_port()
        options["url"] = f"http://127.0.0.1:{options['port']}"
    with serve(agent, grpc_port=grpc_port, **options) as server:
        yield Site(server.url, f"127.0.0.1:{grpc_port}")


@dataclass(frozen=True)
class Post:
    path: str
    headers: dict
    body: dict

    @property
    def news(self):
        """The state that this tells of, or `answer`."""
        return state(self.body["statusUpdate"]) if "statusUpdate" in self.body else "answer"


class Receiver(ThreadingHTTPServer):
    """A webhook on loopback. `reply` gives the status for each `Post`, and may take its time."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Receiving)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.posts = []
        self.reply = lambda post: 204
        self.reply_headers = {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def news(self):
        return [post.news for post in self.posts]

    async def hears(self, news):
        await eventually(lambda: news in self.news)

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """The agent hangs up on a receiver that is too slow."""


class _Receiving(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        post = Post(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.posts.append(post)
        if status := self.server.reply(post):
            self.send_response(status)
            for name, value in self.server.reply_headers.items():
                self.send_header(name, value)
            self.end_headers()

    do_GET = do_POST

    def log_message(self, *arguments):
        pass
